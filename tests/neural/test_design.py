"""What every neural learner keeps to: the one interface, blindness, and updates on the device."""

from dataclasses import replace

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import spaces
from reachable import leaks
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

import tail_torch as tt
from tail_torch import neural
from tail_torch.io.demonstrations import write_episodes
from tail_torch.io.episodes import Episodes
from tail_torch.monitor import Monitor
from tail_torch.neural.evaluation import Agent
from tail_torch.neural.players import Players
from tail_torch.neural.task import VectorTask

QUICK = {"steps": 160, "cloning_updates": 10, "updates": 2, "reward_updates": 1, "batch": 16}
ADVERSARIAL = {
    "neural_ail": neural.NeuralAIL(**QUICK),
    "neural_tail": neural.NeuralTAIL(**QUICK, rollout_share=0.1),
    "neural_mbtail": neural.NeuralMBTAIL(**QUICK, model_updates=2),
    "gail": neural.GAIL(**QUICK),
    "dac": neural.DAC(**QUICK, actions=False),
    "airl": neural.AIRL(**QUICK),
    "sqil": neural.SQIL(**QUICK),
    "opt_ail": neural.OPTAIL(**QUICK, optimism=0.01),
}
LEARNERS = ADVERSARIAL | {"neural_bc": neural.NeuralBC(iterations=10)}


def small(name, seeds=(0,)):
    return replace(tt.make_task(tt.envs.Gym(name, horizon=15), seeds), episodes=2)


@pytest.mark.parametrize("name", LEARNERS)
def test_fit_save_load_and_evaluate_work_as_for_tables_and_seeds_do_not_mix(name, tmp_path):
    task, alone = small("Pendulum-v1", [3, 4]), small("Pendulum-v1", [4])
    fit = tt.fit(task, task.demonstrate(2), LEARNERS[name])
    fit.policy.save(tmp_path / "policy.npz")
    assert tt.evaluate(task, tt.Policy.load(tmp_path))[1].items() <= fit.runs[1].items()
    single = tt.fit(alone, alone.demonstrate(2), LEARNERS[name])
    assert single.policy.act([0, 1, 0]) == pytest.approx(fit.policy.act([0, 1, 0], run=1), abs=1e-4)
    assert (fit.reward is None) == (name in ("neural_bc", "sqil"))


@pytest.mark.parametrize("name", LEARNERS)
def test_a_learner_is_handed_no_path_to_rewards_the_expert_or_the_environment(name, monkeypatch):
    task, learner, found = small("Pendulum-v1"), LEARNERS[name], []
    episodes = task.demonstrate(12).episodes[0]
    secrets = {
        "task": tt.Task,
        "env": gymnasium.Env,
        "expert": Agent,
        "log": Episodes,
        "returns": episodes.returns,
    }
    learn = type(learner).learn

    def walking(self, *handed):
        result = learn(self, *handed)
        found.append(leaks([handed, handed[-1].loop("any", 1)], secrets))
        return result

    monkeypatch.setattr(type(learner), "learn", walking)
    tt.fit(task, task.encode(episodes), learner)
    assert found == [set()]
    whole = task.lesson(task.encode(episodes), learner, Monitor(), None, 0)
    assert leaks(whole, secrets) >= {"task", "expert", "returns"}  # Its review does know them.


class Operations(TorchDispatchMode):
    """Each operation, with the shapes that it was given."""

    def __init__(self):
        super().__init__()
        self.seen = []

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        self.seen.append(
            (str(operation), [tuple(part.shape) for part in args if torch.is_tensor(part)])
        )
        return operation(*args, **(kwargs or {}))


class NoHostReads(TorchFunctionMode):
    def __torch_function__(self, function, types, args=(), kwargs=None):
        assert function.__name__ not in {
            "numpy",
            "tolist",
            "cpu",
            "tensor",
            "new_tensor",
            "as_tensor",
        }
        return function(*args, **(kwargs or {}))


@pytest.mark.parametrize("task_name", ["Pendulum-v1", "CartPole-v1"])
@pytest.mark.parametrize("name", ADVERSARIAL)
def test_every_round_of_updates_is_the_same_operations_and_reads_nothing_back(
    name, task_name, monkeypatch
):
    """What a CUDA graph needs. The first rounds make the optimizers' states and the noise."""
    rounds, update = [], Players.update

    def traced(players, moves):
        if len(rounds) < 2:
            rounds.append(None)
            return update(players, moves)
        with Operations() as operations, NoHostReads():
            figures = update(players, moves)
        rounds.append(operations.seen)
        return figures

    monkeypatch.setattr(Players, "update", traced)
    task = small(task_name)
    tt.fit(task, task.demonstrate(2), replace(ADVERSARIAL[name], steps=190, warm_up=10))
    assert len(rounds[2]) > 100 and rounds[2] == rounds[-1] and len(rounds) > 3
    dependent = "_local_scalar_dense", "nonzero", "masked_select", "unique", "lift_fresh"
    assert not [
        operation for operation, _ in rounds[2] if any(word in operation for word in dependent)
    ]


class Echo(gymnasium.Env):
    """Shows a random element of its space, and refuses an action outside its own."""

    def __init__(self, observations, actions):
        self.observation_space, self.action_space = observations, actions

    def reset(self, *, seed=None, options=None):
        self.observation_space.seed(seed)
        return self.observation_space.sample(), {}

    def step(self, action):
        assert self.action_space.contains(action)
        return self.observation_space.sample(), 0.0, False, False, {}


PLANE = spaces.Box(-1, 1, (2,))


@pytest.mark.parametrize(
    ("observations", "actions", "action"),
    [
        (PLANE, spaces.Box(0, 3, (1,), np.int64), np.array([1])),
        (PLANE, spaces.Box(0, 50, (2,), np.int32), np.int32([13, 41])),
        (PLANE, spaces.Discrete(3, dtype=np.int32), 2),
        (spaces.Discrete(4, start=2), spaces.Discrete(2, start=5), 6),
        (spaces.MultiDiscrete([100] * 5), spaces.MultiDiscrete([2, 3]), np.array([1, 2])),
        (
            spaces.Dict(position=PLANE, goal=spaces.Discrete(3)),
            spaces.MultiBinary(2),
            np.int8([1, 0]),
        ),
        (spaces.Tuple([PLANE, PLANE]), spaces.Box(0, 1, (2, 2), np.float64), np.eye(2)),
    ],
    ids=str,
)
def test_an_action_is_in_its_space_whatever_the_spaces(observations, actions, action, tmp_path):
    def make():
        return gymnasium.wrappers.TimeLimit(Echo(observations, actions), 20)

    task = VectorTask(make, [0], expert=Agent.of_function(lambda _: action), episodes=1)
    demos = task.demonstrate(2)
    tt.fit(task, demos, neural.NeuralTAIL(**QUICK))
    tt.fit(task, demos, neural.NeuralBC(iterations=250)).policy.save(tmp_path / "policy.npz")
    observation = task._spaces[0].flat.element(demos.episodes[0].states[0])
    acted = tt.Policy.load(tmp_path).act(observation)
    assert actions.contains(acted) and acted == pytest.approx(action, abs=0.05)


def test_a_network_learns_a_task_that_has_a_table():
    task = tt.make_task(tt.envs.Gym("FrozenLake-v1", {"is_slippery": False}, horizon=6))
    fit = tt.fit(task, task.demonstrate(1), neural.NeuralBC(iterations=100))
    assert fit.runs[0]["value"] == fit.runs[0]["expert_value"] == 1
    assert tt.evaluate(task, fit.policy)[0]["value"] == 1
    grid = tt.make_task(tt.envs.Gridworld(size=3))
    with pytest.raises(tt.InputError, match="solver=gradient"):
        tt.fit(grid, grid.demonstrate(1), neural.NeuralBC())


def test_a_policy_over_columns_is_scored_in_the_task_of_its_log(tmp_path):
    task = small("CartPole-v1")
    write_episodes(tmp_path / "log.csv", task.demonstrate(20).episodes[0])
    policy = tt.fit(*tt.load_log(tmp_path / "log.csv")).policy
    assert tt.evaluate(task, policy)[0]["value"] == 15
