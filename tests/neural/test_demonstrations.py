"""What a learner gets of the episodes that it is given."""

from dataclasses import replace

import gymnasium
import numpy as np
import pytest

from tail_torch.errors import InputError
from tail_torch.io.episodes import CUT_OFF, ENDED, UNSTATED, Episodes
from tail_torch.neural import EXPERTS, mean_return, record
from tail_torch.neural.demonstrations import transitions_of
from tail_torch.neural.replay import Replay


def log(lengths, endings, has_final=True):
    """CartPole episodes in which every number of an observation is its step."""
    times = np.concatenate([np.arange(length, dtype=float) for length in lengths])
    return Episodes(
        source="log.csv",
        ids=list("abc"[: len(lengths)]),
        lengths=np.array(lengths),
        states=times[:, None].repeat(4, 1),
        actions=times % 2,
        final_states=np.array(lengths, float)[:, None].repeat(4, 1),
        has_final=np.full(len(lengths), has_final),
        endings=np.array(endings),
    )


def kept(episodes, **parts):
    return transitions_of(episodes, gymnasium.make("CartPole-v1", max_episode_steps=10), **parts)


def test_only_a_terminated_episode_ends():
    demos = kept(log([2, 3], [ENDED, CUT_OFF]))
    assert demos.ended.tolist() == [False, True, False, False, False]
    assert demos.successors[:, 0].tolist() == [1, 2, 1, 2, 3]


@pytest.mark.parametrize("ending", [ENDED, UNSTATED])
def test_the_time_limit_is_a_cut(ending):
    assert not kept(log([10], [ending])).ended.any()


def test_without_a_last_observation_a_cut_episode_loses_its_last_step():
    episodes = log([2, 3], [ENDED, CUT_OFF], has_final=False)
    assert kept(episodes).times.tolist() == [0, 1, 0, 1]
    assert kept(episodes, pairs_only=True).size == 5


def test_a_stride_counts_back_from_the_ending_and_keeps_the_mass():
    demos = kept(log([8], [ENDED]), stride=3)
    assert demos.times.tolist() == [1, 4, 7] and demos.ended.tolist() == [False, False, True]
    assert demos.successors[:, 0].tolist() == [2, 5, 8] and demos.weights.tolist() == [2, 3, 3]
    replay = Replay(demos, 3)
    replay.add(demos)
    assert replay.ending_rates()[0] == pytest.approx(1 / 8)


def test_the_start_of_an_episode_has_not_ended():
    demos = kept(log([8, 2], [ENDED, ENDED]), length=3)
    assert demos.times.tolist() == [0, 1, 2, 0, 1] and np.flatnonzero(demos.ended).tolist() == [4]


def test_an_unstated_ending_is_refused_only_where_it_matters():
    episodes = log([10, 4], [UNSTATED, UNSTATED])
    with pytest.raises(InputError, match=r"log\.csv: episode b.*`terminated`"):
        kept(episodes)
    assert kept(episodes, length=3).size == 6 and kept(episodes, pairs_only=True).size == 14


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"actions": np.array([0, 1, 0, 99])}, "episode b, step 1: the action 99"),
        ({"states": np.diag([0, 0, np.nan, 0])}, "episode b, step 0: the observation"),
        ({"states": np.zeros((4, 3))}, "an observation has 3 numbers; the task's has 4"),
        ({"action_names": ["left", "right"]}, "numbers, not names"),
    ],
)
def test_a_faulty_step_is_named(change, message):
    with pytest.raises(InputError, match=message):
        kept(replace(log([2, 2], [ENDED, ENDED]), **change))


@pytest.mark.parametrize(
    ("task", "least", "ending"),
    [
        ("CartPole-v1", 500, CUT_OFF),
        ("Acrobot-v1", -120, ENDED),
        ("Pendulum-v1", -250, CUT_OFF),
        ("InvertedPendulum-v5", 1000, CUT_OFF),
    ],
)
def test_each_scripted_expert_does_its_task(task, least, ending):
    if task.startswith("Inverted"):
        pytest.importorskip("mujoco")

    def make():
        return gymnasium.make(task)

    assert mean_return(make, EXPERTS[task], seed=0, episodes=4) >= least
    assert record(make, EXPERTS[task], 1, seed=0).endings.tolist() == [ending]
