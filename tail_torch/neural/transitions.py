"""Steps (s, a, s′) in the form that the neural learners use, whoever took them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np


class Transitions(NamedTuple):
    """N steps, episode after episode, each in the order of time. Steps may be left out."""

    observations: np.ndarray
    """[N, D]"""
    actions: np.ndarray
    """[N, K], encoded as in `actions.py`."""
    successors: np.ndarray
    """[N, D] the next observations; meaningless after an ending."""
    ended: np.ndarray
    """[N] whether the step terminated its episode. A cut-off episode has not ended."""
    episodes: np.ndarray
    """[N] a number that the steps of one episode share."""
    times: np.ndarray
    """[N] the step's place in its episode, from 0."""
    weights: np.ndarray
    """[N] each step's mass in an occupancy."""

    @property
    def size(self) -> int:
        return len(self.weights)

    @property
    def episode_count(self) -> int:
        return len(np.unique(self.episodes))

    @property
    def spans(self) -> np.ndarray:
        """[N] the steps since the one kept before in the same episode: 1 if none is left out."""
        first = np.diff(self.episodes, prepend=np.nan) != 0
        return np.where(first, self.times + 1, np.diff(self.times, prepend=0))

    def select(self, rows: np.ndarray | slice) -> "Transitions":
        return Transitions(*(column[rows] for column in self))


def join(parts: Sequence[Transitions]) -> Transitions:
    return Transitions(*(np.concatenate(columns) for columns in zip(*parts, strict=True)))
