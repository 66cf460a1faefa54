"""Small networks, trained as one batch, whose mean score classifies."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tail_torch.columns.bases import Basis, bases_of, expand, ramp_basis, smooth_basis
from tail_torch.columns.decisions import Decisions
from tail_torch.columns.evidence import log_likelihoods
from tail_torch.optim.lean import Adam

HIDDEN = 32, 32
FINAL_MEMBERS = 3
"""The networks that see all decisions. Those of the folds vote too."""
BATCH = 192
RATE = 0.04
DECAY, SPARSITY = 0.1, 0.2
"""The prior, in nats: on each squared weight, and on the length of each input's weights."""
MOST_STEPS = 3000
MOST_RAMPED = 32
"""With more columns than this, each is one input."""
MOST_ENTRIES = 2e7
"""Decisions × inputs."""


@dataclass(frozen=True)
class Networks:
    bases: Sequence[Basis]
    weights: Sequence[Tensor]
    """[K, inputs, outputs] for each layer of K networks."""
    biases: Sequence[Tensor]
    """[K, 1, outputs]"""

    def chances(self, values: np.ndarray) -> np.ndarray:
        inputs = torch.from_numpy(expand(self.bases, values))
        scores = self.scores(inputs.expand(len(self.weights[0]), -1, -1))
        return scores.mean(0).T.softmax(0).T.numpy()

    def scores(self, inputs: Tensor) -> Tensor:
        """[K, N, inputs] → [K, N, A]"""
        for layer, (weight, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            inputs = bias.baddbmm(inputs.relu_() if layer else inputs, weight)
        return inputs

    def members(self, chosen: slice) -> "Networks":
        parts = ([each[chosen].detach() for each in part] for part in (self.weights, self.biases))
        return Networks(self.bases, *parts)


def fit_networks(decisions: Decisions, slip: float, stream: np.random.Generator) -> list[Networks]:
    """One network for each fold of the decisions, and last all of them together."""
    few = decisions.values.shape[1] <= MOST_RAMPED
    bases = bases_of(decisions, ramp_basis if few else partial(smooth_basis, bends=0), stream)
    width, (*folds, final) = sum(basis.table.shape[1] for basis in bases), decisions.left_out()
    sample = decisions.sample(int(MOST_ENTRIES / width), stream)
    inputs, actions = (
        torch.from_numpy(expand(bases, sample.values)),
        torch.from_numpy(sample.actions),
    )
    trainings = [np.flatnonzero(sample.folds != fold) for fold in folds + [final] * FINAL_MEMBERS]
    steps = min(400 + 6 * round(len(decisions) ** 0.5), MOST_STEPS)
    batches = np.stack(
        [_batches(rows, steps, min(BATCH, len(sample)), stream) for rows in trainings], 1
    )
    counts = torch.from_numpy(sample.weights).float()

    networks = _initial(bases, len(trainings), [width, *HIDDEN, decisions.choices], stream)
    groups: list[dict[str, Any]] = [
        {"params": networks.weights, "weight_decay": DECAY / len(sample)},
        {"params": networks.biases},
    ]
    optimizer = Adam(groups, betas=(0.9, 0.99), fused=True)
    with torch.enable_grad():
        for step, rows in enumerate(torch.from_numpy(batches)):
            for group in optimizer.param_groups:
                group["lr"] = RATE * min(1, 2 * (1 - step / steps))
            scores = networks.scores(torch.embedding(inputs, rows))
            fit = (log_likelihoods(scores, actions[rows], slip) * counts[rows]).mean(1).sum()
            optimizer.zero_grad()
            (SPARSITY / len(sample) * networks.weights[0].norm(dim=2).sum() - fit).backward()
            optimizer.step()
    chosen = [slice(fold, fold + 1) for fold in folds] + [slice(None)]
    return [networks.members(members) for members in chosen]


def _batches(rows: np.ndarray, steps: int, size: int, stream: np.random.Generator) -> np.ndarray:
    """[steps, size] passes over `rows`, each in a new order."""
    passes = np.tile(rows, (-(-steps * size // len(rows)), 1))
    return stream.permuted(passes, axis=1).ravel()[: steps * size].reshape(steps, size)


def _initial(
    bases: Sequence[Basis], members: int, widths: list[int], stream: np.random.Generator
) -> Networks:
    weights = [
        torch.from_numpy(stream.normal(0, inputs**-0.5, (members, inputs, outputs))).float()
        for inputs, outputs in pairwise(widths)
    ]
    biases = [torch.zeros_like(weight[:, :1]).requires_grad_() for weight in weights]
    return Networks(bases, [weight.requires_grad_() for weight in weights], biases)
