"""Held-out trajectories, on which the learners choose what the data supports."""

from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from tail_torch.randomness import Streams
from tail_torch.tabular.space import over_actions
from tail_torch.trajectories import Trajectories

FOLDS = 5
SAMPLE_ENTRIES = 8192  # Steps × actions of a fold and seed; more would not change a choice.


@dataclass(frozen=True)
class Sample:
    """N decisions for each seed, as [B, N]. Seeds with fewer are padded with `valid` false."""

    steps: Tensor
    states: Tensor
    actions: Tensor
    valid: Tensor

    @classmethod
    def of(cls, trajectories: Trajectories, wanted: Tensor) -> "Sample":
        """The first of the `wanted` [B, m, H] decisions."""
        space = trajectories.space
        wanted = (wanted & trajectories.decided).flatten(1)
        size = min(max(int(wanted.sum(1).max()), 1), max(SAMPLE_ENTRIES // space.actions, 64))
        ranks = torch.arange(1, size + 1, device=space.device).repeat(space.batch, 1)
        places = torch.searchsorted(wanted.cumsum(1), ranks)
        valid = places < wanted.shape[1]
        places *= valid
        states, actions = (
            part[..., : space.horizon].flatten(1).gather(1, places).long().clamp_min_(0)
            for part in (trajectories.states, trajectories.actions)
        )
        return cls(places % space.horizon, states, actions, valid)

    def distinct_cells(self) -> tuple["Sample", Tensor]:
        """A decision for each cell (h, s) that occurs, [B, C], and each one's place there, [B, N].

        A small task has far fewer cells than decisions, and rows need be kept only for those.
        """
        cells, order = (self.states * (self.steps.max() + 1) + self.steps).sort(1)
        ranks = (cells.diff(prepend=cells[:, :1]) > 0).cumsum(1)
        size = int(ranks.max()) + 1
        first = order.new_zeros(len(order), size).scatter_(1, ranks, order)
        steps, states, actions = (
            part.gather(1, first) for part in (self.steps, self.states, self.actions)
        )
        valid = torch.arange(size, device=ranks.device) <= ranks[:, -1:]
        return Sample(steps, states, actions, valid), torch.empty_like(ranks).scatter_(
            1, order, ranks
        )

    def rows(self, table: Tensor) -> Tensor:
        """table[b, h, s] at each decision: [B, H or 1, S or 1, K] → [B, N, K]."""
        seeds = torch.arange(len(table), device=table.device)[:, None]
        return table[seeds, self.steps % table.shape[1], self.states % table.shape[2]]

    def chosen(self, rows: Tensor) -> Tensor:
        """The demonstrated action's entry of each row: [B, N, A] → [B, N]."""
        return rows.gather(-1, self.actions[..., None])[..., 0]


@dataclass(frozen=True)
class Fold:
    held: Trajectories
    counts: Tensor
    """Of the other trajectories, which are the training part."""
    new: Sample
    """Held-out decisions in cells (h, s) that the training part lacks."""


def validation_folds(demos: Trajectories, counts: Tensor, streams: Streams) -> Iterator[Fold]:
    for held in demos.folds(streams, FOLDS):
        training = counts - held.counts()
        lacking = held.look_up_cells(over_actions(training)) == 0
        yield Fold(held, training, Sample.of(held, lacking))
