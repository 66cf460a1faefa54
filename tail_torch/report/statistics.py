"""Statistics over seeds, as plain functions."""

import numpy as np
from numpy.typing import ArrayLike

RESAMPLES = 2000


def resampled_means(values: ArrayLike, stream: np.random.Generator) -> np.ndarray:
    """[RESAMPLES] means of `values` drawn with replacement."""
    sample = np.asarray(values, dtype=float)
    return stream.choice(sample, (RESAMPLES, len(sample))).mean(axis=1)


def mean_interval(values: ArrayLike) -> tuple[float, float, float]:
    """The mean, and the ends of its 95% percentile bootstrap interval."""
    low, high = np.quantile(resampled_means(values, np.random.default_rng(0)), [0.025, 0.975])
    return float(np.mean(np.asarray(values))), float(low), float(high)
