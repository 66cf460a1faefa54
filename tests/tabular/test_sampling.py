from collections import Counter

import numpy as np
import pytest
import reference
import torch
from problems import Random, assert_close, listed, random_policy, trajectories
from scipy.stats import chisquare

from tail_torch.randomness import Streams
from tail_torch.tabular import sampling
from tail_torch.tabular.space import Space


@pytest.mark.parametrize("per_step", [False, True])
def test_whole_trajectories_are_drawn_with_their_true_probabilities(storage, per_step):
    task, problems = Random(states=3, per_step=per_step).build([0, 1])
    policy = (random_policy(task) + task.space.uniform) / 2
    episodes = task.player(policy, 8000, task.streams("test"))
    for run, problem in enumerate(problems):
        states, actions = listed(episodes, run)
        drawn = Counter((tuple(s[:-1]), tuple(a)) for s, a in zip(states, actions, strict=True))
        chances = {(s, a): p for p, s, a in problem.trajectories(policy[run].numpy())}
        assert set(drawn) <= set(chances)
        expected = [8000 * chance for chance in chances.values()]
        assert chisquare([drawn[path] for path in chances], expected).pvalue > 1e-3
        last = problem.transitions[-1, *np.array(states).T[-2:-1], np.array(actions)[:, -1]]
        assert (last[range(8000), np.array(states)[:, -1]] > 0).all()


class Extreme(Streams):
    def __init__(self, value):
        super().__init__([0, 1, 2], "test")
        self.value = value

    def draw(self, sample):
        return super().draw(sample).fill_(self.value)


@pytest.mark.parametrize("dtype", [torch.float64, torch.float32])
@pytest.mark.parametrize("draw", [0, 1 - 2**-53])
def test_the_extreme_draws_give_possible_outcomes(dtype, draw):
    task, problems = Random(horizon=6, states=7, actions=3).build(dtype=dtype)
    episodes = task.player(task.expert, 1, Extreme(draw))
    for run, problem in enumerate(problems):
        (states,), (actions,) = listed(episodes, run)
        assert (problem.expert[range(6), states[:-1], actions] == 1).all()
        assert (problem.transitions[range(6), states[:-1], actions, states[1:]] > 0).all()


def test_drawing_in_parts_changes_no_episode(monkeypatch):
    task, _ = Random().build()
    whole = task.demonstrate(10, noise=0.5)
    monkeypatch.setattr(sampling, "STEPS_AT_ONCE", 9)
    assert listed(task.demonstrate(10, noise=0.5), 2) == listed(whole, 2)


def test_stopping_once_all_episodes_have_ended_changes_none(monkeypatch):
    task, _ = Random(horizon=200, absorbing=True).build()
    early = task.demonstrate(5, noise=0.5)
    assert (early.states[..., 150] == task.space.own_states).all()
    monkeypatch.setattr(sampling, "STRETCH", 1000)
    whole = task.demonstrate(5, noise=0.5)
    assert early.states.equal(whole.states) and early.actions.equal(whole.actions)


def test_a_noisy_expert_takes_a_random_action_at_the_given_rate():
    task, (problem,) = Random(actions=4).build([0])
    taken = reference.counts(problem.shape, *listed(task.demonstrate(4000, noise=0.4), 0))
    assert (taken * problem.expert).sum() / taken.sum() == pytest.approx(0.6 + 0.4 / 4, abs=0.015)


def test_streams_differ_by_seed_and_by_purpose():
    streams = Streams([0, 1], "a")
    family = [streams, Streams([0, 1], "b"), streams.child("a"), streams.child("b")]
    draws = torch.cat([each.draw(lambda stream: stream.random()) for each in family])
    assert len(draws.unique()) == 8


def test_splits_and_folds_are_random_partitions():
    episodes = trajectories(Space(2, 1, 7, 1), [[state, 0] for state in range(7)], [[0]] * 7)
    streams = Streams([0, 1], "test")
    for parts, sizes in (
        (episodes.split(streams, 3), [3, 4]),
        (list(episodes.folds(streams, 3)), [3, 2, 2]),
    ):
        assert [len(part) for part in parts] == sizes
        one, other = torch.cat([part.states[..., 0] for part in parts], 1).tolist()
        assert sorted(one) == sorted(other) == list(range(7)) and one != other


def test_a_cut_off_episode_hands_its_weight_to_those_still_running():
    episodes = trajectories(
        Space(1, 3, 2, 1, absorbing=True),
        states=[[0, 1, 1, 1], [0, 0, -1, -1], [0, 0, 1, 1], [0, 0, 0, 0]],
        actions=[[0, 0, 0], [0, -1, -1], [0, 0, 0], [0, 0, 0]],
        lengths=[1, 1, 2, 3],
    )
    # Kaplan–Meier: 1 of 4 ends after the first step, and 1 of the 2 still watched after the second.
    assert_close(episodes.frequencies()[0, :, 0, 0], [1, 3 / 4, 3 / 8])
    assert_close(episodes.frequencies().sum((2, 3)), 1)
    assert episodes.counts()[0, ..., 0].tolist() == [[4, 0], [2, 1], [1, 2]]


def test_random_cuts_do_not_bias_the_chance_of_still_running():
    stream, horizon, count = np.random.default_rng(0), 6, 20_000
    ends, cuts = stream.geometric(0.2, (count, 1)), stream.geometric(0.3, (count, 1))
    steps = np.arange(horizon + 1)
    states = np.where((cuts < ends) & (steps >= cuts), -1, steps >= ends)
    lengths = np.minimum(ends, cuts).clip(max=horizon)[:, 0].tolist()
    space = Space(1, horizon, 2, 1, absorbing=True)
    episodes = trajectories(space, states, states[:, :-1].clip(max=0), lengths)
    assert_close(episodes.frequencies()[0, :, 0, 0], 0.8 ** steps[:-1], atol=0.015)
