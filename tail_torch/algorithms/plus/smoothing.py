"""A stochastic expert's action probabilities, from few visits to each cell."""

from collections.abc import Sequence
from itertools import product

import torch
from torch import Tensor

from tail_torch.algorithms.plus.held_out import ScoredFold
from tail_torch.numerics import total
from tail_torch.tabular.cloning import share
from tail_torch.tabular.space import Space, over_actions

PSEUDO_COUNTS = 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 300.0, 1e4
LEAST_SLIP = 1e-3


def disagreement(counts: Tensor) -> Tensor:
    """[B] the share of the pairs of visits to one cell that took different actions."""
    visits = over_actions(counts)
    repeats = (visits - 1).clamp_min_(0)
    differing = visits.square() - over_actions(counts.square())
    return total(differing / visits.clamp_min(1)) / total(repeats).clamp_min(1)


def smoothed_policy(
    space: Space, counts: Tensor, scores: Tensor, folds: list[ScoredFold], decays: Sequence[float]
) -> Tensor:
    """π ∝ counts shared with the decay λ + α · prior, for the choices likeliest on `folds`.

    The prior is softmax(scores), or that of an expert who means one action and slips.
    """
    # Two visits disagree with probability (1 − 1/A)(1 − (1 − ε)²).
    differing = disagreement(counts) * space.actions / max(space.actions - 1, 1)
    slip = (1 - (1 - differing).clamp_min(0).sqrt()).clamp_min(LEAST_SLIP).view(-1, 1, 1)
    choices = list(product(decays, (0, 1), PSEUDO_COUNTS))
    best = torch.stack([_likelihoods(fold, slip) for fold in folds]).sum(0).argmax(0)
    decay, slips, pseudo_count = counts.new_tensor(choices)[best].T[..., None, None]
    shared = share(counts, decay)
    prior = _prior(scores, shared, (slips * slip)[..., None], space.uniform)
    return space.normalise(shared.addcmul_(prior, pseudo_count[..., None]))


def _prior(scores: Tensor, counts: Tensor, slip: Tensor, uniform: Tensor) -> Tensor:
    """(1 − ε) Pr(the expert means a | counts) + ε / A; with ε = 0, softmax(scores)."""
    log_odds = torch.log1p(scores.shape[-1] * (1 - slip) / slip).where(slip > 0, 0)
    return scores.addcmul(counts, log_odds).softmax(-1).lerp_(uniform, slip)


def _likelihoods(fold: ScoredFold, slip: Tensor) -> Tensor:
    """[decays × 2 priors × pseudo-counts, B] the log-probability of the fold's decisions."""
    sample, uniform = fold.decisions, slip.new_full((), 1 / fold.scores.shape[-1])
    likelihoods, pairs = [], fold.places * fold.scores.shape[-1] + sample.actions
    for counts, slips in product(fold.counts.unbind(-1), (0, 1)):
        prior = _prior(fold.scores, counts, slips * slip, uniform).flatten(1).gather(1, pairs)
        votes, visits = counts.flatten(1).gather(1, pairs), counts.sum(-1).gather(1, fold.places)
        for pseudo_count in PSEUDO_COUNTS:
            chance = (votes + pseudo_count * prior) / (visits + pseudo_count)
            likelihoods.append(chance.log().where(sample.valid, 0).sum(1))
    return torch.stack(likelihoods)
