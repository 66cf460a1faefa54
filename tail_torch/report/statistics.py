"""Statistics over seeds, as plain functions."""

from collections.abc import Sequence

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


def log_log_slope(x: ArrayLike, y: ArrayLike) -> np.ndarray:
    """The least-squares slope of log y against log x, along the last axis of `y`.

    Points with y ≤ 0 have no logarithm and are left out. NaN if fewer than two remain.
    """
    log_y = np.ma.log(np.asarray(y, dtype=float))
    log_x = np.ma.array(np.broadcast_to(np.log(x), log_y.shape), mask=np.ma.getmaskarray(log_y))
    centred = log_x - log_x.mean(-1, keepdims=True)
    return np.ma.filled(np.ma.divide((centred * log_y).sum(-1), (centred**2).sum(-1)), np.nan)


def slope_interval(x: ArrayLike, samples: Sequence[Sequence[float]]) -> tuple[float, float, float]:
    """The log-log slope of the samples' means, and the ends of its 95% bootstrap interval.

    A seed fixes the task at every point, so samples of one size are resampled alike.
    """
    means = np.stack([resampled_means(sample, np.random.default_rng(0)) for sample in samples], -1)
    slopes = log_log_slope(x, means)
    low, high = np.nanquantile(slopes, [0.025, 0.975])
    return float(log_log_slope(x, [np.mean(sample) for sample in samples])), float(low), float(high)
