"""An expert's decisions as rows, and the folds in which they are held out."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

FOLDS = 5
MOST_HELD_OUT = 20_000
"""A longer log has one fold of at most about this size: more would not change a choice."""
LONGEST_STRETCH = 2000
NOT_WORTH_A_FIT = 0.05
"""If a smaller share than this is held out, the fit without it is also the final one."""


@dataclass(frozen=True)
class Decisions:
    """N decisions of one seed."""

    values: np.ndarray
    """[N, D] the states, with NaN where a cell is missing."""
    categorical: np.ndarray
    """[D] whether a column's numbers are codes, which have no order."""
    actions: np.ndarray
    """[N] numbers below `choices`."""
    choices: int
    stretches: np.ndarray
    """[N] the episode, or the part of a long one, that is held out as a whole."""
    folds: np.ndarray
    """[N] from 0; −1 for those that are never held out."""
    weights: np.ndarray
    """[N] with a mean of 1. They differ only in a `sample`."""

    @classmethod
    def of(
        cls,
        values: np.ndarray,
        categorical: np.ndarray,
        actions: np.ndarray,
        choices: int,
        lengths: np.ndarray,
        stream: np.random.Generator,
    ) -> "Decisions":
        """From episodes of `lengths`, one after another."""
        count = len(actions)
        longest = LONGEST_STRETCH
        if np.count_nonzero(lengths) < FOLDS:
            longest = min(longest, -(-count // FOLDS))
        stretches = (steps_of(lengths) % longest == 0).cumsum() - 1
        sizes = np.bincount(stretches)
        order = stream.permutation(len(sizes))
        folds = np.empty_like(order)
        if count <= MOST_HELD_OUT:
            folds[order] = np.arange(len(order)) % FOLDS if len(order) > 1 else -1
        else:
            before = sizes[order].cumsum() - sizes[order]
            folds[order] = np.where(before < min(count / FOLDS, MOST_HELD_OUT), 0, -1)
        weights = np.ones(count)
        return cls(values, categorical, actions, choices, stretches, folds[stretches], weights)

    def __len__(self) -> int:
        return len(self.actions)

    def __getitem__(self, rows: np.ndarray) -> "Decisions":
        parts = "values", "actions", "stretches", "folds", "weights"
        return replace(self, **{part: getattr(self, part)[rows] for part in parts})

    def with_column(self, values: np.ndarray) -> "Decisions":
        """With one more ordered column, after the others."""
        categorical = np.append(self.categorical, False)
        return replace(self, values=np.column_stack([self.values, values]), categorical=categorical)

    @property
    def held_out(self) -> "Decisions":
        return self[self.folds >= 0]

    def left_out(self) -> list[int]:
        """For each fit, the fold that it does not see. The last fit is the final one."""
        folds = list(range(self.folds.max() + 1))
        if 0 < np.mean(self.folds >= 0) < NOT_WORTH_A_FIT:
            return folds
        return [*folds, FOLDS]

    def trainings(self, most: int, stream: np.random.Generator) -> Iterator["Decisions"]:
        """What each fit learns from: about `most` decisions at most."""
        return (self[self.folds != fold].sample(most, stream) for fold in self.left_out())

    def sample(self, most: int, stream: np.random.Generator) -> "Decisions":
        """About `most` of them. Rare actions keep more of theirs, which the weights make up for."""
        if len(self) <= most:
            return self
        counts = np.bincount(self.actions)
        ascending = np.sort(counts)
        quota = ((most - ascending.cumsum() + ascending) / np.arange(len(counts), 0, -1)).max()
        chances = np.minimum(quota / np.maximum(counts, 1), 1)[self.actions]
        kept = stream.random(len(self)) < chances
        weights = self.weights[kept] / chances[kept]
        return replace(self[kept], weights=weights / weights.mean())


def steps_of(lengths: np.ndarray) -> np.ndarray:
    """[N] each decision's step from 0, for episodes of `lengths`, one after another."""
    return np.arange(lengths.sum()) - (lengths.cumsum() - lengths).repeat(lengths)


def nearness_of_end(steps: np.ndarray, horizon: int) -> np.ndarray:
    """The step as a column. An expert changes its rule most in the last few steps."""
    return 1 / (np.maximum(horizon - steps, 1) + 2)
