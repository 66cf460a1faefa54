"""The action scores at held-out decisions, and the weights that predict those decisions best."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from tail_torch.algorithms.plus.action_scores import ActionScore, Evidence
from tail_torch.algorithms.plus.logit import fit_logit
from tail_torch.randomness import Streams
from tail_torch.tabular.cloning import share
from tail_torch.tabular.dynamics import Dynamics
from tail_torch.tabular.validation import Sample, validation_folds
from tail_torch.trajectories import Trajectories

PRIOR_SPREAD = 1.3

Models = Callable[[Trajectories | None], Dynamics]
"""Held-out trajectories, or None → the dynamics as they would be known without them."""


@dataclass(frozen=True)
class ScoredFold:
    """All of a fold's decisions, with what its training part says about their C distinct cells."""

    decisions: Sample
    places: Tensor
    """[B, N] each decision's place among the cells."""
    familiar: Tensor
    """[B, C] as in `Evidence`."""
    counts: Tensor
    """[B, C, A, λ] shared across steps with each of the decays."""
    scores: Tensor
    """[B, C, A] the weighted sum of the action scores."""


@dataclass(frozen=True)
class _Rows:
    """The action scores in a sample's cells."""

    sample: Sample
    familiar: Tensor
    """[B, N]"""
    scores: Tensor
    """[B, N, A, F]"""

    def weighted(self, theta: Tensor) -> Tensor:
        weights = torch.lerp(theta[0, :, None], theta[1, :, None], self.familiar[..., None])
        return (self.scores * weights[:, :, None]).sum(-1)


def weigh_scores(
    demos: Trajectories,
    shown: Evidence,
    scores: Sequence[ActionScore],
    models: Models,
    decays: Sequence[float],
    streams: Streams,
) -> tuple[Tensor, list[ScoredFold]]:
    """θ as [2, B, F]: for cells that cannot borrow from other steps, and for those that can.

    θ is fitted to the held-out decisions in cells that their training part lacks. The folds are
    returned only if there are `decays` to share their counts with.
    """
    unseen, whole = [], []
    for fold in validation_folds(demos, shown.counts, streams):
        endings = shown.endings - fold.held.endings()
        evidence = Evidence(models(fold.held), fold.counts, endings, shown.share_steps)
        if not decays:
            unseen += _score(evidence, scores, [fold.new])
            continue
        decisions = Sample.of(fold.held, fold.held.decided)
        cells, places = decisions.distinct_cells()
        new, every = _score(evidence, scores, [fold.new, cells])
        (counts,) = _gather((share(fold.counts, d) if d else fold.counts for d in decays), [cells])
        unseen.append(new)
        whole.append((decisions, places, every, counts))
    theta = _fit(unseen, [score.prior for score in scores])
    return theta, [
        ScoredFold(decisions, places, rows.familiar, counts, rows.weighted(theta))
        for decisions, places, rows, counts in whole
    ]


def _gather(tables: Iterable[Tensor], samples: list[Sample]) -> list[Tensor]:
    """For each sample, its rows of K tables as [B, N, A, K]. Only one table is held at a time."""
    rows = [[sample.rows(table) for sample in samples] for table in tables]
    return [torch.stack(each, -1) for each in zip(*rows, strict=True)]


def _score(evidence: Evidence, scores: Sequence[ActionScore], samples: list[Sample]) -> list[_Rows]:
    gathered = _gather((score.table(evidence) for score in scores), samples)
    return [
        _Rows(sample, sample.rows(evidence.familiar)[..., 0], values)
        for sample, values in zip(samples, gathered, strict=True)
    ]


def _fit(folds: list[_Rows], priors: list[float]) -> Tensor:
    scores = torch.cat([fold.scores for fold in folds], 1)
    actions = torch.cat([fold.sample.actions for fold in folds], 1)
    familiar = torch.cat([fold.familiar for fold in folds], 1)
    weights = torch.cat([_discounts(fold.sample, scores.shape[2]) for fold in folds], 1).to(scores)
    prior, groups = scores.new_tensor(priors), (1 - familiar, familiar)
    return torch.stack(
        [fit_logit(scores, actions, weights * group, prior, PRIOR_SPREAD) for group in groups]
    )


def _discounts(sample: Sample, actions: int) -> Tensor:
    """[B, N] 1/√n for a pair (s, a) that comes n times: repeats are far from independent."""
    pairs = (sample.states * actions + sample.actions).where(sample.valid, -1)
    ordered = pairs.sort(1).values
    repeats = torch.searchsorted(ordered, pairs, right=True) - torch.searchsorted(ordered, pairs)
    return sample.valid / repeats.double().sqrt()
