"""Gymnasium and seals tasks, with a table and without."""

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import spaces

from tail_torch import InputError, evaluate, load_demos, make_task
from tail_torch.envs import Gym
from tail_torch.envs.gym.numbering import Numbering
from tail_torch.tabular.policy import TabularPolicy


class Walk(gymnasium.Env):
    """From 0, step −1 or +1. Reaching 2 pays 1 and ends; reaching −2 cuts the episode off."""

    observation_space = spaces.Discrete(5, start=-2)
    action_space = spaces.Discrete(3, start=-1)

    def __init__(self, start=0):
        self.start = start

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = self.start
        return self.place, {}

    def step(self, action):
        self.place += action
        return self.place, float(self.place == 2), self.place == 2, self.place == -2, {}


gymnasium.register("tests/Walk-v0", Walk, disable_env_checker=True)


def optimal_value(task):
    return evaluate(task, TabularPolicy.from_table(task, task.expert))[0]["value"]


def always(task, action):
    policy = task.space.zeros()
    policy[..., action] = 1
    return policy


@pytest.mark.parametrize(
    ("name", "horizon", "value"),
    [
        ("FrozenLake-v1", None, 0.744190),
        ("FrozenLake8x8-v1", None, 0.913220),
        ("CliffWalking-v1", 100, -13),
        ("CliffWalkingSlippery-v1", 100, -63.013373),
        ("Taxi-v4", None, 7.93),
    ],
)
def test_optimal_values_of_tables(name, horizon, value):
    assert optimal_value(make_task(Gym(name, horizon=horizon))) == pytest.approx(value, abs=1e-6)


def test_a_table_that_is_not_true_is_not_used():
    task = make_task(Gym("Taxi-v4", {"fickle_passenger": True}))
    assert task.dynamics is None and task.player is not None


@pytest.mark.parametrize(
    ("environment", "message"),
    [
        (Gym("CliffWalking-v1"), "no time limit: set env.horizon"),
        (Gym("Nowhere-v0"), "env.id=Nowhere-v0"),
        (Gym("no_such_module:Own-v0"), "no_such_module"),
        (Gym("FrozenLake-v1", {"slipery": False}), "slipery"),
    ],
)
def test_refusals(environment, message):
    with pytest.raises(InputError, match=message):
        make_task(environment)


class TestSeals:
    @pytest.fixture(autouse=True)
    def seals(self):
        pytest.importorskip("seals")

    @pytest.mark.parametrize("name", ["CliffWorld7x4", "CliffWorld15x6XY", "Random"])
    def test_values_agree_with_its_matrices(self, name):
        environment = Gym(f"seals/{name}-v0")
        task, env = make_task(environment), environment.make().unwrapped
        value = np.zeros(env.state_dim)
        for _ in range(env.horizon):
            value = env.reward_matrix + (env.transition_matrix @ value).max(-1)
        assert optimal_value(task) == pytest.approx(env.initial_state_dist @ value, rel=1e-5)
        assert task.space.features[0].tolist() == env.observation_matrix.tolist()

    @pytest.mark.parametrize(("name", "value"), [("EarlyTermPos", 10), ("EarlyTermNeg", -2)])
    def test_early_termination(self, name, value):
        assert optimal_value(make_task(Gym(f"seals/{name}-v0"))) == value

    @pytest.mark.parametrize(
        ("rewards", "value"), [([3, 9], 3), ([[1, 2], [9, 9]], 2), ([[[4, 8], [0, 0]]] * 2, 7)]
    )
    def test_rewards_by_state_action_or_successor(self, monkeypatch, rewards, value):
        matrices = {
            "transition_matrix": np.tile(np.float32([0.25, 0.75]), (2, 2, 1)),
            "reward_matrix": np.array(rewards),
        }
        spec = gymnasium.envs.registration.EnvSpec("Own-v0", "seals.base_envs:TabularModelMDP")
        monkeypatch.setitem(gymnasium.registry, "Own-v0", spec)
        assert optimal_value(make_task(Gym("Own-v0", matrices, horizon=1))) == value

    def test_logged_observations_find_their_states(self, tmp_path):
        environment = Gym("seals/Random-v0")
        env = environment.make()
        observations, states = [env.reset(seed=0)[0]], [env.unwrapped.state]
        for _ in range(20):
            observations.append(env.step(1)[0])
            states.append(env.unwrapped.state)
        np.savez(tmp_path / "log.npz", states=[observations], actions=[[1] * 20], terminated=[True])
        assert load_demos(tmp_path / "log.npz", make_task(environment)).states.tolist() == [
            [states]
        ]


class TestWithoutTable:
    @pytest.fixture
    def read(self, tmp_path):
        def read(text, task):
            (tmp_path / "log.csv").write_text(text)
            return load_demos(tmp_path / "log.csv", task)

        return read

    @pytest.fixture
    def walk(self):
        return make_task(Gym("tests/Walk-v0", horizon=4))

    def test_spaces_that_do_not_start_at_0(self, walk, read):
        assert (walk.state_names, walk.action_names) == (
            ["-2", "-1", "0", "1", "2"],
            ["-1", "0", "1"],
        )
        log = "episode,state,action,terminated\n1,0,-1,0\n1,-1,1,0\n1,0,1,0\n1,1,1,0\n"
        assert read(log, walk).states.tolist() == [[[2, 1, 2, 3, -1]]]

    @pytest.mark.parametrize(
        ("action", "states", "value"),
        [(2, [2, 3, 5, 5, 5], 1), (1, [2, 2, 2, 2, 2], 0), (0, [2, 1, 0, -1, -1], 0)],
    )
    def test_ended_endless_and_cut_off_episodes(self, walk, action, states, value):
        played = walk.player(always(walk, action), 2, walk.streams("test"))
        assert played.states.tolist() == [[states] * 2]
        assert (played.lengths is not None) == (-1 in states)
        assert walk.scored_player(always(walk, action), 1, walk.streams("test"))[1].item() == value

    def test_an_observation_outside_the_space(self):
        task = make_task(Gym("tests/Walk-v0", {"start": 9}, horizon=1))
        with pytest.raises(InputError, match=r"gave \[9\], not in Discrete"):
            task.player(task.space.uniform, 1, task.streams("test"))

    def test_episodes_depend_only_on_their_seeds_stream(self):
        both, alone = (make_task(Gym("Blackjack-v1", horizon=5), seeds) for seeds in ([0, 1], [1]))
        together = both.player(both.space.uniform, 20, both.streams("test")).states
        streams = alone.streams("test")
        parts = [alone.player(alone.space.uniform, 10, streams).states[0] for _ in range(2)]
        assert torch.cat(parts).equal(together[1]) and not together[0].equal(together[1])

    def test_tuples_by_name_and_by_column(self, read):
        task = make_task(Gym("Blackjack-v1", horizon=1))
        by_name = 'episode,state,action\n1,"(14,10,False)",0\n'
        by_column = "episode,obs_0,obs_1,obs_2,action\n1,14,10,0,0\n"
        for log in by_name, by_column:
            episodes = task.decode(read(log, task))
            assert episodes.state_names[episodes.states[0]] == "(14, 10, 0)"
        with pytest.raises(InputError, match=r"the state \[40.0, 10.0, 0.0\] is not one of"):
            read("episode,obs_0,obs_1,obs_2,action\n1,40,10,0,0\n", task)

    def test_the_parts_of_a_state_are_its_features(self, walk):
        task = make_task(Gym("Blackjack-v1", horizon=1), [0, 1])
        assert task.space.features[1, task.state_names.index("(14, 10, 1)")].tolist() == [14, 10, 1]
        assert task.space.feature_names == ["obs_0", "obs_1", "obs_2"]
        assert walk.space.features is None

    def test_a_last_observation_may_lie_outside_the_space(self):
        task = make_task(Gym("tests/Walk-v0", {"start": 2}, horizon=1))
        assert task.player(always(task, 2), 1, task.streams("test")).states.tolist() == [[[4, -1]]]


@pytest.mark.parametrize(
    ("space", "size", "last"),
    [
        (spaces.MultiDiscrete([2, 3], start=[1, -1]), 6, "(2, 1)"),
        (spaces.MultiBinary([2, 2]), 16, "(1, 1, 1, 1)"),
        (spaces.Tuple([spaces.Discrete(2), spaces.Box(0, 2, (1,), np.uint8)]), 6, "(1, 2)"),
        (spaces.Dict([("y", spaces.Discrete(2)), ("x", spaces.Discrete(3))]), 6, "(1, 2)"),
    ],
)
def test_numbering(space, size, last):
    numbering = Numbering(space, most=100)
    elements = numbering.elements()
    assert all(element in space for element in elements)
    assert [numbering.number(numbering.numbers(own)) for own in elements] == list(range(size))
    assert numbering.places(numbering.digits).tolist() == list(range(size))
    assert numbering.names()[-1] == last


def test_a_space_that_is_not_finite_is_refused():
    with pytest.raises(InputError, match="is not discrete"):
        Numbering(spaces.Box(0, 1, (2,)), most=100)


def test_a_huge_space_is_refused_before_it_is_listed():
    with pytest.raises(InputError, match="more than 100 elements"):
        Numbering(spaces.Box(0, 255, (84, 84), np.uint8), most=100)
