"""A Bayesian logit model, whose groups of terms each find their own scale (MacKay's evidence).

A group that the decisions do not need shrinks away, and one that they need may grow large. So a
model can be offered many terms, and still come out simple.
"""

import math
from dataclasses import dataclass, replace

import torch
from torch import Tensor

FIRST_SCALE, LARGEST_SCALE = 5.0, 300.0
"""Of a weight, in nats."""
NEWTON_STEPS = 12
SETTLED = 0.02
"""The gain in nats below which Newton's method stops."""
NEGLIGIBLE = 1e-6


@dataclass(frozen=True)
class Prior:
    """Each weight is Gaussian, with its group's variance."""

    groups: Tensor
    """[P] each weight's group, from 0."""
    variances: Tensor
    typical: float = FIRST_SCALE**2
    """The variance that every group's is drawn towards."""

    @classmethod
    def of(cls, sizes: list[int], device: torch.device) -> "Prior":
        groups = torch.repeat_interleave(torch.tensor(sizes, device=device))
        return cls(groups, groups.new_full((len(sizes),), FIRST_SCALE**2, dtype=torch.float64))

    @property
    def precision(self) -> Tensor:
        return 1 / self.variances[self.groups]

    def penalty(self, weights: Tensor) -> Tensor:
        return (self.precision * weights.square()).sum() / 2

    def updated(self, weights: Tensor, curvature: Tensor) -> "Prior":
        """σ² = (Σ w² + typical) / (γ + 1), where γ counts the weights that the data determine."""
        determined = 1 - torch.linalg.inv(curvature).diagonal() * self.precision
        counts, squares = (
            torch.zeros_like(self.variances).index_add_(0, self.groups, each)
            for each in (determined.clamp_min(0), weights.square())
        )
        growth = float(
            ((squares / self.variances).sum() + NEGLIGIBLE) / (counts.sum() + NEGLIGIBLE)
        )
        typical = min(self.typical * growth, LARGEST_SCALE**2)
        return Prior(self.groups, (squares + typical) / (counts + 1), typical)


@dataclass(frozen=True)
class Logit:
    """Pr(a) = (1 − slip) softmax(offsets + terms · w)[a] + slip / A, for N decisions."""

    terms: Tensor
    """[N, A, P]"""
    offsets: Tensor
    """[N, A]"""
    actions: Tensor
    counts: Tensor
    """[N] how much each decision counts."""
    slip: float

    def __getitem__(self, rows: Tensor) -> "Logit":
        parts = "terms", "offsets", "actions", "counts"
        return replace(self, **{part: getattr(self, part)[rows] for part in parts})

    def scores(self, weights: Tensor) -> Tensor:
        return self.offsets + self.terms @ weights

    def loss(self, scores: Tensor) -> Tensor:
        return -self.counts @ log_likelihoods(scores, self.actions, self.slip)

    def most_probable(
        self, prior: Prior, weights: Tensor, steps: int = NEWTON_STEPS
    ) -> tuple[Tensor, Tensor]:
        """Newton's method from `weights`. Returns the weights [P], and the curvature [P, P]."""
        scores = self.scores(weights)
        for _ in range(steps):
            gradient, curvature = self._derivatives(scores)
            curvature.diagonal().add_(prior.precision)
            move = torch.linalg.solve(curvature, -gradient - prior.precision * weights)
            shift, before = self.terms @ move, self.loss(scores) + prior.penalty(weights)
            for length in (0.5**halvings for halvings in range(12)):
                after = self.loss(scores + length * shift) + prior.penalty(weights + length * move)
                if after <= before:
                    weights, scores = weights + length * move, scores + length * shift
                    break
            if before - after < SETTLED:
                break
        return weights, curvature

    def _derivatives(self, scores: Tensor) -> tuple[Tensor, Tensor]:
        """The loss's gradient, and its curvature as if it were known which actions were slips."""
        meant = log_likelihoods(scores, self.actions, 0) + math.log1p(-self.slip)
        counts = self.counts * (meant - log_likelihoods(scores, self.actions, self.slip)).exp()
        chances = scores.softmax(1)
        rivals = chances.scatter(1, self.actions[:, None], 0) * counts[:, None]
        # Most actions are ruled out by far, and add nothing.
        rows, actions = (rivals > NEGLIGIBLE).nonzero(as_tuple=True)
        gaps = self.terms[rows, actions] - self.terms[rows, self.actions[rows]]
        unsure, places = rows.unique_consecutive(return_inverse=True)
        weighted = gaps * rivals[rows, actions, None]
        means = gaps.new_zeros(len(unsure), gaps.shape[1]).index_add_(0, places, weighted)
        return means.sum(0), weighted.T @ gaps - (means / counts[unsure, None]).T @ means


def log_likelihoods(scores: Tensor, actions: Tensor, slip: float) -> Tensor:
    """Of `actions` [..., N] under `scores` [..., N, A], if a share `slip` is taken at random."""
    # With the actions on an inner axis, softmax is vectorised over the decisions.
    meant = scores.mT.log_softmax(-2).gather(-2, actions[..., None, :])[..., 0, :]
    if not slip:
        return meant
    slipped = meant.new_full((), math.log(slip / scores.shape[-1]))
    return torch.logaddexp(meant + math.log1p(-slip), slipped)


def contrasts(actions: int) -> Tensor:
    """[A, A − 1] orthonormal ways for actions to differ. What they share changes no choice."""
    centred = torch.eye(actions, dtype=torch.float64, device="cpu") - 1 / actions
    return torch.linalg.qr(centred[:, :-1])[0]
