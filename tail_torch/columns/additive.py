"""A smooth classifier: each action's score is a sum of curves, in one column or in two."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations

import numpy as np
import torch

from tail_torch.columns.bases import Basis, bases_of, smooth_basis
from tail_torch.columns.decisions import Decisions
from tail_torch.columns.evidence import Logit, Prior, contrasts

BENDS = 4
PAIR_SCALE = 0.09
MOST_PAIRED = 8
"""Of more columns than this, no pairs are formed."""
MOST_WEIGHTS = 600
MOST_DECISIONS = 3000
MOST_WORK = 6e8
"""Decisions × actions × weights², which a step of Newton's method costs."""
ROUNDS = 7


@dataclass(frozen=True)
class Additive:
    bases: Sequence[Basis]
    weights: np.ndarray
    """[terms, A]"""

    def chances(self, values: np.ndarray) -> np.ndarray:
        terms = torch.from_numpy(np.vstack(_terms(self.bases, values)))
        return (torch.from_numpy(self.weights).T @ terms).softmax(0).T.numpy()


def fit_additive(decisions: Decisions, slip: float, stream: np.random.Generator) -> list[Additive]:
    """One for each of the decisions' fits; none, if there would be too many weights."""
    bases = bases_of(decisions, partial(smooth_basis, bends=BENDS), stream)
    sizes = [len(group) * (decisions.choices - 1) for group in _terms(bases, decisions.values[:1])]
    if not 0 < sum(sizes) <= MOST_WEIGHTS:
        return []
    ways, fits = contrasts(decisions.choices), decisions.left_out()
    if fits[-1] == 0:
        decisions = decisions[decisions.folds != 0]
    affordable = int(MOST_WORK / decisions.choices / sum(sizes) ** 2)
    sample = decisions.sample(min(affordable, MOST_DECISIONS), stream)
    terms = torch.from_numpy(np.vstack(_terms(bases, sample.values)).T).contiguous()
    by_action = (terms[:, None, :, None] * ways[:, None]).flatten(2)
    actions, counts = torch.from_numpy(sample.actions), torch.from_numpy(sample.weights)
    model = Logit(by_action, ways.new_zeros(by_action.shape[:2]), actions, counts, slip)

    prior = Prior.of(sizes, ways.device)
    weights, curvature = model.most_probable(prior, ways.new_zeros(sum(sizes)))
    for _ in range(ROUNDS):
        prior = prior.updated(weights, curvature)
        weights, curvature = model.most_probable(prior, weights, steps=3)
    trainings = (model[torch.from_numpy(sample.folds != fold)] for fold in fits)
    found = (training.most_probable(prior, weights)[0] for training in trainings)
    return [
        Additive(bases, (own.view(-1, ways.shape[1]) @ ways.T).float().numpy()) for own in found
    ]


def _terms(bases: Sequence[Basis], values: np.ndarray) -> list[np.ndarray]:
    """Groups of terms, each [K, N]: a constant, each column's line and bends, and the pairs."""
    groups = [np.full((1, len(values)), 2, np.float32)]
    leading = []
    for basis, column in zip(bases, values.T, strict=True):
        own = basis(column).T.copy()
        groups += [own] if basis.categorical else [own[:1], own[1:]]
        leading.append(own[: 4 if basis.categorical else 2])
    if len(bases) <= MOST_PAIRED:
        for first, second in combinations(leading, 2):
            groups.append(np.concatenate(PAIR_SCALE * first[:, None] * second))
    return [group for group in groups if len(group)]
