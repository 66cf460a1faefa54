"""Estimators of the expert's occupancy: `estimator(demos, propagate, streams) -> table`."""

from dataclasses import dataclass
from typing import Literal, Protocol

from torch import Tensor

from tail_torch.randomness import Streams
from tail_torch.tabular.cloning import (
    borrowing_policy,
    choose_decay,
    known_policy,
    require_share_steps,
)
from tail_torch.tabular.space import over_actions
from tail_torch.trajectories import Trajectories

CROSS_FOLDS = 10


class Propagate(Protocol):
    def __call__(self, policy: Tensor, source: Tensor | None = None) -> Tensor:
        """`planning.occupancy`, exact or sampled. The policy's rows may sum to less than 1."""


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
        outside = second.tally(second.weights, lambda part: part.survival(clone) < 0.5)
        return clone, propagate(clone) + outside

    def __call__(self, demos: Trajectories, propagate: Propagate, streams: Streams) -> Tensor:
        return self.estimate(demos, propagate, streams)[1]


@dataclass(frozen=True)
class CrossFitted:
    """Hold each of K = min(10, m) folds out in turn, clone p from the rest, and average

    d_h = μ_h p_h + (f_h − ν_h p_h),  μ_{h+1} = P_hᵀ d_h,

    with f and ν the fold's frequencies of pairs and of states, and p zero where it knows nothing.
    The bracket corrects the clone where it is wrong or silent, so for a given p the estimate is
    unbiased for any expert. Its entries can be negative.
    """

    share_steps: Literal["auto"] | bool = "auto"

    def __post_init__(self) -> None:
        require_share_steps(self.share_steps)

    def __call__(self, demos: Trajectories, propagate: Propagate, streams: Streams) -> Tensor:
        return self.with_error(demos, propagate, streams)[0]

    def with_error(
        self, demos: Trajectories, propagate: Propagate, streams: Streams
    ) -> tuple[Tensor, Tensor]:
        """The estimate, and its standard error across the folds plus one trajectory's weight."""
        space, counts = demos.space, demos.counts()
        decay = choose_decay(demos, counts, streams) if self.share_steps else None
        mean, spread, done = space.zeros(), space.zeros(), 0
        for held in demos.folds(streams, CROSS_FOLDS):
            training = counts - held.counts()
            if decay is None:
                clone = known_policy(space, training)
            else:
                clone = borrowing_policy(space, training, decay)
            source = held.frequencies()
            source.addcmul_(clone, over_actions(source), value=-1)
            deviation = propagate(clone, source=source).sub_(mean)
            done += len(held)  # Welford's update, with each fold weighted by its size.
            mean.add_(deviation, alpha=len(held) / done)
            spread.addcmul_(deviation, deviation, value=len(held) * (1 - len(held) / done))
        error = spread.div_(done * max(min(CROSS_FOLDS, done) - 1, 1)).sqrt_()
        # A step that the demonstrations were cut off before could be anything.
        return mean, error.add_(1 / demos.observed.sum(1).to(space.dtype)[..., None, None])
