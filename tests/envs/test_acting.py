"""A table takes a Gymnasium task's observations as they come, and gives its actions."""

from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.envs.registration import EnvSpec

import tail_torch as tt
from tail_torch.tabular import evaluation


def unsorted(position=3, goal=2):
    return spaces.Dict([("position", spaces.Discrete(position)), ("goal", spaces.Discrete(goal))])


class Echo(gymnasium.Env):
    """Shows a random element of its space, and pays for answering with the same."""

    def __init__(self, space):
        self.observation_space = self.action_space = space

    def reset(self, *, seed=None, options=None):
        self.observation_space.seed(seed)
        self.shown = self.observation_space.sample()
        return self.shown, {}

    def step(self, action):
        asked, given = (spaces.flatten(self.action_space, own) for own in (self.shown, action))
        return self.shown, float((asked == given).all()), False, False, {}


@pytest.fixture
def echo(monkeypatch):
    def echo(space):
        spec = EnvSpec("Echo-v0", lambda: Echo(space), disable_env_checker=True)
        monkeypatch.setitem(gymnasium.registry, "Echo-v0", spec)
        return tt.make_task(tt.envs.Gym("Echo-v0", horizon=1))

    return echo


@pytest.mark.parametrize(
    "space",
    [
        spaces.Discrete(2, start=5),
        spaces.Discrete(3, dtype=np.int32),
        spaces.Box(0, 3, (1,), np.int32),
        spaces.Box(-1, 0, (2, 1), np.int8),
        spaces.MultiDiscrete([2, 3], start=[1, -1]),
        spaces.MultiBinary(2),
        spaces.Tuple([spaces.Discrete(2), spaces.Box(0, 1, (2,), np.uint8)]),
        unsorted(),
        spaces.Dict([("b", spaces.MultiBinary(1)), ("a", spaces.Tuple([unsorted(2, 2)]))]),
    ],
    ids=str,
)
def test_a_saved_policy_echoes_every_observation(echo, tmp_path, monkeypatch, space):
    monkeypatch.setattr(evaluation, "SAMPLED_EPISODES", 20)
    task, env = echo(space), Echo(space)
    copying = task.space.zeros()
    copying[:, :, :-1].diagonal(0, 2, 3).fill_(1)
    fit = tt.fit(task, task.player(copying, 100, task.streams("log")), tt.BC())
    assert fit.runs[0]["value"] == 1
    fit.policy.save(tmp_path / "policy.npz")
    policy = tt.Policy.load(tmp_path / "policy.npz")
    for seed in range(20):
        action = policy.act(env.reset(seed=seed)[0])
        assert space.contains(action) and env.step(action)[1] == 1


def test_a_policy_of_format_1_keeps_its_figures_in_a_task_of_unsorted_dicts(echo, tmp_path):
    """The fixture is a random policy in `Echo(unsorted())`. Its names list `goal` first."""
    task = echo(unsorted())
    stored = tt.Policy.load(Path(__file__).with_name("fixtures") / "dict_policy_format_1.npz")
    stored.save(tmp_path / "again.npz")
    assert (stored.state_names[-1], task.state_names[-1]) == ("(1, 2)", "(2, 1)")
    assert tt.evaluate(task, stored)[0]["value"] == pytest.approx(0.1465)
    assert tt.Policy.load(tmp_path / "again.npz").table(task).equal(stored.table(task))
    assert task.space.feature_names == ["position", "goal"]


def test_seals_feature_vectors_are_states(tmp_path):
    pytest.importorskip("seals")
    environment = tt.envs.Gym("seals/Random-v0")
    task, env = tt.make_task(environment), environment.make()
    tt.fit(task, task.demonstrate(20), tt.BC()).policy.save(tmp_path / "policy.npz")
    policy, (observation, _) = tt.Policy.load(tmp_path / "policy.npz"), env.reset(seed=0)
    for step in range(10):
        action = policy.act(observation, step)
        assert action == policy.probabilities[0, step, env.unwrapped.state].argmax()
        observation = env.step(action)[0]
