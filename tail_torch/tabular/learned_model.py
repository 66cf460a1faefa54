"""Dynamics estimated from the transitions that were seen."""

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
from tail_torch.tabular.uniform_rows import WithUniformRows
from tail_torch.trajectories import UNOBSERVED, Trajectories

DENSE_STATES = 32  # Up to here, dense counts are quicker to update than sorted ones.
SMALL_MODEL = (
    24  # So they are up to this × DENSE_STATES² entries in all, where calls cost the most.
)


class LearnedModel:
    """Counts starts and transitions; pooled over the steps if the task is stationary."""

    def __init__(self, space: Space):
        self.space, self.steps = space, 1 if space.stationary else space.horizon
        self.visits = space.zeros(self.steps)
        """n(s,a) as [B, 1 or H, S, A]."""
        self._starts = self.visits.new_zeros(space.batch, space.states)
        small = self.visits.numel() * space.states <= SMALL_MODEL * DENSE_STATES**2
        counts = _DenseCounts if small or space.states <= DENSE_STATES else _SparseCounts
        self._counts = counts(space, self.visits)
        if space.absorbing:  # Always known to lead to itself.
            places = torch.arange(self.visits.numel(), device=space.device)
            places = places[space.own_states :: space.states]
            self._count(places, places % space.states, self.visits.new_ones(len(places)))

    @classmethod
    def of(cls, trajectories: Trajectories) -> "LearnedModel":
        model = cls(trajectories.space)
        model.add(trajectories)
        return model

    @torch.inference_mode()
    def add(self, trajectories: Trajectories, times: int = 1) -> None:
        states, actions = trajectories.states, trajectories.actions
        starts = states[..., 0].long()
        self._starts.scatter_add_(1, starts, self._starts.new_full(starts.shape, times))
        places = self.space.index(states[..., :-1], actions, pooled=self.steps == 1)
        successors = states[..., 1:].flatten()
        amounts = (successors != UNOBSERVED).to(self.space.dtype).mul_(times)
        self._count(places.flatten().clamp_min_(0).long(), successors.clamp_min(0), amounts)

    def coverage(self) -> Tensor:
        """[B] the share of the pairs that were tried."""
        return (self.visits[:, :, : self.space.own_states] > 0).double().mean((1, 2, 3))

    def dynamics(self, untried_is_uniform: bool = True) -> Dynamics:
        """(ρ̂, P̂)"""
        initial = self._starts + (self._starts.sum(1, keepdim=True) == 0)
        initial /= initial.sum(1, keepdim=True)
        return Dynamics(initial[..., None], self.transitions(untried_is_uniform))

    def transitions(self, untried_is_uniform: bool = True) -> Transitions:
        """P̂. An untried pair leads anywhere alike, or else nowhere: its mass is lost.

        It may share memory with the model, and so holds only until the next `add`.
        """
        return self._counts.transitions(untried_is_uniform)

    def without(self, held: Trajectories | None) -> Dynamics:
        """The dynamics had `held`, which were added, not been seen. Untried pairs lead nowhere."""
        model = self
        if held is not None:
            model = LearnedModel(self.space)
            model.load_state_dict(self.state_dict())
            model.add(held, times=-1)
        return model.dynamics(untried_is_uniform=False)

    def state_dict(self) -> dict[str, Any]:
        return {"visits": self.visits, "starts": self._starts, "counts": self._counts.tensors()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.visits.copy_(state["visits"])
        self._starts.copy_(state["starts"])
        self._counts.load([tensor.to(self.space.device) for tensor in state["counts"]])

    def _count(self, places: Tensor, successors: Tensor, amounts: Tensor) -> None:
        flatten(self.visits).index_add_(0, places, amounts)
        self._counts.add(places, torch.add(successors, places, alpha=self.space.states), amounts)


class _DenseCounts:
    """A transition's *key* is its pair's place in a flat table × S + the next state."""

    def __init__(self, space: Space, visits: Tensor):
        self.space, self._visits = space, flatten(visits)[:, None]
        self._shape = visits.shape[1], space.batch, -1, space.states
        self._counts = visits.new_zeros(visits.numel(), space.states)
        self._shares = torch.zeros_like(self._counts)
        self._tried = DenseTransitions(space, self._shares.view(self._shape))

    def add(self, places: Tensor, keys: Tensor, amounts: Tensor) -> None:
        self._counts.view(-1).index_add_(0, keys, amounts)
        if len(places) >= len(self._counts):
            torch.div(self._counts, self._visits.clamp_min(1), out=self._shares)
        else:  # An episode changes few rows.
            counts, visits = (part.index_select(0, places) for part in (self._counts, self._visits))
            self._shares.index_copy_(0, places, counts.div_(visits.clamp_min_(1)))

    def transitions(self, untried_is_uniform: bool) -> Transitions:
        if not untried_is_uniform:
            return self._tried
        shares = self._shares + (self._visits == 0).to(self.space.dtype) / self.space.states
        return DenseTransitions(self.space, shares.view(self._shape))

    def tensors(self) -> list[Tensor]:
        return [self._counts.view(self._shape)]

    def load(self, tensors: list[Tensor]) -> None:
        if len(tensors) == 1:
            self._counts.view(self._shape).copy_(tensors[0])
        else:  # Format 1 holds a small model of many states as keys and counts.
            keys, counts = tensors
            self._counts.zero_().put_(keys, counts)
        torch.div(self._counts, self._visits.clamp_min(1), out=self._shares)


class _SparseCounts:
    """The keys that were seen, in order, and how often."""

    def __init__(self, space: Space, visits: Tensor):
        self.space, self._visits = space, visits
        self._keys, self._counts = visits.new_empty(0, dtype=torch.int64), visits.new_empty(0)

    def add(self, places: Tensor, keys: Tensor, amounts: Tensor) -> None:
        seen = amounts != 0
        self._keys, self._counts = sum_by_key(
            torch.cat([self._keys, keys[seen]]), torch.cat([self._counts, amounts[seen]])
        )

    def transitions(self, untried_is_uniform: bool) -> Transitions:
        places, successors = self._keys // self.space.states, self._keys % self.space.states
        shares = self._counts / flatten(self._visits)[places].clamp_min_(1)
        listed = SparseTransitions(self.space, self._visits.shape[1], places, successors, shares)
        if untried_is_uniform and not self._visits.all():
            return WithUniformRows(listed, self._visits == 0)
        return listed

    def tensors(self) -> list[Tensor]:
        return [self._keys, self._counts]

    def load(self, tensors: list[Tensor]) -> None:
        self._keys, self._counts = tensors
