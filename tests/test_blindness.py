"""Nothing that a tabular learner is handed leads to rewards, the expert or forbidden dynamics."""

import weakref
from collections import deque
from dataclasses import dataclass
from functools import partial

import gymnasium
import numpy as np
import pytest
import torch
from problems import ALGORITHMS, Random
from reachable import leaks

import tail_torch as tt
from tail_torch.monitor import Monitor
from tail_torch.result import Result
from tail_torch.tabular import evaluation
from tail_torch.tabular.dynamics import Dynamics, Transitions


@dataclass
class Spy:
    """Keeps all that it is handed, which for any learner depends on `transitions` alone."""

    transitions: str

    def learn(self, demos, access, streams, monitor):
        self.handed = [demos, access, streams, monitor, monitor.loop, monitor.loop("loop", 1)]
        if self.transitions == "simulator":
            self.handed += [access.rollout(demos.space.uniform), access.state_dict()]
        return Result(demos.space.table(demos.space.uniform))


class Watcher(Monitor):
    """The command's monitor knows the map, and its loops are generators."""

    def __init__(self, task):
        self.task = task

    def loop(self, name, total, /, **state):
        yield from range(total)


def random_task():
    stream = np.random.default_rng(0)
    problem = Random(states=6).problem(stream)
    expert = stream.dirichlet([1, 1], (3, 6))
    return tt.make_task(tt.MDP(problem.transitions[0], problem.initial, 3, problem.rewards, expert))


def secrets_of(task):
    secrets = {"rewards": task.rewards, "expert": task.expert, "grid": task.grid, "task": tt.Task}
    secrets |= {"mdp": tt.MDP, "environment": gymnasium.Env, "player": task.player}
    if task.dynamics is not None:
        secrets["dynamics"], secrets["transitions"] = Dynamics, Transitions
        secrets["probabilities"] = task.dynamics.transitions.entries(0)[2]
        secrets["starts"] = task.dynamics.initial
    return secrets


@pytest.mark.parametrize("grouped", [False, True])
@pytest.mark.parametrize("transitions", sorted({own.transitions for own in ALGORITHMS.values()}))
@pytest.mark.parametrize(
    "make",
    [
        random_task,
        lambda: tt.make_task(tt.envs.Gridworld(size=5), [0, 1]),
        lambda: tt.make_task(tt.envs.Gym("FrozenLake-v1", horizon=8)),
    ],
    ids=["random", "grid", "lake"],
)
def test_a_learner_reaches_only_what_it_may_know(make, transitions, grouped):
    task, spy = make(), Spy(transitions)
    groups = np.arange(task.space.own_states) if grouped else None
    tt.fit(task, task.demonstrate(4), spy, groups=groups, monitor=Watcher(task))
    found = leaks(spy.handed, secrets_of(task))
    if transitions in ("known", "auto"):
        assert {"dynamics"} <= found <= {"dynamics", "transitions", "probabilities", "starts"}
    else:
        assert not found


@pytest.mark.parametrize("grouped", [False, True])
@pytest.mark.parametrize("transitions", ["simulator", "auto", "demos"])
def test_a_played_environment_is_out_of_reach(monkeypatch, transitions, grouped):
    monkeypatch.setattr(evaluation, "SAMPLED_EPISODES", 2)
    task, spy = tt.make_task(tt.envs.Gym("Blackjack-v1", horizon=1)), Spy(transitions)
    demos = task.player(task.space.uniform, 4, task.streams("log"))
    groups = np.arange(task.space.own_states) // 2 if grouped else None
    tt.fit(task, demos, spy, groups=groups, monitor=Watcher(task))
    assert not leaks(spy.handed, secrets_of(task))
    assert "environment" in leaks(task.player, secrets_of(task))


def test_endings_that_the_dynamics_filled_in_go_only_to_those_who_know_them(tmp_path):
    task = tt.make_task(tt.MDP(np.eye(3)[[1, 2, 2], None], [1, 0, 0], 4))
    (tmp_path / "log.csv").write_text("episode,state,action,terminated\na,0,0,0\na,1,0,1\n")
    demos = tt.load_demos(tmp_path / "log.csv", task)
    for spy in map(Spy, ["known", "simulator", "demos"]):
        tt.fit(task, demos, spy)
        assert (2 in spy.handed[0].states) == (spy.transitions == "known")


class Slotted:
    __slots__ = ["__hidden"]

    def __init__(self, hidden):
        self.__hidden = hidden

    def method(self):
        yield


PLANTS = {
    "private slot": Slotted,
    "bound method": lambda secret: Slotted(secret).method,
    "generator": lambda secret: Slotted(secret).method(),
    "closure": lambda secret: lambda: secret,
    "default": lambda secret: lambda hidden=secret: None,
    "partial": lambda secret: partial(print, end=secret),
    "container": lambda secret: {0: deque([secret])},
    "weak reference": weakref.ref,
    "empty view": lambda secret: secret[:0],
    "empty NumPy view": lambda secret: secret.clone().numpy()[:0],
    "shared storage": lambda secret: torch.cat([torch.zeros(1), secret.flatten()])[:1],
    "rearranged copy": lambda secret: secret.mT.float().flatten(),
    "one step as lists": lambda secret: secret[:, 0].tolist(),
    "sparse": lambda secret: secret.to_sparse(),
    "graph": lambda secret: (torch.ones((), requires_grad=True) * secret).sum(),
}


@pytest.mark.parametrize("plant", PLANTS.values(), ids=PLANTS)
def test_the_walk_finds_a_planted_leak(plant):
    task = random_task()
    for name in "rewards", "expert":
        simulator = task.simulator()
        simulator._planted = plant(getattr(task, name))
        assert leaks(simulator, secrets_of(task)) == {name}


def test_the_walk_finds_a_map_and_an_unsealed_player():
    task = tt.make_task(tt.envs.Gridworld(size=5))
    assert leaks([task.grid.copy()], secrets_of(task)) == {"grid"}
    assert {"player", "transitions"} <= leaks(task.player, secrets_of(task))
