"""Dynamics estimated from the transitions that were seen."""

import copy
from typing import Any

import torch
from torch import Tensor

from tail_torch.tabular.dynamics import (
    DenseTransitions,
    Dynamics,
    SparseTransitions,
    Transitions,
)
from tail_torch.tabular.space import Space, flatten
from tail_torch.tabular.sparse import sum_by_key
from tail_torch.trajectories import UNOBSERVED, Trajectories

DENSE_STATES = 32  # Up to here, dense counts are quicker to update than sorted ones.


class LearnedModel:
    """Counts starts and transitions; pooled over the steps if the task is stationary."""

    def __init__(self, space: Space):
        self.space, self.steps = space, 1 if space.stationary else space.horizon
        self.visits = space.zeros(self.steps)
        """n(s,a) as [B, 1 or H, S, A]."""
        self._starts = self.visits.new_zeros(space.batch, space.states)
        counts = _DenseCounts if space.states <= DENSE_STATES else _SparseCounts
        self._counts = counts(space, self.steps)
        if space.absorbing:  # Always known to lead to itself.
            self.visits[:, :, -1] = 1
            places = flatten(self.visits).nonzero()[:, 0]
            self._counts.add(places * space.states + space.states - 1, 1)

    @classmethod
    def of(cls, trajectories: Trajectories) -> "LearnedModel":
        model = cls(trajectories.space)
        model.add(trajectories)
        return model

    def add(self, trajectories: Trajectories, times: int = 1) -> None:
        states, actions = trajectories.states, trajectories.actions
        starts = states[..., 0].long()
        self._starts.scatter_add_(1, starts, torch.full_like(starts, times, dtype=self.space.dtype))
        seen = states[..., 1:] != UNOBSERVED
        places = self.space.index(states[..., :-1], actions, pooled=self.steps == 1)[seen].long()
        _increment(flatten(self.visits), places, times)
        self._counts.add(places * self.space.states + states[..., 1:][seen], times)

    def coverage(self) -> Tensor:
        """[B] the share of the pairs that were tried."""
        return (self.visits[:, :, : self.space.own_states] > 0).double().mean((1, 2, 3))

    def dynamics(self, untried_is_uniform: bool = True) -> Dynamics:
        """(ρ̂, P̂). An untried pair leads anywhere alike, or else nowhere: its mass is lost."""
        initial = self._starts + (self._starts.sum(1, keepdim=True) == 0)
        initial /= initial.sum(1, keepdim=True)
        transitions = self._counts.transitions(flatten(self.visits), untried_is_uniform)
        return Dynamics(initial[..., None], transitions)

    def without(self, held: Trajectories | None) -> Dynamics:
        """The dynamics had `held`, which were added, not been seen. Untried pairs lead nowhere."""
        model = self
        if held is not None:
            model = copy.deepcopy(self, {id(self.space): self.space})
            model.add(held, times=-1)
        return model.dynamics(untried_is_uniform=False)

    def state_dict(self) -> dict[str, Any]:
        return {"visits": self.visits, "starts": self._starts, "counts": self._counts.tensors}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.visits.copy_(state["visits"])
        self._starts.copy_(state["starts"])
        self._counts.tensors = [tensor.to(self.space.device) for tensor in state["counts"]]


def _increment(counts: Tensor, places: Tensor, times: int) -> None:
    counts.index_add_(0, places, counts.new_full(places.shape, times))


class _DenseCounts:
    """A transition's *key* is its pair's place in a flat table × S + the next state."""

    def __init__(self, space: Space, steps: int):
        self.space = space
        size = steps, space.batch, space.actions * space.states, space.states
        self.tensors = [torch.zeros(size, dtype=space.dtype, device=space.device)]

    def add(self, keys: Tensor, times: int) -> None:
        _increment(self.tensors[0].view(-1), keys, times)

    def transitions(self, visits: Tensor, untried_is_uniform: bool) -> Transitions:
        (counts,) = self.tensors
        visits = visits.view(*counts.shape[:-1], 1)
        matrices = counts / visits.clamp_min(1)
        if untried_is_uniform:
            matrices.add_((visits == 0).to(counts.dtype), alpha=1 / self.space.states)
        return DenseTransitions(self.space, matrices)


class _SparseCounts:
    """The keys that were seen, in order, and how often."""

    def __init__(self, space: Space, steps: int):
        self.space, self.steps = space, steps
        self.tensors = [
            torch.empty(0, dtype=dtype, device=space.device) for dtype in (torch.int64, space.dtype)
        ]

    def add(self, keys: Tensor, times: int) -> None:
        known, counts = self.tensors
        amounts = torch.cat([counts, counts.new_full(keys.shape, times)])
        self.tensors = list(sum_by_key(torch.cat([known, keys]), amounts))

    def transitions(self, visits: Tensor, untried_is_uniform: bool) -> Transitions:
        keys, counts = self.tensors
        places, successors = keys // self.space.states, keys % self.space.states
        entries = self.space, self.steps, places, successors, counts / visits[places].clamp_min_(1)
        if untried_is_uniform and not visits.all():
            return _WithUniformRows(visits == 0, *entries)
        return SparseTransitions(*entries)


class _WithUniformRows(SparseTransitions):
    """Uniform rows are one rank-one term, so that the matrix stays sparse."""

    def __init__(self, uniform: Tensor, space: Space, steps: int, *entries: Tensor):
        super().__init__(space, steps, *entries)
        self._spread = (
            (uniform.to(space.dtype) / space.states).view(steps, space.batch, -1).unbind()
        )

    def add_expectation(self, step: int, q: Tensor, value: Tensor, discount: float = 1) -> None:
        super().add_expectation(step, q, value, discount)
        spread = self._spread[step % self.steps]
        q.view_as(spread).addcmul_(spread, value.sum(1), value=discount)

    def push(self, step: int, occupancy: Tensor) -> Tensor:
        spread = self._spread[step % self.steps]
        everywhere = (occupancy.view_as(spread) * spread).sum(1).view(-1, 1, 1)
        return super().push(step, occupancy).add_(everywhere)

    def entries(self, step: int) -> tuple[Tensor, Tensor, Tensor]:
        raise NotImplementedError("listing uniform rows would make the model dense")

    def select(self, seeds: Tensor) -> Transitions:
        uniform = torch.stack(self._spread)[:, seeds] > 0
        space = self.space.select(seeds)
        return _WithUniformRows(uniform, space, self.steps, *self._entries_of(seeds))
