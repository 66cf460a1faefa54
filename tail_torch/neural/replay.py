"""The memory that the discriminator and the critic draw their batches from."""

from typing import Any

import numpy as np

from tail_torch.errors import require_memory
from tail_torch.neural.transitions import Transitions


class Replay:
    """The expert's transitions, then up to `capacity` of the learner's. Draws are row numbers."""

    def __init__(self, expert: Transitions, capacity: int):
        rows = expert.size + capacity
        require_memory(rows * sum(column[0].nbytes for column in expert), f"algo.steps={capacity}")
        self.table = Transitions(*(np.zeros((rows, *c.shape[1:]), c.dtype) for c in expert))
        self._size = 0
        self._first_own = expert.size
        self._expert_shares = expert.weights / expert.weights.sum()
        # Of the steps that a kept ending stands for, only one ended.
        self._expert_ending_rate = float(self._expert_shares @ (expert.ended / expert.spans))
        self.add(expert)

    def add(self, transitions: Transitions) -> None:
        for column, new in zip(self.table, transitions, strict=True):
            column[self._size : self._size + transitions.size] = new
        self._size += transitions.size

    def draw_expert(self, shape: tuple[int, int], stream: np.random.Generator) -> np.ndarray:
        return stream.choice(self._first_own, shape, p=self._expert_shares)

    def draw_own(self, shape: tuple[int, int], stream: np.random.Generator) -> np.ndarray:
        return stream.integers(self._first_own, self._size, shape)

    def draw_demonstrated(self, shape: tuple[int, int], stream: np.random.Generator) -> np.ndarray:
        """Steps that the expert itself took, without those that an estimator added."""
        return stream.choice(np.flatnonzero(self.table.episodes[: self._size] >= 0), shape)

    def draw_simulated(self, shape: tuple[int, int], stream: np.random.Generator) -> np.ndarray:
        """Steps that the budget paid for: the learner's own, and an estimator's roll-outs."""
        return stream.choice(np.flatnonzero(self.table.episodes[: self._size] < 0), shape)

    def ending_rates(self) -> tuple[float, float]:
        """The share of the expert's steps, and of the learner's, that end an episode."""
        own = self.table.ended[self._first_own : self._size]
        return self._expert_ending_rate, float(own.mean())

    def windows(self, rows: np.ndarray, length: int) -> tuple[np.ndarray, np.ndarray]:
        """The `length` rows from each of `rows` [N] on, and which are its next steps: [N, length].

        A window is cut short by the end of its episode, or by a step that was left out.
        """
        ahead = np.arange(length)
        windows = np.minimum(rows[:, None] + ahead, self._size - 1)
        same_episode = self.table.episodes[windows] == self.table.episodes[rows, None]
        in_turn = self.table.times[windows] == self.table.times[rows, None] + ahead
        return windows, same_episode & in_turn

    def state_dict(self) -> dict[str, Any]:
        return self.table.select(slice(self._first_own, self._size))._asdict()

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._size = self._first_own
        self.add(Transitions(**state))
