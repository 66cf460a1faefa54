"""Functions of one column, tabulated at a few of its values."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from tail_torch.columns.decisions import Decisions

MOST_KNOTS = 20
MOST_ROWS = 100_000
"""That knots and categories are chosen from."""
MOST_CATEGORIES = 32
MISSING = -2.0
"""The code of a missing category. That of an unknown one is −1."""
FAR_OUT = 5
"""Values this many times the central 90%'s width outside it are taken for slips of the pen."""
RAMP_SCALE = 0.3
SMOOTHNESS = 0.3
"""The Matérn kernel's length, as a part of the column's range."""


@dataclass(frozen=True)
class Basis:
    """K functions of a column: straight between its knots or, for categories, looked up."""

    knots: np.ndarray
    """[k] ascending."""
    table: np.ndarray
    """[k + 1, K] their values at the knots, and last for a missing or unlisted value."""
    categorical: bool

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """[N] → [N, K]"""
        count = len(self.knots)
        if self.categorical:
            codes = np.nan_to_num(values, nan=MISSING)
            places = self.knots.searchsorted(codes).clip(max=count - 1)
            return self.table.take(np.where(self.knots[places] == codes, places, count), 0)
        places = np.nan_to_num(np.interp(values, self.knots, np.arange(count)), nan=count)
        below = places.astype(np.intp)
        rows = np.diff(self.table, axis=0, append=self.table[-1:]).take(below, 0)
        rows *= (places - below).astype(rows.dtype)[:, None]
        rows += self.table.take(below, 0)
        return rows


def bases_of(
    decisions: Decisions, ordered: Callable[[np.ndarray], Basis], stream: np.random.Generator
) -> list[Basis]:
    """For each column: `ordered` of its values, unless they are categories."""
    columns = zip(decisions.sample(MOST_ROWS, stream).values.T, decisions.categorical, strict=True)
    return [category_basis(own) if categorical else ordered(own) for own, categorical in columns]


def expand(bases: Sequence[Basis], values: np.ndarray) -> np.ndarray:
    """[N, D] → [N, ΣK]"""
    return np.hstack([basis(column) for basis, column in zip(bases, values.T, strict=True)])


def category_basis(values: np.ndarray) -> Basis:
    """1 for the category and 0 for the others, less the mean; commonest first."""
    codes, counts = np.unique(np.nan_to_num(values, nan=MISSING), return_counts=True)
    common = np.argsort(-counts, kind="stable")[:MOST_CATEGORIES]
    listed = np.sort(common)
    table = (listed[:, None] == common) - counts[common] / len(values)
    return Basis(codes[listed], np.pad(table, [(0, 1), (0, 0)]).astype(np.float32), True)


def ramp_basis(values: np.ndarray) -> Basis:
    """The standardised value, and a ramp from each knot to the next.

    With the ramps a network can bend sharply in one column, as a tree does.
    """
    knots = _knots(values)
    ramps = np.tri(len(knots), len(knots) - 1, -1)
    return _ordered_basis(values, knots, RAMP_SCALE * ramps)


def smooth_basis(values: np.ndarray, bends: int) -> Basis:
    """The standardised value, and the leading `bends` directions of a Gaussian process around it.

    Each is scaled by its standard deviation, so that equal priors on the weights prefer smoothness.
    """
    knots = _knots(values)
    if len(knots) < 3:
        return _ordered_basis(values, knots, np.empty((len(knots), 0)))
    # Half-way between value and rank, so that a skewed column can bend where its data are.
    places = ((knots - knots[0]) / np.ptp(knots) + np.linspace(0, 1, len(knots))) / 2
    distances = abs(places[:, None] - places) / SMOOTHNESS
    line = np.linalg.qr(np.vander((knots - knots[0]) / np.ptp(knots), 2))[0]
    off_line = np.eye(len(knots)) - line @ line.T
    kernel = off_line @ ((1 + distances) * np.exp(-distances)) @ off_line
    variances, directions = np.linalg.eigh(kernel)
    shapes = (directions * variances.clip(0) ** 0.5)[:, :1:-1][:, :bends]
    return _ordered_basis(values, knots, 3 * shapes)


def _knots(values: np.ndarray) -> np.ndarray:
    """All of a column's values or, of many, some evenly spaced by rank and some by value."""
    present = values[np.isfinite(values)]
    if not present.size:
        return np.zeros(1)
    low, high = np.quantile(present, [0.05, 0.95])
    if high > low:
        present = present[abs(present - present.clip(low, high)) <= FAR_OUT * (high - low)]
    distinct = np.unique(present)
    if len(distinct) <= MOST_KNOTS:
        return distinct
    shares = np.linspace(0, 1, MOST_KNOTS // 2)
    by_value = distinct[0] + np.ptp(distinct) * (shares[:-1] + shares[1] / 2)
    wanted = np.concatenate([np.quantile(present, shares), by_value])
    return np.unique(distinct[distinct.searchsorted(wanted).clip(max=len(distinct) - 1)])


def _ordered_basis(values: np.ndarray, knots: np.ndarray, others: np.ndarray) -> Basis:
    """The standardised value, which runs on for one range at each end; `others` [k, K], which do
    not; and whether the value is missing, if any was."""
    span = np.ptp(knots) or max(abs(knots[0]), 1)
    wider = np.concatenate([knots[:1] - span, knots, knots[-1:] + span])
    missing = np.isnan(values)
    present = knots if missing.all() else values[~missing].clip(knots[0], knots[-1])
    line = (wider - present.mean()) / present.std() if len(knots) > 1 else 0 * wider
    others = np.pad(others - others.mean(0), [(1, 1), (0, 0)], "edge" if others.size else "empty")
    table = np.pad(np.column_stack([line, others]), [(0, 1), (0, 0)])
    if missing.any():
        table = np.column_stack([table, np.arange(len(table)) == len(wider)])
    return Basis(wider, table.astype(np.float32), False)
