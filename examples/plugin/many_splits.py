"""A new estimator: TAIL's, averaged over several random splits of the demonstrations."""

from dataclasses import dataclass

from torch import Tensor

from tail_torch.errors import require_count
from tail_torch.estimators import Propagate, TransitionAware
from tail_torch.randomness import Streams
from tail_torch.trajectories import Trajectories


@dataclass(frozen=True)
class ManySplits:
    splits: int = 8

    def __post_init__(self) -> None:
        require_count("estimator.splits", self.splits)

    def __call__(self, demos: Trajectories, propagate: Propagate, streams: Streams) -> Tensor:
        total = demos.space.zeros()
        for _ in range(self.splits):
            total += TransitionAware()(demos, propagate, streams)
        return total / self.splits
