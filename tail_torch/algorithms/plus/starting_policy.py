"""The validated guess: a policy for every cell, from clues that held-out demonstrations weigh."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from tail_torch.algorithms.plus.action_scores import CLUES, Clue, Evidence
from tail_torch.algorithms.plus.logit import fit_logit
from tail_torch.algorithms.plus.smoothing import HeldOut, disagreement, smoothed_policy
from tail_torch.errors import require, require_choice
from tail_torch.game import Anchor
from tail_torch.randomness import Streams
from tail_torch.tabular.cloning import DECAYS, share
from tail_torch.tabular.dynamics import Dynamics
from tail_torch.tabular.planning import FORBIDDEN, backward, maximising
from tail_torch.tabular.validation import Sample, validation_folds
from tail_torch.trajectories import Trajectories

PRIOR_SPREAD = 1.3
STRAYING = 0.3
"""The price in nats of a step in a state that no demonstration visits."""
HEDGE = 0.5
"""Actions within this many nats of the best share the probability."""
PLAINLY_STOCHASTIC = 0.1
"""The rate of disagreement within cells from which an expert counts as wholly stochastic."""

Models = Callable[[Trajectories | None], Dynamics]
"""Held-out trajectories, or None → the dynamics as they would be known without them."""


@dataclass(frozen=True)
class _Scored:
    """Held-out decisions, with what their fold's training part says about them."""

    sample: Sample
    familiar: Tensor
    """[B, N]"""
    clues: Tensor
    """[B, N, A, F]"""

    def scores(self, theta: Tensor) -> Tensor:
        weights = torch.lerp(theta[0, :, None], theta[1, :, None], self.familiar[..., None])
        return (self.clues * weights[:, :, None]).sum(-1)


@dataclass(frozen=True)
class ValidatedGuess:
    """Scores actions by L = Σ_i θ_i clue_i, with θ fitted to held-out decisions in unseen cells.

    Cells that can borrow from other steps and cells that cannot have a θ each.
    """

    share_steps: bool = True
    clues: Sequence[str] = tuple(CLUES)

    def __post_init__(self) -> None:
        is_list = isinstance(self.clues, Sequence) and not isinstance(self.clues, str)
        require(is_list, f"clues must be a list, not {self.clues!r}")
        for name in self.clues:
            require_choice("clues", name, CLUES)
        require(self._usable(), "clues must name one that this setting of share_steps can use")

    def __call__(self, demos: Trajectories, models: Models, streams: Streams) -> Anchor:
        """The policy: free to change in unseen cells, and in all if the expert is stochastic."""
        counts, endings, clues = demos.counts(), demos.endings(), self._usable()
        stochastic = (disagreement(counts) / PLAINLY_STOCHASTIC).clamp_max(1).view(-1, 1, 1, 1)
        smooths, decays = bool(stochastic.any()), DECAYS if self.share_steps else DECAYS[:1]

        unseen, every, shared = [], [], []
        for fold in validation_folds(demos, counts, streams):
            evidence = Evidence(
                models(fold.held), fold.counts, endings - fold.held.endings(), self.share_steps
            )
            samples = [fold.new]
            if smooths:
                decisions = Sample.of(fold.held, fold.held.decided)
                cells, places = decisions.distinct_cells()
                samples.append(cells)
            scored = _score(evidence, clues, samples)
            unseen.append(scored[0])
            if smooths:
                every.append((decisions, places, scored[1]))
                shared += _gather((share(fold.counts, decay) for decay in decays), samples[1:])

        evidence = Evidence(models(None), counts, endings, self.share_steps)
        theta = _weigh(unseen, clues)
        scores = demos.space.zeros()
        for clue, weights in zip(clues, theta.unbind(-1), strict=True):
            strange, familiar = weights.view(2, -1, 1, 1, 1)
            scores.addcmul_(clue.table(evidence), torch.lerp(strange, familiar, evidence.familiar))
        scores[:, :, demos.space.own_states :, 1:] = FORBIDDEN

        policy = _decide(evidence, scores)
        if smooths:
            folds = [
                HeldOut(decisions, places, rows, own.scores(theta))
                for (decisions, places, own), rows in zip(every, shared, strict=True)
            ]
            policy.lerp_(smoothed_policy(demos.space, counts, scores, folds, decays), stochastic)
        return Anchor(policy, 1 - evidence.seen * (1 - stochastic))

    def _usable(self) -> list[Clue]:
        named = (CLUES[name] for name in self.clues)
        return [clue for clue in named if self.share_steps or not clue.borrows_steps]


def _gather(tables: Iterable[Tensor], samples: list[Sample]) -> list[Tensor]:
    """For each sample, its rows of K tables as [B, N, A, K]. Only one table is held at a time."""
    rows = [[sample.rows(table) for sample in samples] for table in tables]
    return [torch.stack(each, -1) for each in zip(*rows, strict=True)]


def _score(evidence: Evidence, clues: list[Clue], samples: list[Sample]) -> list[_Scored]:
    gathered = _gather((clue.table(evidence) for clue in clues), samples)
    return [
        _Scored(sample, sample.rows(evidence.familiar)[..., 0], values)
        for sample, values in zip(samples, gathered, strict=True)
    ]


def _weigh(folds: list[_Scored], clues: list[Clue]) -> Tensor:
    """θ as [2, B, F]: for cells that cannot borrow, and for those that can."""
    values = torch.cat([fold.clues for fold in folds], 1)
    actions = torch.cat([fold.sample.actions for fold in folds], 1)
    familiar = torch.cat([fold.familiar for fold in folds], 1)
    weights = torch.cat([_novelty(fold.sample, values.shape[2]) for fold in folds], 1).to(values)
    prior = values.new_tensor([clue.prior for clue in clues])
    groups = 1 - familiar, familiar
    return torch.stack(
        [fit_logit(values, actions, weights * group, prior, PRIOR_SPREAD) for group in groups]
    )


def _novelty(sample: Sample, actions: int) -> Tensor:
    """[B, N] 1/√n for a pair (s, a) that comes n times: repeats are far from independent."""
    pairs = (sample.states * actions + sample.actions).where(sample.valid, -1)
    ordered = pairs.sort(1).values
    repeats = torch.searchsorted(ordered, pairs, right=True) - torch.searchsorted(ordered, pairs)
    return sample.valid / repeats.double().sqrt()


def _decide(evidence: Evidence, scores: Tensor) -> Tensor:
    """Copy seen cells. Elsewhere plan, trading the scores against steps in unvisited states.

    A guess that is likely in each cell can still be ruinous if it never leads back. Where the
    model cannot tell what leads back, the policy draws from softmax(scores), and so tries all.
    """
    anchor, visited = Anchor(evidence.clone, 1 - evidence.seen), evidence.seen.amax(1, True)
    reward = (scores - scores.amax(-1, True)).mul_(anchor.freedom)
    reward += STRAYING * (visited - 1)
    q, _ = backward(evidence.dynamics, reward, anchor.restrict(maximising))
    near_best = q.sub_(q.amax(-1, True)).add_(HEDGE).clamp_min_(0)
    planned = evidence.dynamics.space.normalise(near_best)
    chances = scores.permute(1, 0, 3, 2).softmax(2).permute(1, 0, 3, 2)  # In memory order.
    return anchor.mix(planned.lerp_(chances, (1 - visited) * (1 - evidence.dynamics.is_charted())))
