"""A policy in a few rules, and the columns that it depends on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta

import numpy as np

from tail_torch.columns.decisions import Decisions
from tail_torch.columns.trees import LARGEST, Trees, grow_tree
from tail_torch.io.episodes import Column

MOST_RULES = 10
FAITHFUL = 0.97
"""Rules that match this share of each action's advice need no more beside them."""

Answer = tuple[int, bool]
"""A node of a tree, and whether the answer there is above its threshold."""


@dataclass(frozen=True)
class Rule:
    conditions: list[str]
    action: int
    cases: float
    """The share of the logged cases that it covers."""
    agreement: float
    """The share of those in which the policy gives its action."""


def rules(advised: Decisions, columns: Sequence[Column], stream: np.random.Generator) -> list[Rule]:
    """The leaves of the smallest tree that mimics the actions of `advised`, or nearly."""
    # Left at its own weight, a rare action would get no rule.
    totals = np.bincount(advised.actions, advised.weights)
    weights = advised.weights / totals[advised.actions] ** 0.5
    for count in range(2, MOST_RULES + 1):
        tree = grow_tree(replace(advised, weights=weights), stream, leaves=count)
        (leaves,) = tree.leaves(advised.values)
        votes = np.zeros(tree.shares.shape)
        np.add.at(votes, (leaves, advised.actions), advised.weights)
        matched = np.bincount(votes.argmax(1), votes.max(1), advised.choices)[: len(totals)]
        if (matched >= FAITHFUL * totals).all():
            break
    return [
        Rule(
            _conditions(tree, path, columns, advised.values),
            int(own.argmax()),
            own.sum() / totals.sum(),
            own.max() / own.sum(),
        )
        for path, own in _branches(tree, votes, 0, [])
    ]


def importances(
    values: np.ndarray,
    weights: np.ndarray,
    advise: Callable[[np.ndarray], np.ndarray],
    stream: np.random.Generator,
) -> np.ndarray:
    """[D] how often the advice changes when a column takes its value from another logged case."""
    usual, shares = advise(values), []
    for column in range(values.shape[1]):
        changed = values.copy()
        changed[:, column] = stream.choice(
            values[:, column], len(values), p=weights / weights.sum()
        )
        shares.append(np.average(advise(changed) != usual, weights=weights))
    return np.array(shares)


def written(value: float, column: Column) -> str:
    """One of a column's numbers, as its user would write it."""
    if column.categories is not None:
        return column.categories[int(value)]
    if column.dates:
        return str(date(1970, 1, 1) + timedelta(days=float(value)))
    return np.format_float_positional(value + 0.0, 12, fractional=False, trim="-")


def _branches(
    tree: Trees, votes: np.ndarray, node: int, path: list[Answer]
) -> list[tuple[list[Answer], np.ndarray]]:
    """The path and the votes of each leaf below `node`. Those that all agree count as one."""
    if not tree.is_inner[node]:
        return [(path, votes[node])]
    below = [
        branch
        for above, child in enumerate(tree.children[node])
        for branch in _branches(tree, votes, child, [*path, (node, bool(above))])
    ]
    if len({own.argmax() for _, own in below}) > 1:
        return below
    return [(path, np.sum([own for _, own in below], 0))]


def _conditions(
    tree: Trees, path: list[Answer], columns: Sequence[Column], values: np.ndarray
) -> list[str]:
    """What the answers on a path say, in one phrase for each column."""
    phrases = []
    for place in dict.fromkeys(tree.questions.columns[tree.asked[node]] for node, _ in path):
        logged = np.unique(values[:, place])
        answers = tree.questions.answers(logged[:, None].repeat(len(columns), 1))
        kept = np.ones(len(logged), bool)
        for node, above in path:
            if tree.questions.columns[tree.asked[node]] == place:
                own = answers[:, tree.asked[node]].astype(float)
                own[np.isnan(own)] = 4 * LARGEST * (1 if tree.missing_is_above[node] else -1)
                kept &= (own > tree.thresholds[node]) == above
        phrases.append(f"{columns[place].name} is {_phrase(logged, kept, columns[place])}")
    return phrases


def _phrase(logged: np.ndarray, kept: np.ndarray, column: Column) -> str:
    """Describes the `kept` ones of a column's `logged` values, which ascend to NaN."""
    if column.categories is not None:
        few = min(kept, ~kept, key=np.sum)
        names = ["missing" if np.isnan(code) else written(code, column) for code in logged[few]]
        listed = " or ".join(names[:6]) + (f" or {len(names) - 6} others" if names[6:] else "")
        return listed if few is kept else f"not {listed}"
    present = ~np.isnan(logged)
    numbers, places = logged[present], np.flatnonzero(kept[present])
    if not places.size:
        return "missing"
    first, last = places[[0, -1]]
    if first == last:
        parts = [written(numbers[first], column)]
    else:
        parts = []
        if first > 0:
            parts.append(f"above {written(_roundest(*numbers[first - 1 : first + 1]), column)}")
        if last + 1 < len(numbers):
            parts.append(f"at most {written(_roundest(*numbers[last : last + 2]), column)}")
    return (" and ".join(parts) or "given") + (" (or missing)" if kept[~present].any() else "")


def _roundest(low: float, high: float) -> float:
    """The number with the fewest digits from `low` up to, and without, `high`."""
    for digits in range(-12, 15):
        for rounded in round(float(low), digits), round(float(low + high) / 2, digits):
            if low <= rounded < high:
                return rounded
    return low
