"""Four kinds of classifier, each trusted as far as it predicts held-out decisions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from tail_torch.columns.additive import fit_additive
from tail_torch.columns.decisions import Decisions
from tail_torch.columns.networks import fit_networks
from tail_torch.columns.trees import fit_forests, grow_tree

PILOT_DECISIONS = 20_000
PRICE_OF_A_QUESTION = 4.0
"""In nats: about what the best of many splits gains from noise alone."""
LEAST_SLIP = 0.02
"""A lower estimate is taken for the tree's own mistakes."""
FLOOR = 0.01
"""Every part is taken to be at random this often, so that no one decision can sink it."""
PRIOR_DECISIONS = 3.0
"""Each part counts as having explained this many held-out decisions beforehand."""
LEAST_WEIGHT = 0.02
ROWS_AT_ONCE = 8192
"""So many fit the processor's cache."""


class Classifier(Protocol):
    def chances(self, values: np.ndarray) -> np.ndarray:
        """States [N, D] → the probability that the expert means each action, [N, A]."""


@dataclass(frozen=True)
class Part:
    final: Classifier
    held_out: np.ndarray
    """[n, A] its chances for `Decisions.held_out`, each from the fit that did not see it."""

    @classmethod
    def of(cls, fits: Sequence[Classifier], decisions: Decisions) -> "Part":
        held = decisions.held_out
        chances = np.empty((len(held), held.choices))
        for fold in np.unique(held.folds):
            chances[held.folds == fold] = fits[fold].chances(held.values[held.folds == fold])
        return cls(fits[-1], chances)


def pilot(decisions: Decisions, stream: np.random.Generator) -> Part:
    """A cautious tree, which is quick, for the choices that come before the other fits."""
    trainings = decisions.trainings(PILOT_DECISIONS, stream)
    trees = [grow_tree(each, stream, PRICE_OF_A_QUESTION, doubt=0.5) for each in trainings]
    return Part.of(trees, decisions)


def slip_rate(chances: np.ndarray, actions: np.ndarray) -> float:
    """How often the expert acts at random, from held-out `chances` [n, A], in the order of time.

    A classifier errs where it is unsure, and in runs. So only the surer half of the decisions
    count, and only those between two that it gets right.
    """
    if len(actions) < 3 or chances.shape[1] < 2:
        return 0.0
    right, sure = chances.argmax(1) == actions, chances.max(1) >= np.median(chances.max(1))
    counted = right[1:-1][sure[1:-1] & right[:-2] & right[2:]]
    slip = min(float(np.sum(~counted) / (len(counted) + 10)) / (1 - 1 / chances.shape[1]), 0.5)
    return slip if slip >= LEAST_SLIP else 0.0


def fit_parts(decisions: Decisions, slip: float, stream: np.random.Generator) -> dict[str, Part]:
    price = PRICE_OF_A_QUESTION + np.log(len(decisions) / 1000).clip(0) if slip else 0
    trainings = decisions.trainings(len(decisions), stream)
    fits: dict[str, Sequence[Classifier]] = {
        "tree": [grow_tree(each, stream, price) for each in trainings],
        "forest": fit_forests(decisions, slip, stream),
        "additive": fit_additive(decisions, slip, stream),
        "networks": fit_networks(decisions, slip, stream),
    }
    return {name: Part.of(each, decisions) for name, each in fits.items() if each}


def likelihoods(chances: np.ndarray, actions: np.ndarray, slip: float) -> np.ndarray:
    """[..., n, A] → [..., n]"""
    slip = max(slip, FLOOR)
    return (1 - slip) * chances[..., np.arange(len(actions)), actions] + slip / chances.shape[-1]


def weigh(held_out: Mapping[str, np.ndarray], actions: np.ndarray, slip: float) -> dict[str, float]:
    """The most probable mixture of the parts, by expectation–maximisation, without the least."""
    chances = likelihoods(np.stack(list(held_out.values())), actions, slip)
    weights = np.full(len(chances), 1 / len(chances))
    for _ in range(200):
        weights = weights * (chances @ (1 / (weights @ chances))) + PRIOR_DECISIONS
        weights /= weights.sum()
    weights[weights < LEAST_WEIGHT] = 0
    return {name: own for name, own in zip(held_out, (weights / weights.sum()).tolist()) if own}  # noqa: B905


def chances_of(classifier: Classifier, values: np.ndarray) -> np.ndarray:
    """`classifier.chances` for any number of rows."""
    starts = range(0, len(values), ROWS_AT_ONCE)
    return np.concatenate([classifier.chances(values[at : at + ROWS_AT_ONCE]) for at in starts])
