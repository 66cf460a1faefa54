"""Whether a case is unlike those in a log."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from tail_torch.columns.bases import Basis, bases_of, expand, smooth_basis
from tail_torch.columns.decisions import FOLDS, Decisions
from tail_torch.columns.mixture import chunks

LANDMARKS = 256
MOST_ROWS = 10_000
ROUNDING = 0.01
BEYOND = 0.1
"""How far past its logged range a column may go, as a part of that range."""
USUAL = 0.995
"""The share of held-out cases that count as near the others."""


@dataclass(frozen=True)
class Familiar:
    """Each column's logged range, and logged cases that are spread over all the others."""

    low: np.ndarray
    high: np.ndarray
    gaps: np.ndarray
    """[D] whether the log has empty cells in the column."""
    bases: Sequence[Basis]
    landmarks: np.ndarray
    """[L, K] standardised by `bases`."""
    radius: float

    @classmethod
    def of(cls, decisions: Decisions, stream: np.random.Generator) -> "Familiar":
        low, high = np.fmin.reduce(decisions.values), np.fmax.reduce(decisions.values)
        margin = BEYOND * (high - low) * ~decisions.categorical
        bases = bases_of(decisions, lambda column: smooth_basis(column, 0), stream)
        sample = decisions.sample(MOST_ROWS, stream)
        points = expand(bases, sample.values)
        chosen, distances = _spread(points)
        # A new episode lies further from the landmarks than those that they were taken from.
        parts = sample.stretches % FOLDS
        apart = [
            _distances(points[parts == part], points[chosen[parts[chosen] != part]])
            for part in np.unique(parts)
            if (parts[chosen] != part).any()
        ]
        radius = np.quantile(np.concatenate(apart), USUAL) if apart else 0
        radius = float(max(radius, distances.max())) + ROUNDING
        gaps = np.isnan(decisions.values).any(0)
        return cls(low - margin, high + margin, gaps, bases, points[chosen], radius)

    def novel(self, values: np.ndarray) -> np.ndarray:
        """[N, D] → [N]. An unknown category's code is below all the others."""
        odd = (values < self.low) | (values > self.high) | (np.isnan(values) & ~self.gaps)
        distances = [
            _distances(expand(self.bases, rows), self.landmarks) for rows in chunks(values)
        ]
        return odd.any(1) | (np.concatenate(distances) > self.radius)


def _spread(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The places of points that are each the furthest from those before, and all the distances."""
    chosen, squares, columns = [0], np.full(len(points), np.inf, np.float32), points.T.copy()
    while True:
        np.minimum(squares, np.square(columns - columns[:, chosen[-1:]]).sum(0), out=squares)
        if len(chosen) == LANDMARKS or not squares.any():
            return np.array(chosen), squares**0.5
        chosen.append(int(squares.argmax()))


def _distances(points: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
    """[N] to the nearest landmark."""
    rows, marks = torch.from_numpy(points), torch.from_numpy(landmarks)
    nearest = marks.square().sum(1).addmm(rows, marks.T, alpha=-2).amin(1)
    return (nearest + rows.square().sum(1)).clamp_min(0).sqrt().numpy()
