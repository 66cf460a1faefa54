"""The parts of the default learner's guess."""

import numpy as np
import pytest
import reference
import torch
from problems import Random, assert_close, listed, table, trajectories
from scipy.optimize import minimize
from scipy.special import log_softmax

import tail_torch as tt
from tail_torch.algorithms.plus.action_scores import ACTION_SCORES, ActionScore, Evidence
from tail_torch.algorithms.plus.logit import fit_logit
from tail_torch.algorithms.plus.starting_policy import StartingPolicy
from tail_torch.tabular.cloning import choose_decay, share
from tail_torch.tabular.learned_model import LearnedModel
from tail_torch.tabular.planning import occupancy
from tail_torch.tabular.validation import validation_folds


@pytest.mark.parametrize("decay", [0, 0.3, 1])
def test_sharing_is_the_sum_over_all_steps(decay):
    task, _ = Random(horizon=6).build()
    counts = task.demonstrate(4, noise=0.5).counts()
    kernel = decay ** np.abs(np.subtract.outer(range(6), range(6)))
    assert_close(share(counts, decay), np.einsum("hk,bksa->bhsa", kernel, counts))


@pytest.mark.parametrize(("drift", "shares"), [(0, True), (1, False)])
def test_steps_are_shared_only_where_the_expert_is_steady(drift, shares):
    task = tt.make_task(tt.envs.ResetCliff(drift=drift), range(5))
    demos = task.demonstrate(100)
    assert (choose_decay(demos, demos.counts(), task.streams("test")) > 0).unique() == shares


def test_validation_scores_each_decision_whose_cell_the_other_folds_lack():
    task, (problem,) = Random(horizon=5, states=9).build([0])
    demos = task.demonstrate(7)
    everything, held_out = reference.counts(problem.shape, *listed(demos, 0)), 0
    for fold in validation_folds(demos, demos.counts(), task.streams("test")):
        held = reference.counts(problem.shape, *listed(fold.held, 0))
        assert_close(fold.counts[0], everything - held)
        scored, new = np.zeros(problem.shape), fold.new
        for *place, valid in torch.cat([new.steps, new.states, new.actions, new.valid]).T.tolist():
            scored[*place] += valid
        assert_close(scored, held * ((everything - held).sum(-1, keepdims=True) == 0))
        held_out += held
    assert_close(held_out, everything)


@pytest.mark.parametrize("seed", range(4))
def test_the_logit_fit_is_the_constrained_optimum(seed):
    stream = np.random.default_rng(seed)
    clues, weights, prior = stream.random((60, 3, 4)), stream.random(60), stream.random(4)
    actions = (clues @ [4, -4, 0, 1] + stream.gumbel(size=(60, 3))).argmax(1)

    def loss(theta):
        likelihood = weights @ log_softmax(clues @ theta, 1)[range(60), actions]
        return ((theta - prior) ** 2).sum() / (2 * 1.5**2) - likelihood

    best = minimize(loss, prior, bounds=[(0, None)] * 4, tol=1e-12).x
    batch = (torch.tensor(part)[None] for part in (clues, actions, weights))
    assert best[1] == 0
    assert_close(fit_logit(*batch, torch.tensor(prior), 1.5)[0], best, atol=1e-4)


def fork():
    """From state 0 or 1, action 0 leads to state 2 and action 1 to state 3; both absorb."""
    successors = np.array([[2, 3], [2, 3], [2, 2], [3, 3]])
    return tt.make_task(tt.MDP(np.eye(4)[successors], [0.5, 0.5, 0, 0], 3))


@pytest.mark.parametrize(
    "name", ["other_states", "neighbours", "against_clone", "against_chance", "destination"]
)
def test_a_clue_points_an_unseen_state_to_where_the_expert_went(name):
    task = fork()
    demos = trajectories(task.space, [[0, 3, 3, 3]], [[1, 1, 1]])
    evidence = Evidence(task.dynamics, demos.counts(), demos.endings(), share_steps=True)
    scores = table(task, ACTION_SCORES[name].table(evidence))[0, 0, 1]
    assert 0.4 < scores[1] - scores[0] <= 1


def test_near_steps_favours_the_nearer_step_and_all_steps_the_commoner_action():
    task = tt.make_task(tt.MDP(np.full((2, 2, 2), 0.5), [0.5, 0.5], 4))
    demos = trajectories(task.space, [[0, 0, 0, 1, 0]], [[0, 0, 1, 0]])
    evidence = Evidence(task.dynamics, demos.counts(), demos.endings(), share_steps=True)
    near, every = (
        ACTION_SCORES[name].table(evidence)[0, 3, 0] for name in ("near_steps", "all_steps")
    )
    assert_close(near, np.array([0.3**3 + 0.3**2, 0.3]) / (0.3**3 + 0.3**2 + 0.3))
    assert_close(every, [2 / 3, 1 / 3])


def test_a_clue_is_scored_on_evidence_that_lacks_the_held_out_fold(monkeypatch):
    def spy(evidence):
        reached = occupancy(evidence.dynamics, task.space.uniform)
        given.append((evidence.counts, evidence.endings, reached))
        return evidence.counts

    task, _ = Random().build([0])
    demos, given = task.demonstrate(2, noise=0.5), []
    monkeypatch.setitem(ACTION_SCORES, "spy", ActionScore(spy, 1))
    StartingPolicy(clues=["spy"])(demos, LearnedModel.of(demos).without, task.streams("test"))
    parts = [*list(demos.folds(task.streams("test"), 2))[::-1], demos]
    for part, (counts, endings, reached) in zip(parts, given, strict=True):
        assert_close(counts, part.counts())
        assert_close(endings, part.endings())
        assert_close(reached, occupancy(LearnedModel.of(part).dynamics(False), task.space.uniform))


@pytest.mark.parametrize("slips", [True, False], ids=["slipping", "mixing"])
def test_a_stochastic_expert_gets_the_smoothing_that_suits_it(slips):
    stream = np.random.default_rng(0)
    expert = 0.1 + 0.7 * np.eye(3)[stream.integers(3, size=(10, 4))]
    if not slips:
        expert = stream.dirichlet(np.full(3, 0.5), (10, 4))
    task = tt.make_task(tt.MDP(np.full((4, 3, 4), 0.25), [0.25] * 4, 10, expert=expert))
    demos = task.demonstrate(200)
    clone, plus = (
        np.abs(tt.fit(task, demos, learner).policy.probabilities - expert).mean()
        for learner in (tt.BC(), tt.TAILPlus())
    )
    assert plus < (0.2 if slips else 1.1) * clone
