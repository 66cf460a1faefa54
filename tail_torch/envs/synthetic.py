"""The papers' environments, and random MDPs."""

from dataclasses import dataclass

import numpy as np

from tail_torch.errors import require_count, require_memory, require_number
from tail_torch.tabular.mdp import MDP, sparse_transitions
from tail_torch.tabular.space import require_sizes


@dataclass(frozen=True)
class ResetCliff:
    """One safe action pays 1 and redraws the state; the others fall into the last state for good.

    ρ is 1/max(m + 1, S − 1) on the first S − 2 states, so that m demonstrations miss many cells.
    """

    states: int = 20
    actions: int = 5
    horizon: int = 20
    demos: int = 100
    """The m that ρ is made hard for."""
    drift: float = 0.0
    """The chance that a cell (h, s) redraws its state's safe action, for that step only."""

    def __post_init__(self) -> None:
        require_sizes(self.horizon, self.states, self.actions)
        require_count("states", self.states, least=2)
        require_count("demos", self.demos)
        require_number("drift", self.drift, 0, 1)
        entries = (self.horizon if self.drift else 1) * self.states**2 * self.actions
        require_memory(40 * entries, f"a cliff of {self.states:,} states")

    def draw(self, stream: np.random.Generator) -> MDP:
        initial = np.full(self.states, 1 / max(self.demos + 1, self.states - 1))
        initial[-2:] = 1 - initial[:-2].sum(), 0
        expert = stream.integers(self.actions, size=self.states)
        if self.drift:
            cells = self.horizon, self.states
            redrawn = stream.integers(self.actions, size=cells)
            expert = np.where(stream.random(cells) < self.drift, redrawn, expert)
        safe = expert[..., None] == np.arange(self.actions)
        safe[..., -1, :] = False
        fall = np.arange(self.states) == self.states - 1
        return MDP(np.where(safe[..., None], initial, fall), initial, self.horizon, safe, expert)


@dataclass(frozen=True)
class StandardImitation:
    """Every state absorbs, and the expert's action in it pays 1."""

    states: int = 100
    actions: int = 5
    horizon: int = 10

    def __post_init__(self) -> None:
        require_sizes(self.horizon, self.states, self.actions)

    def draw(self, stream: np.random.Generator) -> MDP:
        expert = stream.integers(self.actions, size=self.states)
        state, action = np.indices((self.states, self.actions))
        shape = self.states, self.actions, self.states
        return MDP(
            sparse_transitions((state, action, state), 1.0, shape),
            np.full(self.states, 1 / self.states),
            self.horizon,
            rewards=action == expert[:, None],
            expert=expert,
        )


@dataclass(frozen=True)
class ThreeState:
    """State 0 leaks into 1, where action 0 returns and action 1 enters 2, which pays 1 a step.

    The expert tosses one coin for each step, so it is not optimal and a gap can be negative.
    """

    horizon: int = 100
    demos: int = 100
    """The leak is 1/m, so that m demonstrations miss state 1 at about a third of the steps."""

    def __post_init__(self) -> None:
        require_sizes(self.horizon, 3, 2)
        require_count("demos", self.demos)

    def draw(self, stream: np.random.Generator) -> MDP:
        transitions = np.zeros((3, 2, 3))
        transitions[0, :, :2] = 1 - 1 / self.demos, 1 / self.demos
        transitions[1, 0, 0] = transitions[1, 1, 2] = transitions[2, :, 2] = 1
        expert = stream.integers(2, size=(self.horizon, 1)).repeat(3, axis=1)
        return MDP(transitions, [1, 0, 0], self.horizon, rewards=[0, 0, 1], expert=expert)


@dataclass(frozen=True)
class Garnet:
    """A few random successors for each pair, with Dirichlet(1) weights; uniform rewards and ρ."""

    states: int = 100
    actions: int = 4
    horizon: int = 30
    successors: int = 4

    def __post_init__(self) -> None:
        require_sizes(self.horizon, self.states, self.actions)
        require_count("successors", self.successors, most=self.states)
        entries = self.states * self.actions * self.successors
        require_memory(200 * entries, f"a garnet of {entries:,} transitions")

    def draw(self, stream: np.random.Generator) -> MDP:
        pairs = self.states, self.actions
        # Sorted draws, spread apart by their rank, are distinct.
        highest = self.states - self.successors
        successor = np.sort(stream.integers(highest + 1, size=(*pairs, self.successors)))
        successor += np.arange(self.successors)
        weights = stream.dirichlet(np.ones(self.successors), size=pairs)
        state, action = np.indices((*pairs, 1))[:2]
        return MDP(
            sparse_transitions((state, action, successor), weights, (*pairs, self.states)),
            np.full(self.states, 1 / self.states),
            self.horizon,
            rewards=stream.random(pairs),
        )
