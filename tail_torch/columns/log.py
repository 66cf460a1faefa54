"""The demonstrations of a log whose states are columns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from torch import Tensor

from tail_torch.io.episodes import Column, Episodes


@dataclass(frozen=True)
class Log:
    """The same episodes for all seeds, or a choice of them for each."""

    episodes: Episodes
    """With numbered actions, and without returns."""
    columns: Sequence[Column]
    choices: int
    """How many actions there are."""
    horizon: int
    chosen: np.ndarray | None = None
    """[B, m]"""

    def __len__(self) -> int:
        return len(self.episodes) if self.chosen is None else self.chosen.shape[1]

    def select(self, chosen: Tensor) -> "Log":
        """The episodes numbered `chosen` [B, k]."""
        places = chosen.numpy(force=True)
        if self.chosen is not None:
            places = np.take_along_axis(self.chosen, places, 1)
        return replace(self, chosen=places)

    def of_run(self, run: int) -> Episodes:
        return self.episodes if self.chosen is None else self.episodes.select(self.chosen[run])
