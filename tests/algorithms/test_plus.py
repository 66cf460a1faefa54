"""`tail_plus` and `mbtail_plus`, whole."""

from dataclasses import replace

import numpy as np
import pytest
import reference
import torch
from problems import Random, assert_close, listed, recording, trajectories

import tail_torch as tt
from tail_torch.envs import Garnet, Gridworld, Gym, ResetCliff, StandardImitation, ThreeState
from tail_torch.monitor import Monitor
from tail_torch.tabular.learned_model import LearnedModel
from tail_torch.tabular.planning import occupancy
from tail_torch.tabular.task import TabularTask


def mean(task, demos, algorithm, key="value_gap", noise=0):
    return np.abs([run[key] for run in tt.fit(task, demos, algorithm, noise=noise).runs]).mean()


def better_clone(*problem, **how):
    return min(mean(*problem, tt.BC(share_steps), **how) for share_steps in (False, "auto"))


@pytest.mark.parametrize(
    ("environment", "count", "ratio"),
    [
        (ResetCliff(drift=0.1), 100, 0.05),
        (ResetCliff(drift=1), 100, 0.02),
        (StandardImitation(), 300, 1.05),
        (ThreeState(), 100, 0.5),
        (Garnet(), 10, 1),
        (Gym("FrozenLake8x8-v1", horizon=100), 3, 0.7),
        (Gridworld(size=7), 4, 0.3),
    ],
    ids=["drift_0.1", "drift_1", "standard", "three_state", "garnet", "lake", "grid"],
)
def test_it_beats_the_better_clone(environment, count, ratio):
    task = tt.make_task(environment, range(10))
    demos = task.demonstrate(count)
    assert mean(task, demos, tt.TAILPlus()) <= ratio * better_clone(task, demos)


@pytest.mark.parametrize("noise", [0.1, 0.3])
def test_a_stochastic_expert_is_imitated_with_its_noise(noise):
    task = tt.make_task(Garnet(states=20, horizon=15), range(6))
    demos, how = task.demonstrate(20, noise), {"key": "expert_distance", "noise": noise}
    assert mean(task, demos, tt.TAILPlus(), **how) < 0.8 * better_clone(task, demos, **how)


def test_a_deterministic_expert_is_copied_wherever_it_was_seen():
    task, _ = Random(horizon=6, states=8, actions=3).build()
    demos = task.demonstrate(5)
    fit = tt.fit(task, demos, tt.TAILPlus(margin=0))
    assert max(run["iterations"] for run in fit.runs) > 0
    assert_close(demos.look_up(fit.policy.table(task)), 1)


def test_the_game_overrules_a_guess_that_the_estimate_refutes():
    task = tt.make_task(ResetCliff(drift=1), range(3))
    demos = task.demonstrate(100)
    # Were the fall never visited, the price of straying would set the guess right by itself.
    demos.states[:, 0, -2], demos.actions[:, 0, -1] = 19, 0
    close, wide, unplayed = (
        mean(task, demos, tt.TAILPlus(clues=["all_steps"], margin=margin)) for margin in (1, 5, 1e9)
    )
    assert 2 * close < wide < 0.8 * unplayed


def test_numbering_the_states_and_actions_otherwise_changes_no_value():
    task, (problem,) = Random(horizon=6, states=9, actions=3).build([0])
    demos = task.demonstrate(3)
    transitions, rewards = problem.transitions[0, ::-1, ::-1, ::-1], problem.rewards[:, ::-1, ::-1]
    mirrored = tt.make_task(tt.MDP(transitions, problem.initial[::-1], 6, rewards))
    seen = replace(demos, space=mirrored.space, states=8 - demos.states, actions=2 - demos.actions)
    assert mean(mirrored, seen, None, "value") == pytest.approx(mean(task, demos, None, "value"))


def test_with_a_log_alone_an_unvisited_state_tries_every_action():
    task = tt.make_task(tt.MDP(np.full((3, 2, 3), 1 / 3), [1, 0, 0], 4))
    demos = trajectories(task.space, [[0, 1, 0, 1, 0]] * 3, [[0] * 4] * 3)
    policy = tt.fit(TabularTask(task.space, task.seeds), demos).policy.probabilities[0]
    assert_close(policy[:, :2, 0], 1)
    assert (policy[:, 2] > 0.05).all()


def test_a_model_without_a_fold_is_the_model_of_the_rest(storage):
    task, _ = Random().build()
    demos = task.demonstrate(6)
    held, rest = demos.split(task.streams("test"), 2)
    model = LearnedModel.of(demos)
    for part, expected in (held, rest), (None, demos):
        reached = occupancy(model.without(part), task.expert)
        assert_close(reached, occupancy(LearnedModel.of(expected).dynamics(False), task.expert))


@pytest.mark.parametrize("guided", [True, False])
def test_exploration_spends_its_budget_and_copies_the_expert_if_guided(guided):
    task, (problem,) = Random().build([0])
    demos = task.demonstrate(3)
    task, played = recording(task)
    fit = tt.fit(task, demos, tt.MBTAILPlus(episodes=23, replans=5, guided=guided))
    assert [len(episodes) for _, episodes in played] == [4, 5, 4, 5, 5]
    assert fit.runs[0]["episodes"] == 23
    shown = reference.counts(problem.shape, *listed(demos, 0)) > 0
    assert all((policy[0].numpy()[shown] == 1).all() for policy, _ in played) == guided


@pytest.mark.parametrize(
    ("drift", "algorithm", "most"),
    [
        (0, tt.MBTAILPlus(episodes=500, share_steps=False), 0.1),
        (1, tt.MBTAILPlus(episodes=1000), 0.6),
    ],
)
def test_few_episodes_solve_the_cliff(drift, algorithm, most):
    task = tt.make_task(ResetCliff(drift=drift), range(6))
    assert mean(task, task.demonstrate(100), algorithm) < most


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"clues": "neighbours"}, "clues must be a list"),
        ({"clues": ["hunch"]}, "hunch"),
        ({"clues": ["all_steps"], "share_steps": False}, "share_steps"),
        ({"margin": -1}, "margin"),
        ({"share_steps": "yes"}, "share_steps"),
        ({"replans": 0}, "replans"),
    ],
)
def test_a_wrong_setting_is_named(settings, named):
    with pytest.raises(tt.InputError, match=named):
        tt.MBTAILPlus(**settings)


def test_a_refit_forgets_the_other_demonstrations_and_plays_no_episode():
    task = tt.make_task(tt.MDP(np.eye(4)[[[2, 3], [2, 3], [2, 2], [3, 3]]], [1, 0, 0, 0], 2))
    demos = trajectories(task.space, [[0, 3, 3], [1, 2, 2]], [[1, 1], [0, 0]])
    task, played = recording(task)
    learner, streams = tt.MBTAILPlus(episodes=4), task.streams("learner")
    result = learner.learn(demos, task.simulator(), streams, Monitor())
    assert_close(result.refit(demos), result.policy)
    first = demos.select(torch.tensor([[0]]))
    # Only the second demonstration knows state 1, so without it every action is tried there.
    assert result.policy[0, 0, 1, 0] == 1 and (result.refit(first)[0, 0, 1] > 0.05).all()
    assert sum(len(episodes) for _, episodes in played) == 4
