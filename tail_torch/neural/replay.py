"""The memory that every batch is drawn from. It knows no algorithm."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from tail_torch.errors import require_memory
from tail_torch.neural.steps import Steps, pick, weighted_rows


class Lookahead(NamedTuple):
    """N runs of up to n steps, each the stuff of one target for the critic."""

    steps: Steps
    """[B, N, n]"""
    taken: Tensor
    """[B, N, n] the chance that each step belongs to its run: 1 or 0, unless it is imagined."""
    weights: Tensor
    """[B, N] in the critic's loss."""


class Replay:
    """For each seed the expert's side of the game, and then up to `capacity` steps of its own."""

    def __init__(self, expert: Steps, weights: Tensor, capacity: int):
        """`weights` [B, R] are the masses of the steps `expert` in the expert's occupancy."""
        rows = expert.packed()
        batch, self._first, size = rows.shape
        shape = batch, self._first + capacity, size
        require_memory(4 * batch * shape[1] * size, f"algo.steps={capacity}", rows.device)
        self._table, self._width = rows.new_zeros(shape), expert.observations.shape[-1]
        self._table[:, : self._first] = rows
        self._weights, self._demonstrated = weights, expert.demonstrated
        self._size = 0
        self._device_size = rows.new_zeros((), dtype=torch.int64)  # What updates read.
        self._endings = rows.new_zeros(batch)

    def add(self, steps: Steps) -> None:
        start, count = self._first + self._size, steps.ended.shape[1]
        self._table[:, start : start + count] = steps.packed()
        self._size += count
        self._device_size += count
        self._endings += steps.ended.sum(1)

    def expert_rows(self, uniform: Tensor) -> Tensor:
        """Rows [B, N] of the expert's side, from `uniform` numbers [B, N]."""
        return weighted_rows(self._weights, uniform)

    def demonstrated_rows(self, uniform: Tensor) -> Tensor:
        """Steps that the expert itself took, without those that an estimator added."""
        return weighted_rows(self._demonstrated, uniform)

    def own_rows(self, uniform: Tensor, recency: float = 1) -> Tensor:
        """The learner's steps. The chance of the t-th is in proportion to t^(`recency` − 1)."""
        places = (uniform.pow(1 / recency) * self._device_size).long()
        return self._first + places.minimum(self._device_size - 1)

    def latest_rows(self, count: int) -> Tensor:
        back = torch.arange(-count, 0, device=self._table.device).expand(len(self._table), -1)
        return self._first + (self._device_size + back).clamp_min(0)

    def steps(self, rows: Tensor) -> Steps:
        return Steps.unpacked(pick(self._table, rows), self._width)

    def lookahead(self, rows: Tensor, length: int) -> Lookahead:
        """From each of `rows` [B, N] on, until its episode stops or a step was left out."""
        ahead = torch.arange(length, device=rows.device)
        end = torch.where(rows < self._first, self._first, self._first + self._device_size)
        wanted = rows[..., None] + ahead
        steps = self.steps(wanted.minimum(end[..., None] - 1))
        in_turn = steps.times == steps.times[..., :1] + ahead
        in_turn[..., 1:] &= (steps.observations[..., 1:, 0] - steps.successors[..., :-1, 0]).abs() < 1e-4
        taken = in_turn.float().cumprod(-1)
        return Lookahead(steps, taken, taken[..., 0])

    def ending_rate(self) -> Tensor:
        """[B] the share of the learner's steps that ended an episode."""
        return self._endings / self._device_size.clamp_min(1)

    def state_dict(self) -> dict[str, Any]:
        return {"rows": self._table[:, self._first : self._first + self._size]}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._size = 0
        self._device_size.zero_()
        self._endings.zero_()
        self.add(Steps.unpacked(state["rows"].to(self._table), self._width))
