"""A tabular task's features as columns: classifiers and a reward, beside the table's own guess."""

import math
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from tail_torch.algorithms.plus.action_scores import Evidence
from tail_torch.algorithms.plus.held_out import ScoredFold
from tail_torch.algorithms.plus.relevance import Judged, worth_fitting
from tail_torch.columns.decisions import Decisions, nearness_of_end
from tail_torch.columns.findings import Findings
from tail_torch.columns.mixture import fit_mixture, mixed, quick_chances, slip_rate, weigh
from tail_torch.columns.reward import recover_reward
from tail_torch.randomness import Streams

MOST_CELLS = 1_000_000
"""In a task with more, the classifiers ignore the step, and so need only a row for each state."""
MOST_PLANNED = 5_000_000
"""Entries of a table. Recovering a reward plans about a hundred times."""
LEAST_CHANCE = 1e-6


@dataclass(frozen=True)
class _Parts:
    """What was fitted to one seed's features."""

    tables: dict[str, Tensor]
    """[H or 1, S, A] each part's chances in every cell."""
    held_out: dict[str, np.ndarray]
    """[n, A]"""
    classifiers: dict[str, float]
    """The share of each kind in the part "classifiers"."""
    slip: float
    reward: np.ndarray | None = None


@dataclass(frozen=True)
class FeatureUse:
    """Revises `scores`, `policy` and the folds' scores in place, seed by seed."""

    evidence: Evidence
    folds: list[ScoredFold]
    scores: Tensor
    policy: Tensor
    always: bool
    plans: bool

    def revise(self, features: Tensor, streams: Streams) -> list[Findings]:
        seeds = zip(features, Judged.for_each_seed(self.folds), streams.generators, strict=True)
        return [
            self._revise(run, own.numpy(force=True).astype(float), judged, stream)
            for run, (own, judged, stream) in enumerate(seeds)
        ]

    def _revise(
        self, run: int, features: np.ndarray, judged: Judged, stream: np.random.Generator
    ) -> Findings:
        steps, states = judged.cells.T
        lengths = np.diff(np.flatnonzero(steps == 0), append=len(steps))
        codes, choices = np.zeros(features.shape[1], bool), self.policy.shape[-1]
        decisions = Decisions.of(features[states], codes, judged.actions, choices, lengths, stream)
        held = decisions.folds >= 0
        chances, weights, reward = judged.chances.copy(), {"table": 1.0}, None
        space = self.evidence.dynamics.space
        if self.always or worth_fitting(decisions, judged, space, self.plans, stream):
            parts = self._fit(run, features, decisions, judged, stream)
            weights, reward = _weigh(parts, judged[held]), parts.reward
            if weights != {"table": 1}:
                table = self.policy[run, :, : len(features)]
                chances[held] = mixed(parts.held_out | {"table": chances[held]}, weights)
                self._adopt(run, mixed(parts.tables | {"table": table}, weights), chances)
            if share := weights.pop("classifiers", 0):
                weights |= {name: share * weight for name, weight in parts.classifiers.items()}
        advised = (judged.counts + chances / 2).argmax(1)  # In a seen cell it copies the expert.
        return Findings(decisions, steps, advised[held], weights, reward)

    def _fit(
        self,
        run: int,
        features: np.ndarray,
        decisions: Decisions,
        judged: Judged,
        stream: np.random.Generator,
    ) -> _Parts:
        space, rows, timed = self.evidence.dynamics.space, features, decisions
        if space.horizon * len(features) <= MOST_CELLS:
            nearness = nearness_of_end(np.arange(space.horizon), space.horizon)
            rows = np.column_stack([np.tile(rows, (space.horizon, 1)), nearness.repeat(len(rows))])
            timed = decisions.with_column(nearness[judged.cells[:, 0]])
        slip = slip_rate(quick_chances(timed, stream), decisions.held_out.actions)
        mixture, held_out = fit_mixture(timed, slip, stream)
        table = self.policy.new_tensor(mixture.chances(rows)).view(-1, len(features), space.actions)
        parts = _Parts(
            {"classifiers": table}, {"classifiers": held_out}, dict(mixture.weights), slip
        )
        if not self.plans or math.prod(space.shape[1:]) > MOST_PLANNED:
            return parts
        seed = torch.tensor([run], device=space.device)
        transitions = self.evidence.dynamics.transitions.select(seed)
        every = np.vstack([features, features[: space.absorbing]])
        recovered = recover_reward(transitions, every, decisions, judged.cells, slip, stream)
        if recovered is None:
            return parts
        parts.tables["reward"] = recovered.values[:, : len(features)].softmax(-1)
        parts.held_out["reward"] = recovered.held_out
        return replace(parts, reward=recovered.reward.numpy(force=True))

    def _adopt(self, run: int, table: Tensor, chances: np.ndarray) -> None:
        """Take the likeliest action of `table` [H or 1, S, A] in unseen cells."""
        own = slice(table.shape[1])
        likeliest = torch.zeros_like(table).scatter_(-1, table.argmax(-1, True), 1)
        self.policy[run, :, own].lerp_(likeliest, 1 - self.evidence.seen[run, :, own])
        self.scores[run, :, own] = table.clamp_min(LEAST_CHANCE).log()
        places = [fold.places[run, fold.decisions.valid[run]] for fold in self.folds]
        scores = table.new_tensor(chances).clamp_min(LEAST_CHANCE).log()
        by_fold = zip(self.folds, places, scores.split(list(map(len, places))), strict=True)
        for fold, cells, rows in by_fold:
            fold.scores[run, cells] = rows


def _weigh(parts: _Parts, judged: Judged) -> dict[str, float]:
    """By the decisions in unseen cells. The table keeps all unless the others make fewer mistakes.

    It alone plans a way back to known states, which likelihood gives it no credit for.
    """
    unseen = judged.counts.sum(1) == 0
    new, chances = judged[unseen], {name: own[unseen] for name, own in parts.held_out.items()}
    others = mixed(chances, weigh(chances, new.actions, parts.slip))
    if new.mistakes(new.chances) <= new.mistakes(others):
        return {"table": 1.0}
    return weigh({"table": new.chances} | chances, new.actions, parts.slip)
