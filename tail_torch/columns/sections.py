"""The report's pictures, column by column: where the log is thin, and the recovered reward."""

from collections.abc import Mapping, Sequence
from itertools import groupby

import numpy as np

from tail_torch.columns.charts import COLOURS, Markup, curves, histogram, legend, percent, tag
from tail_torch.columns.explanation import written
from tail_torch.io.episodes import Column

MOST_BARS = 20
FEW_DECISIONS, SMALL_SHARE = 10, 0.002
"""A bar is thin below this count, or this share of a long log, up to `MOST_THIN`."""
MOST_THIN = 30


def thin_places(
    columns: Mapping[int, Column], values: np.ndarray, states: np.ndarray | None
) -> list[Markup]:
    """`values` [N, D] were logged. A task's `states` [S, D] also show what never was."""
    least = int(np.clip(SMALL_SHARE * len(values), FEW_DECISIONS, MOST_THIN))
    figures, remarks = [], []
    for place, column in columns.items():
        logged = values[~np.isnan(values[:, place]), place]
        said = [f"empty in {percent(1 - len(logged) / len(values))}"] * (len(logged) < len(values))
        if logged.size:
            possible = logged if states is None else states[:, place]
            starts, ends, counts = _bars(column, logged, possible)
            labels = [written(value, column) for value in starts]
            figures.append(histogram(column.name, labels, counts, counts < least))
            if thin := _stretches(column, starts, ends, counts < least):
                more = f" and {len(thin) - 6} more" * (len(thin) > 6)
                said.insert(0, f"thin at {', '.join(thin[:6])}{more}")
        if said:
            remarks.append(tag("li", tag("b", column.name), f" is {'; '.join(said)}."))
    introduction = (
        f"The bars count logged decisions. Where there are fewer than {least}, marked in orange, "
        "and beyond the ends, the advice is mostly a guess."
    )
    heading = tag("h2", "Where the log is thin")
    return [heading, tag("p", introduction), *figures, tag("ul", *remarks)]


def recovered_reward(
    columns: Mapping[int, Column],
    actions: Sequence[str],
    states: np.ndarray | None,
    reward: np.ndarray | None,
) -> list[Markup]:
    if states is None or reward is None:
        return []
    reward = reward[: len(states), : len(COLOURS)] - reward[: len(states)].mean()
    lines = []
    for place, column in columns.items():
        starts, _, counts = _bars(column, states[:, place], states[:, place])
        bars = starts.searchsorted(states[:, place], side="right") - 1
        sums = np.array([np.bincount(bars, own, len(starts)) for own in reward.T])
        places, heights = starts[counts > 0], sums[:, counts > 0] / counts[counts > 0]
        lines.append((column.name, places, [written(x, column) for x in places], heights))
    every = np.hstack([heights for *_, heights in lines])
    figures = [curves(*line, every.min(), every.max()) for line in lines]
    introduction = (
        "The reward for each step that best explains the expert's decisions, averaged over the "
        "other columns. Higher is better, and only differences count. Other rewards can explain "
        "the same decisions, so read it as one account of the expert's aims."
    )
    heading = tag("h2", "What the expert seems to aim for")
    return [heading, tag("p", introduction), legend(actions), *figures]


def _bars(
    column: Column, logged: np.ndarray, possible: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Where each bar starts and ends, and how many `logged` values it holds."""
    distinct = np.unique(possible)
    if column.categories is not None or len(distinct) <= MOST_BARS:
        counts = np.bincount(distinct.searchsorted(logged), minlength=len(distinct))
        kept = np.sort(np.argsort(-counts, kind="stable")[: 10 * MOST_BARS])
        return distinct[kept], distinct[kept], counts[kept]
    rough = np.ptp(distinct) / MOST_BARS
    width = min(w for w in 10 ** np.floor(np.log10(rough)) * np.array([1, 2, 5, 10]) if w >= rough)
    starts = width * np.arange(np.floor(distinct[0] / width), np.floor(distinct[-1] / width) + 1)
    starts[0] = min(starts[0], distinct[0])
    counts = np.bincount(starts.searchsorted(logged, side="right") - 1, minlength=len(starts))
    return starts, starts + width, counts


def _stretches(column: Column, starts: np.ndarray, ends: np.ndarray, thin: np.ndarray) -> list[str]:
    """Thin bars in words. Neighbours in an ordered column are joined."""
    if column.categories is not None:
        return [written(code, column) for code in starts[thin]]
    runs = [list(run) for is_thin, run in groupby(range(len(thin)), thin.__getitem__) if is_thin]
    pairs = ((written(starts[run[0]], column), written(ends[run[-1]], column)) for run in runs)
    return [first if first == last else f"{first} to {last}" for first, last in pairs]
