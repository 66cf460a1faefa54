"""Small tasks for tests, each with its twin for `reference`."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from reference import Problem, normalised
from torch.overrides import TorchFunctionMode

import tail_torch as tt
from tail_torch.randomness import generator
from tail_torch.solvers import Gradient, LinearProgram, RegretMatching
from tail_torch.trajectories import Trajectories

ALGORITHMS = {
    "bc": tt.BC(),
    "tail": tt.TAIL(iterations=12),
    "tail-gradient": tt.TAIL(solver=Gradient(), iterations=12),
    "tail-regret_matching": tt.TAIL(solver=RegretMatching(), iterations=12),
    "tail-linear_program": tt.TAIL(solver=LinearProgram()),
    "vail": tt.VAIL(iterations=12),
    "fem": tt.FEM(iterations=12),
    "gtal-demos": tt.GTAL(iterations=12, transitions="demos"),
    "mimic_md": tt.MimicMD(),
    "mce_irl": tt.MCEIRL(iterations=12),
    "mbtail": tt.MBTAIL(iterations=12, episodes=15),
    "oal": tt.OAL(episodes=12),
    "tail_plus": tt.TAILPlus(iterations=12, margin=0.5),
    "mbtail_plus": tt.MBTAILPlus(iterations=12, episodes=15, replans=3),
}
"""Every tabular learner and solver, cut short."""


@dataclass(frozen=True)
class Random:
    """Each seed draws its own MDP, about half of whose transitions are impossible."""

    horizon: int = 3
    states: int = 4
    actions: int = 2
    per_step: bool = False
    absorbing: bool = False

    def problem(self, stream):
        shape = self.horizon, self.states, self.actions
        weights = stream.random((self.horizon if self.per_step else 1, *shape[1:], self.states))
        weights *= weights >= np.median(weights, axis=-1, keepdims=True)
        if self.absorbing:
            weights[:, -1] = np.eye(self.states)[-1]
        return Problem(
            np.broadcast_to(normalised(weights), (*shape, self.states)),
            stream.dirichlet(np.ones(self.states)),
            stream.random(shape),
            np.eye(self.actions)[stream.integers(self.actions, size=shape[:2])],
        )

    def draw(self, stream):
        drawn = self.problem(stream)
        transitions = drawn.transitions if self.per_step else drawn.transitions[0]
        parts = drawn.initial, self.horizon, drawn.rewards, drawn.expert
        return tt.MDP(transitions, *parts, absorbing=self.absorbing)

    def build(self, seeds=(0, 1, 2), **how):
        """The batched task, and each seed's `Problem`."""
        twins = [self.problem(generator(seed, "environment")) for seed in seeds]
        return tt.make_task(self, seeds, **how), twins


def table(task, values):
    return task.space.table(torch.tensor(np.asarray(values)))


def random_policy(task, seed=0):
    *cells, actions = task.space.shape
    return table(task, np.random.default_rng(seed).dirichlet(np.ones(actions), cells))


def trajectories(space, states, actions, lengths=None):
    """The same trajectories for every seed."""

    def shared(rows):
        rows = torch.tensor(rows, dtype=torch.int32)
        return rows.expand(space.batch, *rows.shape)

    return Trajectories(space, shared(states), shared(actions), lengths and shared(lengths))


def listed(episodes, run):
    """One seed's (states, actions)."""
    return episodes.states[run].tolist(), episodes.actions[run].tolist()


def recording(task):
    """The task, and a list that gets the policy and the episodes of each roll-out in it."""
    played = []

    def play(policy, count, streams):
        played.append((policy.clone(), task.player(policy, count, streams)))
        return played[-1][1]

    return replace(task, player=play), played


def assert_close(actual, expected, atol=1e-10):
    if isinstance(actual, torch.Tensor):
        actual = actual.numpy(force=True)
    np.testing.assert_allclose(actual, np.asarray(expected), rtol=0, atol=atol)


class LargestTensor(TorchFunctionMode):
    entries = 0

    def __torch_function__(self, function, types, args=(), kwargs=None):
        result = function(*args, **kwargs or {})
        if isinstance(result, torch.Tensor) and result.layout == torch.strided:
            self.entries = max(self.entries, result.numel())
        return result
