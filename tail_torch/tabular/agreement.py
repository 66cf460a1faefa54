"""How often a learner agrees with the expert in episodes that it did not learn from."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from tail_torch.randomness import Streams
from tail_torch.report.statistics import share_interval
from tail_torch.result import Scores
from tail_torch.tabular.trust import decisions, new_steps
from tail_torch.trajectories import Trajectories

FOLDS = 5
ENOUGH = 100_000
"""Held-out episodes × their decisions, from which another fold is not worth another fit."""


class HeldOut(NamedTuple):
    """One seed's N decisions, each judged by a fit that did not see its episode."""

    episodes: np.ndarray
    """[N] the number of each one's episode."""
    actions: np.ndarray
    """[N] the expert's actions."""
    agreed: np.ndarray
    """[N] the probability that the fit gives them."""
    starved: np.ndarray | bool = False
    """[N] whether the fit lacked the cell or state only because others were held out with it."""


def cross_validate(
    demos: Trajectories, refit: Callable[[Trajectories], Tensor], streams: Streams
) -> list[HeldOut]:
    """`refit` learns a policy from some of `demos`, of which there are at least two."""
    order = streams.draw(lambda stream: stream.permutation(len(demos)))
    folds = order.tensor_split(min(FOLDS, len(demos)), dim=1)
    starved = _starved(demos, folds)
    parts: list[list[list[np.ndarray]]] = [[] for _ in order]
    runs = torch.arange(len(order), device=order.device)[:, None]
    counted, episodes = np.zeros(len(order)), 0
    for index, fold in enumerate(folds):
        # Each seed stops by its own count, so that its figure does not depend on the batch.
        wanting = np.flatnonzero(counted * episodes < ENOUGH)
        if not wanting.size:
            break
        held, rest = demos.select(fold), torch.cat(folds[:index] + folds[index + 1 :], 1)
        agreed = held.look_up(refit(demos.select(rest)))
        columns = fold[..., None].expand_as(agreed), held.actions, agreed, starved[runs, fold]
        for run, taken in zip(wanting, decisions(held)[wanting], strict=True):
            parts[run].append([column[run][taken].numpy(force=True) for column in columns])
            counted[run] += int(taken.sum())
        episodes += len(held)
    return [HeldOut(*map(np.concatenate, zip(*own, strict=True))) for own in parts]


def agreement_scores(seeds: Sequence[HeldOut]) -> Scores:
    """The agreement, its interval over episodes, and that of always taking the commonest action.

    The policy itself learns from more episodes than a fit does, so the interval's upper end takes
    it to be right wherever the fit was starved. Its margin is also doubled, because a log with
    many lone states scores worse when held out, and yet teaches the policy more.
    """
    figures = np.full((len(seeds), 4), np.nan)
    for row, (episodes, actions, agreed, starved) in zip(figures, seeds, strict=True):
        if len(episodes):
            sums = [np.bincount(episodes, own) for own in (agreed, np.maximum(agreed, starved))]
            share, low, high = share_interval(sums, [np.bincount(episodes)] * 2)
            row[:3] = share[0], low[0], min(share[1] + 2 * (high[1] - share[1]), 1)
            row[3] = np.bincount(actions).max() / len(actions)
    table = torch.from_numpy(figures)
    return {
        "held_out_agreement": table[:, 0],
        "held_out_agreement_interval": table[:, 1:3],
        "commonest_action_agreement": table[:, 3],
    }


def _starved(demos: Trajectories, folds: Sequence[Tensor]) -> Tensor:
    """[B, m, H] the decisions that are new to the other folds, but not to the other episodes."""
    parts = torch.empty_like(demos.actions[..., 0])
    for index, fold in enumerate(folds):
        parts.scatter_(1, fold, index)
    (cells, states), (own_cells, own_states) = new_steps(demos, parts), new_steps(demos)
    return (cells & ~own_cells) | (states & ~own_states)
