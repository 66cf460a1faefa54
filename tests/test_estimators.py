import itertools
from functools import partial

import numpy as np
import pytest
import reference
import torch
from problems import Random, assert_close, listed, trajectories

import tail_torch as tt
from tail_torch import estimators
from tail_torch.estimators import CrossFitted, Frequencies, TransitionAware
from tail_torch.randomness import Streams
from tail_torch.tabular.planning import occupancy
from tail_torch.tabular.sampling import sampled_occupancy
from tail_torch.tabular.validation import Sample
from tail_torch.trajectories import Trajectories


def estimate(task, demos, estimator=TransitionAware()):  # noqa: B008
    return estimator(demos, partial(occupancy, task.dynamics), task.streams("test"))


@pytest.mark.parametrize(("count", "noise"), [(1, 0), (2, 0), (5, 0), (8, 0), (7, 0.5)])
def test_the_estimate_equals_enumeration(count, noise):
    task, problems = Random(per_step=True).build(range(4))
    demos = task.demonstrate(count, noise)
    first, second = demos.split(task.streams("test"), count // 2)
    expected = [
        reference.transition_aware_estimate(problem, listed(first, run), listed(second, run))
        for run, problem in enumerate(problems)
    ]
    assert_close(estimate(task, demos), expected)


@pytest.mark.parametrize(
    ("estimator", "environment", "count", "noise"),
    [
        (TransitionAware(), Random(states=3), 3, 0),
        (CrossFitted(share_steps=False), Random(states=3), 3, 0),
        (CrossFitted(share_steps=False), Random(horizon=2, states=3), 2, 0.4),
        (CrossFitted(), Random(horizon=2, states=3), 2, 0.4),
    ],
    ids=["published", "cross_fitted", "stochastic", "stochastic_and_shared"],
)
def test_the_estimate_is_exactly_unbiased(estimator, environment, count, noise, monkeypatch):
    monkeypatch.setattr(estimators, "choose_decay", lambda *_: 0.8)  # It is so for a given λ.
    problem = environment.problem(np.random.default_rng(1))
    expert = (1 - noise) * problem.expert + noise * problem.uniform
    sets = list(itertools.product(problem.trajectories(expert), repeat=count))
    chances = np.array([[chance for chance, _, _ in demos] for demos in sets]).prod(1)
    states = torch.tensor([[[*states, 0] for _, states, _ in demos] for demos in sets]).int()
    actions = torch.tensor([[actions for _, _, actions in demos] for demos in sets]).int()
    # The batch holds every possible set of demonstrations, all split alike.
    task = tt.make_task(environment.draw(np.random.default_rng(1)), [0] * len(sets))
    estimates = estimate(task, Trajectories(task.space, states, actions), estimator).numpy()
    assert estimates.std(0).max() > 0.1
    assert_close(np.tensordot(chances, estimates, 1), problem.enumerated_occupancy(expert))


def test_the_cross_fitted_error_is_the_standard_error_of_the_folds():
    task, (problem,) = Random().build([0])
    demos, folds = task.demonstrate(4, noise=0.3), []
    for held in zip(*listed(demos, 0), strict=True):
        own = reference.counts(problem.shape, [held[0]], [held[1]])
        others = reference.counts(problem.shape, *listed(demos, 0)) - own
        clone = reference.normalised(others) * (others.sum(-1, keepdims=True) > 0)
        reach, fold = problem.initial, np.zeros(problem.shape)
        for h in range(len(fold)):
            fold[h] = (reach - own[h].sum(-1))[:, None] * clone[h] + own[h]
            reach = np.einsum("sa,sat->t", fold[h], problem.transitions[h])
        folds.append(fold)
    mean, error = CrossFitted(share_steps=False).with_error(
        demos, partial(occupancy, task.dynamics), task.streams("test")
    )
    assert_close(mean[0], np.mean(folds, 0))
    assert_close(error[0], np.std(folds, 0, ddof=1) / 2 + 1 / 4)


def test_a_prefix_that_no_demonstration_holds_can_be_inside():
    task = tt.make_task(tt.MDP(np.full((2, 1, 2), 0.5), [0.5, 0.5], 2))
    first = trajectories(task.space, [[0, 0, 0], [1, 1, 0]], [[0, 0]] * 2)
    clone = TransitionAware().clone(first, Streams([0], "test"))
    assert trajectories(task.space, [[0, 1, 0]], [[0, 0]]).survival(clone).tolist() == [[[1, 1]]]


def test_it_has_less_error_than_frequencies_on_the_cliff():
    task = tt.make_task(tt.envs.ResetCliff(states=5, horizon=10, demos=30), range(40))
    demos, truth = task.demonstrate(300), occupancy(task.dynamics, task.expert)
    aware, plain = (
        (estimate(task, demos, estimator) - truth).abs().sum()
        for estimator in (TransitionAware(), Frequencies())
    )
    assert aware < plain / 2


@pytest.mark.parametrize("estimator", [TransitionAware(), Frequencies(), CrossFitted()])
def test_one_demonstration_on_a_deterministic_chain_gives_the_truth(estimator):
    chain = np.stack([np.eye(4), np.roll(np.eye(4), 1, axis=1)], axis=1)
    task = tt.make_task(tt.MDP(chain, [1, 0, 0, 0], 3, expert=[1, 1, 0, 0]))
    truth = reference.counts((3, 4, 2), [[0, 1, 2]], [[1, 1, 0]])
    assert_close(estimate(task, task.demonstrate(1), estimator)[0], truth)


def test_roll_outs_of_the_clone_stand_in_for_the_exact_term():
    task, _ = Random().build()
    demos = task.demonstrate(4)
    sampled = partial(sampled_occupancy, task.space, task.simulator(), 20_000)
    assert_close(
        TransitionAware()(demos, sampled, task.streams("test")), estimate(task, demos), atol=0.012
    )


def test_tallying_in_parts_changes_no_estimate(monkeypatch):
    task, _ = Random().build()
    demos = task.demonstrate(41, noise=0.5)
    whole = estimate(task, demos), demos.counts()
    monkeypatch.setattr("tail_torch.trajectories.STEPS_IN_A_TALLY", 1)
    assert estimate(task, demos).equal(whole[0]) and demos.counts().equal(whole[1])


def test_a_samples_distinct_cells_give_back_each_decisions_row():
    task, _ = Random(absorbing=True).build()
    demos = task.demonstrate(30, noise=0.5)
    decisions, table = Sample.of(demos, demos.decided), demos.frequencies()
    cells, places = decisions.distinct_cells()
    assert cells.steps.shape[1] <= 3 * 4 < decisions.steps.shape[1]
    assert cells.rows(table).take_along_dim(places[..., None], 1).equal(decisions.rows(table))
