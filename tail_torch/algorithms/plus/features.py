"""A tabular task's features as columns: classifiers and a reward, beside the table's own guess."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from tail_torch.algorithms.plus.action_scores import Evidence
from tail_torch.algorithms.plus.held_out import ScoredFold
from tail_torch.columns.decisions import Decisions, nearness_of_end
from tail_torch.columns.findings import Findings
from tail_torch.columns.mixture import (
    fit_mixture,
    held_out_chances,
    mixed,
    quick_chances,
    slip_rate,
    weigh,
)
from tail_torch.columns.reward import recover_reward
from tail_torch.columns.trees import grow_tree
from tail_torch.tabular.space import Space

MOST_FEATURES = 256
MOST_CELLS = 1_000_000
"""In a task with more, the classifiers ignore the step, and so need only a row for each state."""
FEWEST_STATES = 8
"""With fewer new ones in held-out episodes, the demonstrations leave little to guess."""
SMALL_TASK = 500
LEAST_CHANCE = 1e-6


def telling_features(space: Space) -> Tensor | None:
    """[B, S, F], unless there are none that could tell one state about another.

    A feature that singles out one state, as a one-hot code does, cannot.
    """
    if space.features is None or space.actions < 2 or space.own_states < 3:
        return None
    features = space.features[:, : space.own_states]
    usual = features[:, :3].median(1, keepdim=True).values
    shared = ((features != usual).sum(1) > 1).sum(1)
    return features if ((shared > 0) & (features.shape[-1] <= MOST_FEATURES)).any() else None


@dataclass(frozen=True)
class _Judged:
    """One seed's N decisions, with what the table said of each while its episode was held out."""

    cells: np.ndarray
    """[N, 2] steps and states."""
    actions: np.ndarray
    counts: np.ndarray
    """[N, A] of the cell."""
    chances: np.ndarray
    """[N, A] from the action scores."""
    strange: np.ndarray
    """[N] whether no other fold showed the state."""


@dataclass(frozen=True)
class FeatureUse:
    """Revises `scores`, `policy` and the folds' scores in place, seed by seed."""

    evidence: Evidence
    folds: list[ScoredFold]
    scores: Tensor
    policy: Tensor
    always: bool
    plans: bool

    def revise(self, run: int, features: Tensor, stream: np.random.Generator) -> Findings:
        judged, columns = self._judged(run), features.numpy(force=True).astype(float)
        steps, states = judged.cells.T
        lengths = np.diff(np.flatnonzero(steps == 0), append=len(steps))
        ordered, choices = np.zeros(columns.shape[1], bool), self.policy.shape[-1]
        decisions = Decisions.of(columns[states], ordered, judged.actions, choices, lengths, stream)
        chances, weights, reward = judged.chances, {"table": 1.0}, None
        if self.always or _worth_fitting(decisions, judged, len(columns), stream):
            chances, weights, reward = self._fit(run, columns, decisions, judged, stream)
        advised = (judged.counts + chances / 2).argmax(1)[decisions.folds >= 0]
        return Findings(decisions, steps, advised, weights, reward)

    def _fit(
        self,
        run: int,
        columns: np.ndarray,
        decisions: Decisions,
        judged: _Judged,
        stream: np.random.Generator,
    ) -> tuple[np.ndarray, dict[str, float], np.ndarray | None]:
        """The held-out chances [N, A], each part's share, and the reward."""
        space, held = self.evidence.dynamics.space, decisions.folds >= 0
        rows, timed = columns, decisions
        if space.horizon * len(columns) <= MOST_CELLS:
            nearness = nearness_of_end(np.arange(space.horizon), space.horizon)
            rows = np.column_stack([np.tile(rows, (space.horizon, 1)), nearness.repeat(len(rows))])
            timed = decisions.with_column(nearness[judged.cells[:, 0]])
        slip = slip_rate(quick_chances(timed, stream), decisions.actions[held])
        mixture, classified = fit_mixture(timed, slip, stream)
        own = slice(space.own_states)
        policy = self.policy[run, :, own]
        tables = {
            "table": policy,
            "classifiers": policy.new_tensor(mixture.chances(rows)).view(-1, *policy.shape[1:]),
        }
        held_out = {"table": judged.chances[held], "classifiers": classified}
        recovered = None
        if self.plans:
            transitions = self.evidence.dynamics.transitions.select(policy.new_tensor([run]).long())
            features = np.vstack([columns, columns[: space.absorbing]])
            recovered = recover_reward(transitions, features, decisions, judged.cells, slip, stream)
        if recovered is not None:
            tables["reward"] = recovered.values[:, own].softmax(-1)
            held_out["reward"] = recovered.held_out
        new = ~judged.counts[held].any(1)
        weights = weigh(
            {k: v[new] for k, v in held_out.items()}, decisions.actions[held][new], slip
        )
        table, chances = mixed(tables, weights).expand_as(policy), judged.chances.copy()
        chances[held] = mixed(held_out, weights)
        self._replace(run, table, chances)
        share = weights.pop("classifiers", 0)
        weights |= {name: share * weight for name, weight in mixture.weights.items() if share}
        return chances, weights, None if recovered is None else recovered.reward.numpy(force=True)

    def _replace(self, run: int, table: Tensor, chances: np.ndarray) -> None:
        """Take the likeliest action of `table` [H, S, A] in unseen cells."""
        own = slice(table.shape[1])
        likeliest = torch.zeros_like(table).scatter_(-1, table.argmax(-1, True), 1)
        self.policy[run, :, own].lerp_(likeliest, 1 - self.evidence.seen[run, :, own])
        self.scores[run, :, own] = table.clamp_min(LEAST_CHANCE).log()
        places = [fold.places[run, fold.decisions.valid[run]] for fold in self.folds]
        scores = (
            table.new_tensor(chances).clamp_min(LEAST_CHANCE).log().split(list(map(len, places)))
        )
        for fold, cells, rows in zip(self.folds, places, scores, strict=True):
            fold.scores[run, cells] = rows

    def _judged(self, run: int) -> _Judged:
        valid, *parts = (part[run] for part in self._decisions)
        return _Judged(*(part[valid] for part in parts))

    @cached_property
    def _decisions(self) -> list[np.ndarray]:
        """Whether each of [B, N] places holds a decision, and then the fields of `_Judged`."""
        parts = []
        for fold in self.folds:
            sample, rows = fold.decisions, fold.places[..., None]
            cells = torch.stack([sample.steps, sample.states], -1)
            counts, scores = (a.take_along_dim(rows, 1) for a in (fold.counts[..., 0], fold.scores))
            strange = fold.familiar.gather(1, fold.places) == 0
            parts.append((sample.valid, cells, sample.actions, counts, scores.softmax(-1), strange))
        return [torch.cat(each, 1).numpy(force=True) for each in zip(*parts, strict=True)]


def _worth_fitting(
    decisions: Decisions, judged: _Judged, states: int, stream: np.random.Generator
) -> bool:
    """Whether held-out episodes leave enough to guess, and the features may guess it better.

    With one or two features the transitions often say more, as in a maze, so the table is compared
    with one tree, by the new states that each gets wrong. On a small task the fits take many times
    as long as the table, and the tree must be plainly better. Else it must not be far worse.
    """
    held, tested = decisions.held_out, decisions.folds >= 0
    strange = judged.strange[tested]

    def count(wanted: np.ndarray) -> int:
        return len(np.unique(judged.cells[tested, 1][strange & wanted]))

    if (enough := count(strange) >= FEWEST_STATES) and held.values.shape[1] > 2:
        return True
    small, table = states < SMALL_TASK, count(judged.chances[tested].argmax(1) != held.actions)
    if not enough or (small and table < FEWEST_STATES):
        return False
    trees = [
        grow_tree(decisions[decisions.folds != fold], stream) for fold in np.unique(held.folds)
    ]
    tree = count(held_out_chances(trees, decisions).argmax(1) != held.actions)
    error = (table + 1) ** 0.5
    return table - 1.5 * error > tree if small else table + 2 * error > 0.6 * tree
