"""Tabular trajectories of a batch: demonstrations and roll-outs alike."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from tail_torch.randomness import Streams
from tail_torch.tabular.space import Space, flatten, over_actions

UNOBSERVED = -1
STEPS_IN_A_TALLY = 2**20  # More are taken in parts, so that their indices take little memory.


@dataclass(frozen=True)
class Trajectories:
    """m trajectories for each seed, as 32-bit integers.

    One that ended stays in its absorbing state, with action 0, up to the horizon. One that was
    cut off is UNOBSERVED from there on, and so is a last state that was not recorded.
    """

    space: Space
    states: Tensor
    """[B, m, H + 1]"""
    actions: Tensor
    """[B, m, H]"""
    lengths: Tensor | None = None
    """[B, m] actions taken before the end or the cut; needed only if some are cut off."""

    def __len__(self) -> int:
        return self.actions.shape[1]

    def select(self, chosen: Tensor) -> "Trajectories":
        """The trajectories numbered `chosen` [B, k]."""
        rows = torch.arange(len(chosen), device=chosen.device)[:, None], chosen
        lengths = None if self.lengths is None else self.lengths[rows]
        return Trajectories(self.space, self.states[rows], self.actions[rows], lengths)

    def split(self, streams: Streams, count: int) -> tuple["Trajectories", "Trajectories"]:
        """A random `count` of them, and the rest."""
        order = streams.draw(lambda stream: stream.permutation(len(self)))
        return self.select(order[:, :count]), self.select(order[:, count:])

    def folds(self, streams: Streams, count: int) -> Iterator["Trajectories"]:
        """A random partition into min(`count`, m) parts of nearly one size."""
        order = streams.draw(lambda stream: stream.permutation(len(self)))
        return (self.select(fold) for fold in order.tensor_split(min(count, len(self)), dim=1))

    @cached_property
    def observed(self) -> Tensor:
        """[B, m, H] whether the step's action is known."""
        return self.actions != UNOBSERVED

    @cached_property
    def decided(self) -> Tensor:
        """[B, m, H] whether the step is observed, and before the episode's end."""
        return self.observed & (self.states[..., :-1] < self.space.own_states)

    @cached_property
    def places(self) -> Tensor:
        """[B, m, H] each step's index in a flat table; arbitrary where it is unobserved."""
        return self.space.index(self.states[..., :-1], self.actions).clamp_min_(0)

    @cached_property
    def weights(self) -> Tensor:
        """[B, m, H] each step's share in the frequencies: 1/m, unless some are cut off.

        A cut-off trajectory hands its weight to those still running (Kaplan–Meier), so that
        neither ended nor long ones are favoured.
        """
        space = self.space
        share = torch.full((), 1 / max(len(self), 1), dtype=space.dtype, device=space.device)
        if self.lengths is None:
            return share.expand(self.actions.shape)
        steps = torch.arange(space.horizon, device=space.device)
        running = steps < self.lengths[..., None]
        cut = (steps == self.lengths[..., None]) & ~self.observed
        growth = cut.sum(1, True, dtype=space.dtype) / running.sum(1, True).clamp_min(1)
        return (1 + growth * running).cumprod(-1) * self.observed * share

    def look_up(self, table: Tensor) -> Tensor:
        """table[b, h, s, a] along the trajectories: [B, m, H]."""
        return flatten(table).index_select(0, self.places.flatten()).view(self.places.shape)

    def look_up_cells(self, values: Tensor) -> Tensor:
        """values[b, h, s] along the trajectories: [B, H, S, 1] → [B, m, H]."""
        states = self.states[..., :-1].mT.long().clamp_min_(0)
        return values[..., 0].gather(2, states).mT

    def endings(self) -> Tensor:
        """[B, 1, S, 1] how many trajectories took their last decision in each state."""
        last = self.states.gather(2, (self.decided.sum(-1, True) - 1).clamp_min_(0))[..., 0].long()
        counts = torch.zeros(
            self.space.batch, self.space.states, dtype=self.space.dtype, device=last.device
        )
        return counts.scatter_add_(1, last, counts.new_ones(last.shape))[:, None, :, None]

    def tally(
        self, weights: Tensor, factor: Callable[["Trajectories"], Tensor] | None = None
    ) -> Tensor:
        """The table that sums `weights` [B, m, H] over the visits of each (h, s, a).

        `factor` maps some of the trajectories to what their weights are multiplied by.
        """
        space, table = self.space, self.space.zeros()
        count = max(STEPS_IN_A_TALLY, table.numel()) // (space.batch * space.horizon)
        for start in range(0, len(self), count):
            some = slice(None), slice(start, start + count)
            part = Trajectories(space, self.states[some], self.actions[some])
            amounts = weights[some] if factor is None else weights[some] * factor(part)
            flatten(table).index_add_(0, part.places.flatten(), amounts.flatten().to(table.dtype))
        return table

    def counts(self) -> Tensor:
        return self.tally(self.observed)

    def frequencies(self) -> Tensor:
        """d̂_h(s,a), the plain estimate of the occupancy."""
        return self.tally(self.weights)

    def survival(self, policy: Tensor) -> Tensor:
        """[B, m, H] the product of `policy`'s row sums along each prefix, the last step included.

        For a policy whose rows are zero on unknown cells, that is 1 while the prefix is inside.
        """
        return self.look_up_cells(over_actions(policy)).cumprod_(-1)
