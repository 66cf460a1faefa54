"""Whether a task's features are worth learning from, beside what its table says."""

from dataclasses import dataclass, fields

import numpy as np
import torch
from torch import Tensor

from tail_torch.algorithms.plus.held_out import ScoredFold
from tail_torch.columns.decisions import Decisions
from tail_torch.columns.mixture import held_out_chances
from tail_torch.columns.trees import grow_tree
from tail_torch.tabular.space import Space

MOST_FEATURES = 256
FEWEST_STATES = 8
"""With fewer new ones in held-out episodes, the demonstrations leave little to guess."""
SMALL_TASK = 500
LONG_STAY = 10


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
class Judged:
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

    @classmethod
    def for_each_seed(cls, folds: list[ScoredFold]) -> list["Judged"]:
        parts = []
        for fold in folds:
            sample, rows = fold.decisions, fold.places[..., None]
            cells = torch.stack([sample.steps, sample.states], -1)
            counts, scores = (a.take_along_dim(rows, 1) for a in (fold.counts[..., 0], fold.scores))
            strange = fold.familiar.gather(1, fold.places) == 0
            parts.append((sample.valid, cells, sample.actions, counts, scores.softmax(-1), strange))
        joined = (torch.cat(each, 1).numpy(force=True) for each in zip(*parts, strict=True))
        return [cls(*own)[valid] for valid, *own in zip(*joined, strict=True)]

    def __getitem__(self, rows: np.ndarray) -> "Judged":
        return Judged(*(getattr(self, field.name)[rows] for field in fields(self)))

    def mistakes(self, chances: np.ndarray) -> int:
        """In how many states `chances` [N, A] get a decision wrong. Repeats say little more."""
        return len(np.unique(self.cells[chances.argmax(1) != self.actions, 1]))

    def comes_to_rest(self) -> bool:
        """Whether some state is often stayed in, and never left."""
        steps, states = self.cells.T
        before, after = states[:-1][steps[1:] > 0], states[1:][steps[1:] > 0]
        stays = np.bincount(before[~np.isin(before, before[before != after])])
        return bool((stays >= LONG_STAY).any())


def worth_fitting(
    decisions: Decisions, judged: Judged, space: Space, plans: bool, stream: np.random.Generator
) -> bool:
    """Whether held-out episodes leave enough to guess, and the features may guess it better.

    One or two features may be no more than a place on a map. If episodes there head for an end, the
    table plans the way past walls that no smooth function knows of. On a small map the fits take
    many times as long as the table, so one tree must first do plainly better in the new states.
    """
    tested = judged[decisions.folds >= 0]
    new = tested[tested.strange]
    if len(np.unique(new.cells[:, 1])) < FEWEST_STATES:
        return False
    if decisions.values.shape[1] > 2:
        return True
    if plans and (space.absorbing or judged.comes_to_rest()):
        return False
    if space.states >= SMALL_TASK:
        return True
    if (table := new.mistakes(new.chances)) < FEWEST_STATES:
        return False
    folds = range(decisions.folds.max() + 1)
    trees = [grow_tree(decisions[decisions.folds != fold], stream) for fold in folds]
    tree = new.mistakes(held_out_chances(trees, decisions)[tested.strange])
    return tree < table - 1.5 * (table + 1) ** 0.5
