"""Behavioural cloning."""

from dataclasses import dataclass
from typing import ClassVar, Literal

from tail_torch.errors import require_choice
from tail_torch.monitor import Monitor
from tail_torch.randomness import Streams
from tail_torch.result import Result
from tail_torch.trajectories import Trajectories


@dataclass(frozen=True)
class BC:
    """The demonstrated actions' frequencies in each cell (h, s), and uniform where there are none."""

    share_steps: Literal["auto"] | bool = False
    transitions: ClassVar = "demos"

    def __post_init__(self) -> None:
        require_choice("share_steps", self.share_steps, ("auto", True, False))

    def fit(self, demos: Trajectories, world: None, streams: Streams, monitor: Monitor) -> Result:
        return Result(demos.space.normalise(demos.counts()))
