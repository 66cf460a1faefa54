"""Episodes as a file holds them: of any length, and not yet tied to a task."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

ENDED, CUT_OFF, UNSTATED = 1, 0, -1


@dataclass(frozen=True)
class Episodes:
    """m episodes with N steps in all, one after another, each in the order of its steps."""

    source: str
    """Where they came from, for messages."""
    ids: Sequence[object] | np.ndarray
    """[m] each episode's name in the source."""
    lengths: np.ndarray
    """[m] the number of actions in each."""
    states: np.ndarray
    """[N] numbers, or [N, D] vectors: where each action was taken."""
    actions: np.ndarray
    """[N] numbers, or [N, K] vectors."""
    final_states: np.ndarray
    """[m] or [m, D]: where the last action led. Meaningless unless `has_final`."""
    has_final: np.ndarray
    """[m] booleans."""
    endings: np.ndarray
    """[m] of ENDED (the episode terminated), CUT_OFF or UNSTATED."""
    state_names: Sequence[str] | None = None
    """If the source names its states: `states` and `final_states` then index this list."""
    action_names: Sequence[str] | None = None
