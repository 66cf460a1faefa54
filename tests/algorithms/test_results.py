"""Every learner with every solver, and what a result holds beside its policy."""

from functools import partial

import numpy as np
import pytest
import reference
import torch
from problems import ALGORITHMS, Random, assert_close, listed
from scipy.special import logsumexp, softmax

import tail_torch as tt
from tail_torch import solvers
from tail_torch.game import Game
from tail_torch.monitor import Monitor
from tail_torch.tabular.learned_model import LearnedModel

SOLVERS = [
    solvers.BestResponse(3),
    solvers.MultiplicativeWeights(3),
    solvers.FrankWolfe(3),
    solvers.RegretMatching(3),
    solvers.Gradient(3),
    solvers.LinearProgram(),
]
LEARNERS = {
    "tail": tt.TAIL,
    "vail-demos": partial(tt.VAIL, transitions="demos"),
    "mbtail": partial(tt.MBTAIL, episodes=3),
    "tail_plus": partial(tt.TAILPlus, margin=0),
    "tail_plus-demos": partial(tt.TAILPlus, margin=0, transitions="demos"),
    "mbtail_plus": partial(tt.MBTAILPlus, margin=0, episodes=2),
}


def result_of(learner, task, demos):
    access = {"simulator": task.simulator(), "demos": None}.get(learner.transitions, task.dynamics)
    return learner.learn(demos, access, task.streams("learner"), Monitor()), access


@pytest.mark.parametrize("name", LEARNERS)
def test_every_solver_serves_every_learner_and_none_beats_the_linear_program(storage, name):
    task, _ = Random(states=6, absorbing=True).build([0, 1])
    demos = task.demonstrate(3, noise=0.3)
    *rough, exact = (result_of(LEARNERS[name](solver=s), task, demos)[0] for s in SOLVERS)
    assert exact.duality_gap.max() < 1e-6
    for result in rough:
        assert_close(result.policy.sum(-1), 1)
        assert result.reward.abs().max() <= 1 and result.reward.shape == task.space.shape
        if "plus" not in name:  # Their distance is not the one that their game minimises.
            excess = result.estimate_distance - exact.estimate_distance
            assert (excess >= -1e-6).all() and (excess <= result.duality_gap + 1e-6).all()


@pytest.mark.parametrize("per_step", [False, True])
def test_the_linear_program_solves_a_model_with_untried_pairs(storage, per_step):
    task, _ = Random(4, 5, 3, per_step).build([0, 1])
    seen, target = task.demonstrate(2), task.demonstrate(9, noise=1).frequencies()
    game = Game(LearnedModel.of(seen).dynamics(), target)
    result = solvers.LinearProgram()(game, task.streams("test"), Monitor())
    for run in range(2):
        model = reference.fitted(task.space.shape[1:], *listed(seen, run), pooled=not per_step)
        least = model.least_distance(target[run].numpy())
        assert_close(result.estimate_distance[run], least, atol=1e-6)


@pytest.mark.parametrize("name", [n for n in ALGORITHMS if ALGORITHMS[n].transitions == "known"])
def test_the_occupancy_is_the_policys(name):
    task, twins = Random().build()
    result, _ = result_of(ALGORITHMS[name], task, task.demonstrate(6, noise=0.2))
    for twin, policy, reached in zip(twins, result.policy, result.occupancy, strict=True):
        assert_close(reached, twin.occupancy(policy.numpy()))
    assert not result.reward.requires_grad and result.reward.any()


def test_the_reward_nearly_attains_the_games_value_and_a_stopped_seed_keeps_its_own():
    task, twins = Random().build(range(6))
    demos, learner = task.demonstrate(5, noise=0.5), tt.VAIL(solver=solvers.BestResponse(900, 0.01))
    result, _ = result_of(learner, task, demos)
    assert len(set(result.iterations.tolist())) > 1
    for twin, reward, target in zip(twins, result.reward, demos.frequencies(), strict=True):
        reached = twin.occupancy(twin.best_response(reward.numpy()))
        bound = (reward.numpy() * (target.numpy() - reached)).sum()
        assert 0.7 < bound / twin.least_distance(target.numpy()) <= 1 + 1e-9
    first = int(result.iterations.argmin())
    alone, _ = Random().build([first])
    own, _ = result_of(learner, alone, alone.demonstrate(5, noise=0.5))
    assert_close(own.reward[0], result.reward[first])


def test_mce_irls_policy_is_soft_optimal_for_its_reward():
    task, (twin,) = Random().build([0])
    result, _ = result_of(tt.MCEIRL(iterations=5), task, task.demonstrate(6))
    reward = np.broadcast_to(result.reward[0], twin.shape)
    q = twin.action_values(reward, lambda h, q: logsumexp(q, -1))
    assert_close(result.policy[0], softmax(q, -1))


def test_oal_gives_its_reward_and_the_occupancy_in_its_model():
    successors = np.array([[0, 1], [1, 0]])
    task = tt.make_task(tt.MDP(np.eye(2)[successors], [1, 0], 4, expert=[1, 0]))
    result, _ = result_of(tt.OAL(episodes=20), task, task.demonstrate(1))
    twin = reference.Problem(
        np.broadcast_to(np.eye(2)[successors], (4, 2, 2, 2)), np.array([1.0, 0])
    )
    assert_close(result.occupancy[0], twin.occupancy(result.policy[0].numpy()))
    assert result.reward[0, 0, 0, 1] > 0.5 > result.reward[0, 0, 0, 0]


def test_mbtail_refits_to_other_demonstrations_without_an_episode():
    stay_or_swap = np.eye(2)[[[0, 1], [1, 0]]]
    staying, swapping = (
        tt.make_task(tt.MDP(stay_or_swap, [1, 0], 3, expert=[action] * 2)) for action in (0, 1)
    )
    learner = tt.MBTAIL(episodes=20, solver=solvers.RegretMatching())
    result, simulator = result_of(learner, staying, staying.demonstrate(4))
    other = result.refit(swapping.demonstrate(4))
    assert simulator.spent == 20
    assert_close(torch.stack([result.policy, other])[:, 0, 0, 0], np.eye(2), atol=1e-3)
