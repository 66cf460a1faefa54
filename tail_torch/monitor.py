"""What a learner tells the outside while it runs. Nothing flows back but a resumed state."""

from collections.abc import Iterable, Mapping
from typing import Any, Protocol

import numpy as np
from torch import Tensor


class Stateful(Protocol):
    def state_dict(self) -> Mapping[str, Any]:
        """Nested dicts and lists of tensors, arrays, numbers, text and None."""

    def load_state_dict(self, state: Any, /) -> Any: ...


class Monitor:
    """Ignores everything. The command's subclass adds progress bars, logs and checkpoints."""

    def loop(self, name: str, total: int, /, **state: Tensor | Stateful) -> Iterable[int]:
        """Count from 0 up to `total`; `name` is unique within a run.

        `state` is all that one pass of the loop hands to the next. A monitor may save it between
        passes, and may restore it in place and start the count where an earlier run stopped.
        """
        return range(total)

    def due(self, done: int, total: int) -> bool:
        """Whether a report is wanted after `done` of `total` passes. It must not alter learning."""
        return False

    def scalars(self, step: int, values: Mapping[str, Tensor | float]) -> None:
        """Numbers by name; a tensor holds one for each seed."""

    def policy(self, axis: str, step: int, policy: Any) -> None:
        """The `Result.policy` that the learner would return after `step` units of `axis`."""

    def played(self, policy: Tensor) -> None:
        """One of the policies whose uniform mixture an online learner is judged by."""

    def picture(self, name: str, table: Tensor) -> None:
        """A table [B, H, S, A] worth looking at."""

    def image(self, name: str, pixels: np.ndarray) -> None:
        """A picture [rows, columns, 3] that is drawn already."""
