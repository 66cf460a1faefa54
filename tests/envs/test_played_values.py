"""A reported value is what playing the policy gives, however the task is wrapped or subclassed."""

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces, wrappers
from gymnasium.envs.registration import EnvSpec
from gymnasium.envs.toy_text import FrozenLakeEnv

import tail_torch as tt
from tail_torch.envs.gym import probe
from tail_torch.tabular import evaluation
from tail_torch.tabular.policy import TabularPolicy

HORIZON, EPISODES = 8, 200


@pytest.fixture
def registered(monkeypatch):
    monkeypatch.setattr(evaluation, "SAMPLED_EPISODES", EPISODES)
    monkeypatch.setattr(probe, "PROBE_STEPS", 3600)

    def register(make, horizon=HORIZON):
        spec = EnvSpec("Own-v0", lambda: make(), disable_env_checker=True)
        monkeypatch.setitem(gymnasium.registry, "Own-v0", spec)
        return tt.envs.Gym("Own-v0", horizon=horizon)

    return register


def assert_value_is_played(environment, planned_in):
    """For a policy that is nearly optimal in the table of `planned_in`. Returns the task."""
    task, env, stream = tt.make_task(environment), environment.make(), np.random.default_rng(0)
    table = planned_in.noisy_expert(0.05)[:, : task.space.horizon, : task.space.own_states]
    policy, returns = TabularPolicy(table.numpy(), [0]), np.zeros(EPISODES)
    for episode in range(EPISODES):
        state, _ = env.reset(seed=episode)
        for step in range(environment.horizon):
            action = (table[0, step, state].numpy().cumsum() < stream.random()).sum()
            state, reward, terminated, truncated, _ = env.step(int(action))
            returns[episode] += reward
            if terminated or truncated:
                break
    error = returns.std() * (2 / EPISODES) ** 0.5
    assert tt.evaluate(task, policy)[0]["value"] == pytest.approx(
        returns.mean(), abs=4 * error + 0.02
    )
    return task


def lake(kind=FrozenLakeEnv):
    return kind(is_slippery=False)


class Tolled(FrozenLakeEnv):
    def step(self, action):
        state, reward, *rest = super().step(action)
        return state, reward - 1, *rest


class FarStart(FrozenLakeEnv):
    def reset(self, **how):
        super().reset(**how)
        self.s = 3
        return self.s, {}


class Repainted(FrozenLakeEnv):
    def render(self):
        return "lake"


class ShortLimit(wrappers.TimeLimit):
    def step(self, action):
        return *super().step(action)[:3], self._elapsed_steps > 2, {}


def patched():
    env = lake()
    env.step = lambda action: FrozenLakeEnv.step(env, 3 - action)
    return env


CORES = {
    "plain": (lake, True),
    "repainted": (lambda: lake(Repainted), True),
    "tolled": (lambda: lake(Tolled), False),
    "far start": (lambda: lake(FarStart), False),
    "patched": (patched, False),
}
WRAPPERS = {
    "statistics": (wrappers.RecordEpisodeStatistics, True),
    "order": (wrappers.OrderEnforcing, True),
    "limit": (lambda env: wrappers.TimeLimit(env, 5), True),
    "short limit": (lambda env: ShortLimit(env, 50), False),
    "sticky": (lambda env: wrappers.StickyAction(env, 0.4), False),
    "action": (lambda env: wrappers.TransformAction(env, lambda a: (a + 1) % 4, None), False),
    "reward": (lambda env: wrappers.TransformReward(env, lambda r: -10 * r), False),
    "state": (lambda env: wrappers.TransformObservation(env, lambda s: 15 - s, None), False),
}
STREAM = np.random.default_rng(0)
STACKS = [
    *([core] for core in CORES),
    *(["plain", name] for name in WRAPPERS),
    *([STREAM.choice([*CORES]), *STREAM.choice([*WRAPPERS], 2, replace=False)] for _ in range(6)),
]


@pytest.mark.parametrize("stack", STACKS, ids=", ".join)
def test_wrappers_and_subclasses(registered, stack):
    parts = [CORES[stack[0]], *(WRAPPERS[name] for name in stack[1:])]

    def make():
        env = parts[0][0]()
        for wrap, _ in parts[1:]:
            env = wrap(env)
        return env

    plain = tt.make_task(registered(lake))
    task = assert_value_is_played(registered(make), plain)
    assert (task.dynamics is not None) == all(keeps_table for _, keeps_table in parts)


class Corridor(gymnasium.Env):
    """Action 1 goes on with probability 0.8, and 0 goes back to the start. Leaving state 4 pays.

    It steps by its own code, which the arguments make differ from its table.
    """

    observation_space, action_space = spaces.Discrete(5), spaces.Discrete(2)
    initial_state_distrib = np.array([0.5, 0.5, 0, 0, 0])

    def __init__(self, speed=0.8, prize=1, ends=True, limit=99, first=0.5, toll=0):
        self.rules = speed, prize, ends, limit, toll
        self.first = first
        self.P = {
            state: {
                0: [(1, 0, 0, False)],
                1: [(0.8, min(state + 1, 4), state == 4, state == 4), (0.2, state, 0, False)],
            }
            for state in range(5)
        }

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state, self.steps = int(self.np_random.random() > self.first), 0
        return self.state, {}

    def step(self, action):
        speed, prize, ends, limit, toll = self.rules
        moves = action == 1 and self.np_random.random() < speed
        leaves, turns_back = moves and self.state == 4, action == 0 and self.state == 4
        self.state, self.steps = min(self.state + moves, 4) * action, self.steps + 1
        reward = prize * leaves - toll * turns_back
        return self.state, reward, leaves and ends, self.steps >= limit, {}


@pytest.mark.parametrize("horizon", [1, HORIZON])
def test_a_class_of_ones_own_keeps_a_true_table(registered, horizon):
    environment = registered(Corridor, horizon)
    assert assert_value_is_played(environment, tt.make_task(environment)).dynamics is not None


@pytest.mark.parametrize(
    "lie",
    [{"speed": 0.68}, {"prize": 2}, {"ends": False}, {"limit": 7}, {"first": 0.8}, {"toll": 1}],
    ids=str,
)
def test_a_class_of_ones_own_loses_a_false_one(registered, lie):
    assert tt.make_task(registered(lambda: Corridor(**lie))).dynamics is None


class TestSeals:
    @pytest.fixture
    def base(self):
        return pytest.importorskip("seals.base_envs")

    def test_a_horizon_past_its_own_counts_as_its_own(self, base):
        own, longer = (tt.envs.Gym("seals/CliffWorld7x4-v0", horizon=h) for h in (None, 30))
        assert tt.make_task(longer).space == tt.make_task(own).space

    def test_exposed_states_keep_the_table(self, base, registered):
        def make():
            return base.ExposePOMDPStateWrapper(gymnasium.make("seals/CliffWorld7x4-v0").unwrapped)

        environment = registered(make, horizon=30)
        assert assert_value_is_played(environment, tt.make_task(environment)).dynamics is not None

    def test_a_start_that_its_table_does_not_state(self, base):
        assert tt.make_task(tt.envs.Gym("seals/InitShiftTest-v0")).dynamics is None

    def test_an_ending_that_depends_on_the_step(self, base, registered):
        class Impatient(base.TabularModelMDP):
            def terminal(self, state, steps):
                return state == 1 and steps > 3

        matrices = {"transition_matrix": np.full((2, 2, 2), 0.5), "reward_matrix": np.ones(2)}
        assert tt.make_task(registered(lambda: Impatient(**matrices))).dynamics is None
