"""The `demos` and `evaluation` settings of a run."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tail_torch.errors import require, require_choice, require_count, require_number

MAX_DEMONSTRATIONS = 10_000_000


@dataclass(frozen=True)
class DemoSettings:
    count: int = 10
    """How many episodes to draw from the environment's expert, unless `path` is given."""
    path: str | None = None
    noise: float = 0.0
    """The expert's chance of a uniformly random action."""
    length: int | None = None
    """Neural learners keep only this many transitions from the start of each episode."""
    stride: int = 1
    """Neural learners keep every nth transition, counted back from the last."""
    save: bool = False
    """Write the demonstrations into the run's folder."""
    columns: Mapping[str, Any] | None = None
    encoding: str | None = None
    sheet: str | None = None
    expert: str | None = None
    """Who demonstrates for a neural learner: `module:function`, a run, or a checkpoint."""
    sample: bool = False
    """Take only `count` of the episodes in `path`, chosen by the seed."""

    def __post_init__(self) -> None:
        require_count("demos.count", self.count, most=MAX_DEMONSTRATIONS)
        is_path = isinstance(self.path, Path | str | None)
        require(is_path, f"demos.path must be a path, not {self.path!r}")
        require(
            isinstance(self.expert, str | None), f"demos.expert must be a name, not {self.expert!r}"
        )
        require(not (self.expert and self.path), "demos.expert and demos.path exclude each other")
        require_choice("demos.sample", self.sample, (True, False))
        require_choice("demos.save", self.save, (True, False))
        require_number("demos.noise", self.noise, 0, 1)
        require_count("demos.stride", self.stride)
        if self.length is not None:
            require_count("demos.length", self.length)

    @property
    def layout(self) -> dict[str, Any]:
        """How to read `path`, as the readers' arguments."""
        return {"columns": self.columns, "encoding": self.encoding, "sheet": self.sheet}


@dataclass(frozen=True)
class EvaluationSettings:
    """How a neural learner's policy is scored. None of it affects learning."""

    episodes: int = 20
    """For each value in the result. A point of the curve takes a tenth as many."""
    points: int = 10
    """Of the learning curve."""

    def __post_init__(self) -> None:
        require_count("evaluation.episodes", self.episodes, most=100_000)
        require_count("evaluation.points", self.points, least=0, most=100_000)
