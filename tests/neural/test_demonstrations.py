"""What a learner gets of the episodes that it is given."""

from contextlib import nullcontext
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

import tail_torch as tt
from tail_torch.errors import InputError
from tail_torch.io.episodes import CUT_OFF, ENDED, UNSTATED, Episodes
from tail_torch.monitor import Monitor
from tail_torch.neural import NeuralAIL, NeuralBC
from tail_torch.neural.collector import Behaviour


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


def kept(episodes, learner=NeuralAIL, **parts):
    """The first seed's steps, and their weights."""
    task = tt.make_task(tt.envs.Gym("CartPole-v1", horizon=10))
    demos = task.lesson(task.encode(episodes).thinned(**parts), learner(), Monitor(), None, 0).demos
    fields = demos.steps._asdict() | {"weights": demos.weights}
    return SimpleNamespace(
        size=demos.weights.shape[1], **{name: fields[name][0].numpy() for name in fields}
    )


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
    assert kept(episodes, NeuralBC).size == 5


def test_a_stride_counts_back_from_the_ending_and_keeps_the_mass():
    demos = kept(log([8], [ENDED]), stride=3)
    assert demos.times.tolist() == [1, 4, 7] and demos.ended.tolist() == [False, False, True]
    assert demos.successors[:, 0].tolist() == [2, 5, 8] and demos.weights.tolist() == [2, 3, 3]


def test_the_start_of_an_episode_has_not_ended():
    demos = kept(log([8, 2], [ENDED, ENDED]), length=3)
    assert demos.times.tolist() == [0, 1, 2, 0, 1] and np.flatnonzero(demos.ended).tolist() == [4]


def test_an_unstated_ending_is_refused_only_where_it_matters():
    episodes = log([10, 4], [UNSTATED, UNSTATED])
    with pytest.raises(InputError, match=r"log\.csv: episode b.*`terminated`"):
        kept(episodes)
    assert kept(episodes, length=3).size == 6 and kept(episodes, NeuralBC).size == 14


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"actions": np.array([0, 1, 0, 99])}, "episode b, step 1: the action \\[99\\]"),
        ({"states": np.diag([0, 0, np.nan, 0])}, "episode b, step 0: the observation"),
        ({"states": np.zeros((4, 3))}, "an observation has 3 numbers; the task's has 4"),
        ({"action_names": ["left", "right"]}, "numbers, not names"),
    ],
)
def test_a_faulty_step_is_named(change, message):
    with pytest.raises(InputError, match=message):
        kept(replace(log([2, 2], [ENDED, ENDED]), **change))


@pytest.mark.parametrize(
    ("actions", "accepted"),
    [
        (np.linspace(20, 60, 90), False),
        (np.linspace(2.5, 5, 90), False),
        (np.random.default_rng(0).normal(0, 2.1, 90), True),  # A third lie past the bounds.
        (np.random.default_rng(0).normal(2, 1.5, 90), True),  # Half do.
    ],
)
def test_actions_in_other_units_are_refused_and_unclipped_draws_are_not(actions, accepted):
    task = tt.make_task(tt.envs.Gym("Pendulum-v1"))
    episodes = replace(log([90], [CUT_OFF]), states=np.ones((90, 3)), actions=actions)
    with nullcontext() if accepted else pytest.raises(InputError, match=r"far outside Box\(-2"):
        task.encode(episodes)


def test_an_ending_at_a_tasks_own_horizon_is_a_cut_for_both_sides():
    pytest.importorskip("seals")
    task = tt.make_task(tt.envs.Gym("seals/CliffWorld7x4-v0", horizon=30))
    seen = []

    class Watching(NeuralAIL):
        def learn(self, demos, simulator, streams, monitor):
            first = Behaviour(lambda *_: np.eye(4, dtype=np.float32)[:1], [np.inf])
            seen.extend([demos.steps, simulator.rollout(first, 20)])
            return super().learn(demos, simulator, streams, monitor)

    tt.fit(task, task.demonstrate(2), Watching(steps=22, cloning_updates=1))
    assert [(steps.ended.sum(), steps.times.max()) for steps in seen] == [(0, 8), (0, 8)]
