"""Behavioural cloning."""

from dataclasses import dataclass
from typing import ClassVar, Literal

from tail_torch.monitor import Monitor
from tail_torch.randomness import Streams
from tail_torch.result import Result
from tail_torch.tabular.cloning import borrowing_policy, choose_decay, require_share_steps
from tail_torch.trajectories import Trajectories


@dataclass(frozen=True)
class BC:
    """The demonstrated actions' frequencies in each cell (h, s), and uniform where there are none.

    With `share_steps`, such a cell first borrows from the same state at other steps.
    """

    share_steps: Literal["auto"] | bool = False
    transitions: ClassVar = "demos"

    def __post_init__(self) -> None:
        require_share_steps(self.share_steps)

    def learn(
        self, demos: Trajectories, access: None, streams: Streams, monitor: Monitor
    ) -> Result:
        weights = demos.counts()
        if self.share_steps:
            weights = borrowing_policy(demos.space, weights, choose_decay(demos, weights, streams))
        return Result(demos.space.normalise(weights))
