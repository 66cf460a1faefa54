"""Decision trees: grown by scikit-learn, and kept and applied as plain arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from tail_torch.columns.bases import MOST_CATEGORIES
from tail_torch.columns.decisions import Decisions

MOST_LEAVES = 20_000
FOREST_TREES, FOLD_TREES = 32, 10
FOREST_DECISIONS, FOREST_ENTRIES = 50_000, 1_000_000
"""What one tree of a forest learns from, at most: decisions, and decisions × actions."""
WALKS_AT_ONCE = 8192
LARGEST = 1e30
"""Of any number. scikit-learn works in single precision."""


@dataclass(frozen=True)
class Questions:
    """What a tree may ask about: a column's number, or whether it is a certain category."""

    columns: np.ndarray
    """[Q]"""
    codes: np.ndarray
    """[Q] the category, or NaN for the number."""
    centres: np.ndarray
    units: np.ndarray
    """[Q] a number is asked about as (x − centre) / unit, which suits single precision."""

    @classmethod
    def of(cls, decisions: Decisions) -> "Questions":
        asked: list[tuple[int, float, float, float]] = []
        for column, values in enumerate(decisions.values.T):
            codes = np.empty(0)
            if decisions.categorical[column]:
                found, counts = np.unique(values[~np.isnan(values)], return_counts=True)
                codes = found[np.argsort(-counts, kind="stable")]
            asked += [(column, code, 0, 1) for code in codes[:MOST_CATEGORIES]]
            if not 0 < len(codes) <= MOST_CATEGORIES:  # Rare categories are told apart by code.
                asked.append((column, np.nan, *_centre_and_unit(values)))
        return cls(*map(np.array, zip(*asked, strict=True)))

    def answers(self, values: np.ndarray) -> np.ndarray:
        """[N, D] → [N, Q]"""
        answers = np.empty((len(self.columns), len(values)), np.float32)
        for at, (column, code) in enumerate(zip(self.columns, self.codes, strict=True)):
            if np.isnan(code):
                scaled = (values[:, column] - self.centres[at]) / self.units[at]
                answers[at] = scaled.clip(-LARGEST, LARGEST)
            else:
                answers[at] = values[:, column] == code
        return answers.T


@dataclass(frozen=True)
class Trees:
    """One tree or several, with M nodes in all. A leaf is its own child."""

    questions: Questions
    roots: np.ndarray
    asked: np.ndarray
    """[M] each node's question."""
    thresholds: np.ndarray
    """[M] an answer above it leads to the second child."""
    missing_is_above: np.ndarray
    """[M]"""
    children: np.ndarray
    """[M, 2]"""
    shares: np.ndarray
    """[M, A] of the actions that were seen in the node."""

    def __post_init__(self) -> None:
        if (self.children[self.is_inner] <= np.flatnonzero(self.is_inner)[:, None]).any():
            raise ValueError("a tree leads back on itself")

    def chances(self, values: np.ndarray) -> np.ndarray:
        return self.shares.take(self.leaves(values), 0).mean(0)

    def leaves(self, values: np.ndarray) -> np.ndarray:
        """[trees, N] where each row ends."""
        answers = self.questions.answers(values).T.astype(float)
        # With a copy for each way that a missing answer can go, a step is one comparison.
        both = np.concatenate(
            [np.nan_to_num(answers, nan=end).ravel() for end in (-np.inf, np.inf)]
        )
        starts = (self.asked + len(answers) * self.missing_is_above) * len(values)
        children, leaves = self.children.ravel(), []
        together = max(WALKS_AT_ONCE // max(len(values), 1), 1)
        for roots in np.split(self.roots, range(together, len(self.roots), together)):
            nodes = roots.repeat(len(values))
            walks, rows = np.arange(len(nodes)), np.tile(np.arange(len(values)), len(roots))
            leaves.append(np.empty_like(nodes))
            while len(walks):
                for _ in range(4):
                    above = both.take(starts.take(nodes) + rows) > self.thresholds.take(nodes)
                    nodes = children.take(2 * nodes + above)
                leaves[-1][walks] = nodes
                going = np.flatnonzero(self.is_inner.take(nodes))
                walks, rows, nodes = walks.take(going), rows.take(going), nodes.take(going)
        return np.concatenate(leaves).reshape(len(self.roots), len(values))

    @cached_property
    def is_inner(self) -> np.ndarray:
        return (self.children != np.arange(len(self.children))[:, None]).any(1)


def grow_tree(
    decisions: Decisions,
    stream: np.random.Generator,
    price: float = 0,
    leaves: int | None = None,
    doubt: float = 0,
) -> Trees:
    """One tree, whose every question gains more than `price` nats of likelihood.

    `doubt` is a count that each action has in each leaf beforehand.
    """
    from sklearn.tree import DecisionTreeClassifier

    grower = DecisionTreeClassifier(
        criterion="entropy",
        max_leaf_nodes=leaves or MOST_LEAVES,
        min_impurity_decrease=price / np.log(2) / len(decisions),
    )
    return _grow(grower, [decisions], Questions.of(decisions), stream, doubt)


def fit_forests(decisions: Decisions, slip: float, stream: np.random.Generator) -> list[Trees]:
    """Extremely randomised trees for each of the decisions' fits. Leaves outvote slips."""
    from sklearn.tree import ExtraTreeClassifier

    leaf = 1 + round(min(slip, 0.2) * 4 * np.log(len(decisions)))
    grower = ExtraTreeClassifier(max_features=None, min_samples_leaf=leaf)
    most = min(FOREST_DECISIONS, FOREST_ENTRIES // decisions.choices)
    forests, fits = [], decisions.left_out()
    for fold in fits:
        training = decisions[decisions.folds != fold]
        count = FOREST_TREES if fold == fits[-1] else FOLD_TREES
        samples = [training.sample(most, stream) for _ in range(count)]
        forests.append(_grow(grower, samples, Questions.of(samples[0]), stream))
    return forests


def _centre_and_unit(values: np.ndarray) -> tuple[float, float]:
    """A middle value and a power of two, with which whole numbers stay exact."""
    present = values[~np.isnan(values)]
    if not present.size:
        return 0, 1
    low, centre, high = np.quantile(present, [0.25, 0.5, 0.75], method="lower")
    return centre, 2.0 ** np.frexp((high - low) or np.ptp(present))[1]


def _grow(
    grower: Any,
    samples: Sequence[Decisions],
    questions: Questions,
    stream: np.random.Generator,
    doubt: float = 0,
) -> Trees:
    """A tree for each sample."""
    roots, parts = [0], []
    for sample in samples:
        grower.random_state = int(stream.integers(2**31))
        tree = grower.fit(questions.answers(sample.values), sample.actions, sample.weights).tree_
        children = np.stack([tree.children_left, tree.children_right], 1)
        children = np.where(children < 0, np.arange(len(children))[:, None], children)
        counts = np.full((len(children), sample.choices), doubt, np.float32)
        counts[:, grower.classes_] += tree.value[:, 0] * tree.weighted_n_node_samples[:, None]
        # scikit-learn parts the missing from all others by a threshold of infinity.
        asking = tree.feature.clip(0), tree.threshold.clip(max=LARGEST * 2)
        shares = counts / counts.sum(1, keepdims=True)
        parts.append((*asking, tree.missing_go_to_left == 0, children + roots[-1], shares))
        roots.append(roots[-1] + len(children))
    return Trees(questions, np.array(roots[:-1]), *map(np.concatenate, zip(*parts, strict=True)))
