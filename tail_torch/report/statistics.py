"""Means, shares and slopes with their 95% intervals, which hold for few seeds or episodes too."""

import math
from collections.abc import Sequence
from functools import cache
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

LEVEL = 0.95
RESAMPLES = 2000

Interval = tuple[Any, Any, Any]
"""An estimate and the ends of its interval: numbers, or arrays if the input has further axes."""


@cache
def student_quantile(freedom: float) -> float:
    """The t that |T| stays below with probability `LEVEL`. SciPy is too slow to import for it.

    The angle θ = arctan(T / √ν) has the density cos^(ν − 1) θ, which is summed on a grid.
    """
    angles = np.linspace(0, min(math.pi / 2, 10 / math.sqrt(freedom)), 4097)
    mass = (np.cos((angles[1:] + angles[:-1]) / 2) ** (freedom - 1)).cumsum()
    return math.sqrt(freedom) * math.tan(np.interp(LEVEL * mass[-1], mass, angles[1:]))


def mean_interval(values: ArrayLike) -> Interval:
    """The mean along the last axis. One value shows no spread, so it is its own interval."""
    sample = np.asarray(values, dtype=float)
    mean = sample.mean(-1)
    below, above = _margins(sample - mean[..., None], sample.shape[-1])
    return _plain(mean, mean - below, mean + above)


def share_interval(parts: ArrayLike, wholes: ArrayLike) -> Interval:
    """Σ parts / Σ wholes along the last axis, which has an entry for each episode.

    The steps of an episode go together, so the error is that between episodes; those whose whole
    is 0 do not count. It also allows for the share of unlike episodes that so many can all miss.
    """
    part, whole = np.asarray(parts, dtype=float), np.asarray(wholes, dtype=float)
    count, share = (whole > 0).sum(-1), part.sum(-1) / whole.sum(-1)
    below, above = _margins(part - share[..., None] * whole, count) * count / whole.sum(-1)
    missed = 1 - (1 - LEVEL) ** (1 / count)
    low = share - np.hypot(below, missed * share)
    high = share + np.hypot(above, missed * (1 - share))
    return _plain(share, low.clip(0, 1), high.clip(0, 1))


def _margins(deviations: np.ndarray, count: int | np.ndarray) -> np.ndarray:
    """[2, ...] how far the interval of a mean of `count` values reaches below it and above.

    These are Student's margins, each widened by Johnson's term γ(2t² + 1) / 6√n for the skewness
    γ. A small sample often misses the long tail, so γ is taken 2/√n past its estimate.
    """
    freedom, root = np.maximum(count - 1, 1), np.sqrt(count)
    spread = np.sqrt(np.square(deviations).sum(-1) / freedom)
    cubes = ((deviations / np.where(spread > 0, spread, 1)[..., None]) ** 3).sum(-1)
    skewness = cubes * count / (freedom * np.maximum(count - 2, 1))
    t = np.vectorize(student_quantile)(freedom)
    # The term is an expansion, which overshoots at the very large t of two values.
    weight = (2 * np.minimum(t, student_quantile(2)) ** 2 + 1) / (6 * root)
    leans = np.maximum(2 / root + np.array([-skewness, skewness]), 0)
    return (t + weight * leans) * spread / root


def interquartile_mean(scores: Sequence[ArrayLike]) -> Interval:
    """The mean of the middle half of all tasks' scores (Agarwal et al., arXiv 2108.13264).

    `scores` has an array for each task: [seeds], or [seeds, points] along a curve. The interval is
    from resampling the seeds within each task. With few seeds that bootstrap is too narrow, so the
    draws are spread out to the unbiased variance, and the ends by Student's t.
    """
    tasks = [np.asarray(task, dtype=float) for task in scores]
    stream, draws = np.random.default_rng(0), []
    for task in tasks:
        drawn = task[stream.integers(len(task), size=(len(task), RESAMPLES))]
        unbiased = math.sqrt(len(task) / max(len(task) - 1, 1))
        draws.append(task.mean(0) + unbiased * (drawn - task.mean(0)))
    estimate, resampled = (_middle_mean(np.concatenate(part)) for part in (tasks, draws))
    # Only about half of the tasks have scores in the middle.
    freedoms = [len(task) - 1 for task in tasks]
    freedom = max(sum(freedoms) / 2, min(freedoms), 1)
    widening = student_quantile(freedom) / NormalDist().inv_cdf((1 + LEVEL) / 2)
    ends = np.quantile(resampled, [(1 - LEVEL) / 2, (1 + LEVEL) / 2], axis=0)
    low, high = estimate + widening * (ends - resampled.mean(0))
    return _plain(estimate, low, high)


def log_log_slope(x: ArrayLike, y: ArrayLike) -> np.ndarray:
    """The least-squares slope of log y against log x, along the last axis of `y`.

    Points with y ≤ 0 have no logarithm and are left out. NaN if fewer than two remain.
    """
    log_y = np.ma.log(np.asarray(y, dtype=float))
    log_x = np.ma.array(np.broadcast_to(np.log(x), log_y.shape), mask=np.ma.getmaskarray(log_y))
    centred = log_x - log_x.mean(-1, keepdims=True)
    return np.ma.filled(np.ma.divide((centred * log_y).sum(-1), (centred**2).sum(-1)), np.nan)


def slope_interval(x: ArrayLike, samples: Sequence[Sequence[float]]) -> Interval:
    """The log-log slope of the samples' means, with an interval from each seed's influence on it.

    A seed fixes the task at every point, so samples of one size count as the same seeds.
    """
    means = np.array([np.mean(sample) for sample in samples])
    slope = log_log_slope(x, means)
    if np.isnan(slope):
        return _plain(slope, slope, slope)
    fitted = np.flatnonzero(means > 0).tolist()
    centred = np.log(x)[fitted] - np.log(x)[fitted].mean()
    influences: dict[int, Any] = {}
    for point, weight in zip(fitted, centred / (centred**2).sum(), strict=True):
        relative = np.asarray(samples[point]) / means[point] - 1
        influences[len(relative)] = influences.get(len(relative), 0) + weight * relative
    _, below, above = np.linalg.norm([mean_interval(own) for own in influences.values()], axis=0)
    return _plain(slope, slope - below, slope + above)


def _middle_mean(scores: np.ndarray) -> np.ndarray:
    quarter = len(scores) // 4
    return np.sort(scores, axis=0)[quarter : len(scores) - quarter].mean(0)


def _plain(*parts: Any) -> Interval:
    estimate, low, high = (part if np.ndim(part) else float(part) for part in parts)
    return estimate, low, high
