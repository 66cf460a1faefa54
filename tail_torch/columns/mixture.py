"""Four kinds of classifier, each trusted as far as it predicts held-out decisions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from tail_torch.columns.additive import fit_additive
from tail_torch.columns.decisions import Decisions
from tail_torch.columns.networks import fit_networks
from tail_torch.columns.trees import fit_forests, grow_tree

PILOT_DECISIONS = 20_000
PRICE_OF_A_QUESTION = 4.0
"""In nats: about what the best of many splits gains from noise alone."""
FIRST_SLIP = 0.03
LEAST_SLIP = 0.02
"""A lower estimate is taken for the tree's own mistakes."""
FLOOR = 0.01
"""Every part is taken to be at random this often, so that no one decision can sink it."""
PRIOR_DECISIONS = {
    "tree": 1,
    "forest": 2,
    "additive": 2,
    "networks": 4,
    "classifiers": 2,
    "reward": 3,
    "table": 0.5,
}
"""How many held-out decisions each part counts as having explained beforehand."""
LEAST_WEIGHT = 0.02
ROWS_AT_ONCE = 4096
"""So many fit the processor's cache."""


class Classifier(Protocol):
    def chances(self, values: np.ndarray) -> np.ndarray:
        """States [N, D] → the probability that the expert means each action, [N, A]."""


@dataclass(frozen=True)
class Mixture:
    parts: Mapping[str, Classifier]
    weights: Mapping[str, float]

    def chances(self, values: np.ndarray) -> np.ndarray:
        """For any number of rows."""
        return np.concatenate(
            [
                mixed({name: part.chances(rows) for name, part in self.parts.items()}, self.weights)
                for rows in chunks(values)
            ]
        )


def fit_mixture(
    decisions: Decisions, slip: float, stream: np.random.Generator
) -> tuple[Mixture, np.ndarray]:
    """The mixture, and its chances [n, A] for `decisions.held_out`."""
    price = PRICE_OF_A_QUESTION + max(np.log(len(decisions) / 1000), 0) if slip else 0
    trainings = decisions.trainings(len(decisions), stream)
    fits: dict[str, Sequence[Classifier]] = {
        "tree": [grow_tree(each, stream, price) for each in trainings],
        "forest": fit_forests(decisions, slip, stream),
        "additive": fit_additive(decisions, slip, stream),
        "networks": fit_networks(decisions, slip, stream),
    }
    chances = {name: held_out_chances(each, decisions) for name, each in fits.items() if each}
    weights = weigh(chances, decisions.held_out.actions, slip)
    return Mixture({name: fits[name][-1] for name in weights}, weights), mixed(chances, weights)


def quick_chances(decisions: Decisions, stream: np.random.Generator) -> np.ndarray:
    """[n, A] held-out chances of the two quickest parts, for the choices that come first."""
    trainings = decisions.trainings(PILOT_DECISIONS, stream)
    trees = [grow_tree(each, stream, PRICE_OF_A_QUESTION, doubt=0.5) for each in trainings]
    parts: list[Sequence[Classifier]] = [trees, fit_additive(decisions, FIRST_SLIP, stream)]
    return np.mean([held_out_chances(fits, decisions) for fits in parts if fits], 0)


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


def held_out_chances(fits: Sequence[Classifier], decisions: Decisions) -> np.ndarray:
    """[n, A] for `decisions.held_out`, each from the fit that did not see its fold."""
    held = decisions.held_out
    chances = np.empty((len(held), held.choices))
    for fold in np.unique(held.folds):
        chances[held.folds == fold] = fits[fold].chances(held.values[held.folds == fold])
    return chances


def likelihoods(chances: np.ndarray, actions: np.ndarray, slip: float) -> np.ndarray:
    """[..., n, A] → [..., n]"""
    slip = max(slip, FLOOR)
    return (1 - slip) * chances[..., np.arange(len(actions)), actions] + slip / chances.shape[-1]


def weigh(held_out: Mapping[str, np.ndarray], actions: np.ndarray, slip: float) -> dict[str, float]:
    """The most probable mixture of the parts, by expectation–maximisation, without the least."""
    chances = likelihoods(np.stack(list(held_out.values())), actions, slip)
    weights = prior = np.array([PRIOR_DECISIONS[name] for name in held_out])
    for _ in range(200):
        weights = weights * (chances @ (1 / (weights @ chances))) + prior
    weights[weights < LEAST_WEIGHT * weights.sum()] = 0
    named = zip(held_out, weights / weights.sum(), strict=True)
    return {name: float(weight) for name, weight in named if weight}


def mixed(chances: Mapping[str, Any], weights: Mapping[str, float]) -> Any:
    return sum(weight * chances[name] for name, weight in weights.items())


def chunks(values: np.ndarray) -> list[np.ndarray]:
    return np.split(values, range(ROWS_AT_ONCE, len(values), ROWS_AT_ONCE))
