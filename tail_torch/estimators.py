"""Estimators of the expert's occupancy: `estimator(demos, propagate, streams) -> table`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from torch import Tensor

from tail_torch.cloning import known_policy
from tail_torch.randomness import Streams
from tail_torch.trajectories import Trajectories

Propagate = Callable[[Tensor], Tensor]
"""A policy, whose rows may sum to less than 1 → its occupancy, exact or sampled."""


class Estimator(Protocol):
    def __call__(self, demos: Trajectories, propagate: Propagate, streams: Streams) -> Tensor: ...


@dataclass(frozen=True)
class Frequencies:
    """The share of the demonstrations at each (h, s, a)."""

    def __call__(self, demos: Trajectories, propagate: Propagate, streams: Streams) -> Tensor:
        return demos.frequencies()


@dataclass(frozen=True)
class TransitionAware:
    """Split the demonstrations into D1 and D2. A prefix is *inside* while D1 knows all its cells.

    d̃_h(s,a) = Pr(prefix inside, s_h = s, a_h = a), from the policy cloned from D1
             + the share of D2 at (h, s, a) whose prefix is not inside.
    """

    def clone(self, first: Trajectories, streams: Streams) -> Tensor:
        """The expert's policy on the cells that `first` makes known, with zero rows elsewhere."""
        return known_policy(first.space, first.counts())

    def estimate(
        self, demos: Trajectories, propagate: Propagate, streams: Streams
    ) -> tuple[Tensor, Tensor]:
        """The clone, and d̃."""
        first, second = demos.split(streams, len(demos) // 2)
        clone = self.clone(first, streams)
        outside = second.survival(clone) < 0.5
        return clone, propagate(clone) + second.tally(outside * second.weights)

    def __call__(self, demos: Trajectories, propagate: Propagate, streams: Streams) -> Tensor:
        return self.estimate(demos, propagate, streams)[1]
