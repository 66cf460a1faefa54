"""Scores of each action in cells that no demonstration visits: the `clues` of the settings.

A score is a table, or broadcasts to one, in which a cell's actions differ by 1 at most.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import torch
from torch import Tensor

from tail_torch.game import Anchor
from tail_torch.tabular.cloning import borrowing_policy, share
from tail_torch.tabular.dynamics import Dynamics
from tail_torch.tabular.planning import backward, maximising, occupancy
from tail_torch.tabular.space import over_actions

NEARBY_STEPS = 0.8
HOPS = 4
GOAL_DISCOUNT = 0.97
UNTRIED = 0.25
"""A learned model loses the mass of an untried action. Such a step is worth this much to a
discriminator: less than the expert's states, and more than states that it never visits."""


@dataclass(frozen=True)
class Evidence:
    """What a set of demonstrations shows."""

    dynamics: Dynamics
    counts: Tensor
    endings: Tensor
    """[B, 1, S, 1] how many of them took their last action in each state."""
    share_steps: bool

    @cached_property
    def visits(self) -> Tensor:
        """[B, H, S, 1]"""
        return over_actions(self.counts)

    @cached_property
    def frequency(self) -> Tensor:
        """[B, H, S, 1]"""
        return _share_of(self.visits, 2)

    @cached_property
    def seen(self) -> Tensor:
        """[B, H, S, 1], 1 in the cells that were visited."""
        return self.visits.sign()

    @cached_property
    def familiar(self) -> Tensor:
        """[B, H or 1, S, 1], 1 where the clone has an action of its own or a borrowed one."""
        return self.seen.amax(1, True) if self.share_steps else self.seen

    @cached_property
    def clone(self) -> Tensor:
        space = self.dynamics.space
        if not self.share_steps:
            return space.normalise(self.counts)
        return space.normalise(borrowing_policy(space, self.counts, NEARBY_STEPS))

    def advantage(self, reward: Tensor, held: Tensor, discount: float = 1) -> Tensor:
        """Each action's Q for `reward`, scaled in each cell so that the worst is −1 and the best 0.

        Later steps follow the clone where `held` is 1, and take the best action elsewhere.
        """
        space = self.dynamics.space
        anchor = Anchor(self.clone, (1 - held).expand(*space.shape[:-1], 1))
        q, _ = backward(self.dynamics, reward, anchor.restrict(maximising), discount)
        q[:, :, space.own_states :] = 0
        q -= q.amax(-1, True)
        rounding = torch.finfo(q.dtype).eps ** 0.5
        return q.div_(q.amin(-1, True).neg_().add_(rounding))


def other_steps(decay: float, evidence: Evidence) -> Tensor:
    """What the expert did in this state at other steps."""
    return _share_of(share(evidence.counts, decay), -1)


def other_states(evidence: Evidence) -> Tensor:
    """What the expert did at this step in other states, each with one vote."""
    votes = _share_of(evidence.counts, -1)[:, :, : evidence.dynamics.space.own_states].sum(2, True)
    return votes / (votes.sum(-1, True) + 1)


def neighbours(evidence: Evidence) -> Tensor:
    """What the expert did in the states a few transitions before or after this one."""
    space, transitions = evidence.dynamics.space, evidence.dynamics.transitions
    votes = _share_of(evidence.counts.sum(1, True), -1)
    pairs = space.empty(steps=1)
    (vector,) = transitions.vectors(pairs)
    nearby = torch.zeros_like(votes)
    for action in range(space.actions):
        spreading = votes[:, 0, :, action, None].clone(memory_format=torch.contiguous_format)
        for _ in range(HOPS):
            spreading[:, space.own_states :] = 0  # All endings meet there, however far apart.
            pairs.copy_(spreading[:, None])
            from_before = transitions.push(0, vector)
            transitions.add_expectation(0, vector.zero_(), spreading)
            spreading = (from_before + over_actions(pairs)[:, 0]) / (4 * space.actions)
            nearby[:, 0, :, action, None] += spreading
    return nearby / (nearby.sum(-1, True) + 0.05)


def against_clone(evidence: Evidence) -> Tensor:
    """One adversarial step: plan for the best discriminator between expert and clone, f/(f + d)."""
    reached = over_actions(occupancy(evidence.dynamics, evidence.clone))
    return evidence.advantage(_discriminator(evidence.frequency, reached), evidence.seen)


def against_chance(evidence: Evidence) -> Tensor:
    """The same between the expert and random actions, with visits blurred over nearby steps."""
    reached = over_actions(occupancy(evidence.dynamics, evidence.dynamics.space.uniform))
    blurred = (share(visits, NEARBY_STEPS) for visits in (evidence.frequency, reached))
    return evidence.advantage(_discriminator(*blurred), evidence.familiar)


def destination(evidence: Evidence) -> Tensor:
    """Plan to be, and soon, where the demonstrations finished."""
    return evidence.advantage(_share_of(evidence.endings, 2), evidence.familiar, GOAL_DISCOUNT)


@dataclass(frozen=True)
class ActionScore:
    table: Callable[[Evidence], Tensor]
    prior: float
    """The mean of the prior on its weight, in nats."""
    borrows_steps: bool = False
    """Whether it carries actions from one step to another."""


ACTION_SCORES = {
    "near_steps": ActionScore(partial(other_steps, 0.3), 2.5, borrows_steps=True),
    "far_steps": ActionScore(partial(other_steps, 0.8), 2, borrows_steps=True),
    "all_steps": ActionScore(partial(other_steps, 1.0), 0.3, borrows_steps=True),
    "other_states": ActionScore(other_states, 0),
    "neighbours": ActionScore(neighbours, 0.5, borrows_steps=True),
    "against_clone": ActionScore(against_clone, 0.5),
    "against_chance": ActionScore(against_chance, 0.75),
    "destination": ActionScore(destination, 0.75),
}


def _discriminator(expert: Tensor, other: Tensor) -> Tensor:
    return expert / (expert + other).clamp_min_(torch.finfo(expert.dtype).tiny) - UNTRIED


def _share_of(weights: Tensor, axis: int) -> Tensor:
    """Normalise along `axis`, leaving zeros where there is no weight."""
    return weights / weights.sum(axis, True).clamp_min_(torch.finfo(weights.dtype).tiny)
