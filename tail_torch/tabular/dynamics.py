"""Transition probabilities P_h(s'|s,a) of a batch, dense or sparse behind one interface.

Within a step, the pair (s, a) of seed b is *row* (b·A + a)·S + s: its place in a table.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property

import torch
from torch import Tensor

from tail_torch.errors import require_memory
from tail_torch.tabular.space import Space, flatten
from tail_torch.tabular.sparse import (
    compress_rows,
    flat_index,
    row_indices,
    to_entries,
)

DENSE_SHARE = 0.3  # A sparse product costs about three dense ones for each entry.
FEW_ENTRIES = 100_000  # With fewer, a call costs more than its product in either form.


class Transitions(ABC):
    def __init__(self, space: Space, steps: int, vector: tuple[int, ...], probabilities: Tensor):
        self.space, self._vector = space, vector
        self.probabilities = probabilities
        """The numbers as they were given, which gradients reach."""
        self.steps = steps
        """How many steps have probabilities of their own: 1 if stationary, else H."""

    def vectors(self, table: Tensor) -> tuple[Tensor, ...]:
        """A table's steps, shaped for the two products at once: a view costs as much as one."""
        return flatten(table).view(table.shape[1], *self._vector).unbind()

    @abstractmethod
    def add_expectation(self, step: int, q: Tensor, value: Tensor, discount: float = 1) -> None:
        """q(s,a) += discount · Σ_s' P(s'|s,a) value(s'), for a vector q and value [B, S, 1]."""

    @abstractmethod
    def push(self, step: int, occupancy: Tensor) -> Tensor:
        """Σ_{s,a} occupancy(s,a) P(·|s,a): a vector → [B, S, 1]."""

    @abstractmethod
    def gradient(self, occupancy: Tensor, value: Tensor) -> Tensor:
        """Σ_h d_h(s,a) V_{h+1}(s'), shaped as `probabilities`; V is [B, H, S, 1]."""

    @abstractmethod
    def entries(self, step: int) -> tuple[Tensor, Tensor, Tensor]:
        """The rows, next states and probabilities of all possible transitions, sorted by row."""

    @abstractmethod
    def select(self, seeds: Tensor) -> "Transitions":
        """Those of the seeds at these places, which ascend."""

    def compacted(self) -> "Transitions":
        """The same in the faster form, for those that will be used many times."""
        return self

    def split_off_uniform_rows(self) -> tuple["Transitions", Tensor | None]:
        """The part that has `entries`, and [B, 1 or H, S, A] the other pairs, if there are any."""
        return self, None


class DenseTransitions(Transitions):
    def __init__(self, space: Space, matrices: Tensor):
        """`matrices` is [1 or H, 1 or B, A·S, S]; seeds that share one are one matrix product."""
        steps, groups = matrices.shape[:2]
        super().__init__(space, steps, (groups, space.batch // groups, -1), matrices)
        self._forward, self._backward = matrices.detach().unbind(), matrices.detach().mT.unbind()

    def add_expectation(self, step: int, q: Tensor, value: Tensor, discount: float = 1) -> None:
        q.baddbmm_(value.view(*self._vector), self._backward[step % self.steps], alpha=discount)

    def push(self, step: int, occupancy: Tensor) -> Tensor:
        return occupancy.bmm(self._forward[step % self.steps]).view(self.space.batch, -1, 1)

    def gradient(self, occupancy: Tensor, value: Tensor) -> Tensor:
        # The axes u and b are the steps and the seeds that share a matrix.
        shared = self.steps, self.space.horizon // self.steps, *self._vector
        following = torch.cat([value[:, 1:], torch.zeros_like(value[:, :1])], 1)
        pairs, states = flatten(occupancy).view(shared), flatten(following).view(shared)
        return torch.einsum("tugbp,tugbs->tgps", pairs, states)

    def entries(self, step: int) -> tuple[Tensor, Tensor, Tensor]:
        matrix = self._forward[step % self.steps].expand(self.space.batch, -1, -1).flatten(0, 1)
        rows, successors = matrix.nonzero(as_tuple=True)
        return rows, successors, matrix[rows, successors]

    def select(self, seeds: Tensor) -> Transitions:
        matrices = self.probabilities
        if matrices.shape[1] > 1:
            matrices = matrices.index_select(1, seeds)
        return DenseTransitions(self.space.select(seeds), matrices)

    def compacted(self) -> Transitions:
        size = self.probabilities.numel()
        if size < FEW_ENTRIES or self.probabilities.count_nonzero() >= DENSE_SHARE * size:
            return self
        rows = self.probabilities.expand(-1, self.space.batch, -1, -1).flatten(0, 2)
        places, successors = rows.nonzero(as_tuple=True)
        entries = places, successors, rows[places, successors]
        return SparseTransitions(self.space, self.steps, *entries)


class SparseTransitions(Transitions):
    """A block-diagonal matrix [B·A·S, B·S] in compressed rows for each step."""

    def __init__(
        self, space: Space, steps: int, places: Tensor, successors: Tensor, probabilities: Tensor
    ):
        """`places` are the pairs' indices in a flat table of `steps` steps, in ascending order."""
        super().__init__(space, steps, (-1,), probabilities)
        block = space.actions * space.states
        self._size = space.batch * block, space.batch * space.states
        rows = places % self._size[0]
        columns = rows // block * space.states + successors
        sizes = torch.bincount(places // self._size[0], minlength=steps).tolist()
        parts = rows.split(sizes), columns.split(sizes), probabilities.detach().split(sizes)
        self._matrices = [compress_rows(*step, self._size) for step in zip(*parts, strict=True)]

    @cached_property
    def _transposes(self) -> list[Tensor]:
        transposes = []
        for matrix in self._matrices:
            columns, order = matrix.col_indices().sort(stable=True)
            rows, values = row_indices(matrix)[order], matrix.values()[order]
            transposes.append(compress_rows(columns, rows, values, self._size[::-1]))
        return transposes

    def add_expectation(self, step: int, q: Tensor, value: Tensor, discount: float = 1) -> None:
        q.addmv_(self._matrices[step % self.steps], value.view(-1), alpha=discount)

    def push(self, step: int, occupancy: Tensor) -> Tensor:
        matrix = self._transposes[step % self.steps]
        return matrix.mv(occupancy).view(self.space.batch, -1, 1)

    def gradient(self, occupancy: Tensor, value: Tensor) -> Tensor:
        stored = [(row_indices(matrix), matrix.col_indices()) for matrix in self._matrices]
        sums = [value.new_zeros(len(rows)) for rows, _ in stored]
        steps = zip(self.vectors(occupancy)[:-1], self.vectors(value)[1:], strict=True)
        for step, (pairs, states) in enumerate(steps):
            rows, columns = stored[own := step % self.steps]
            sums[own] = sums[own].addcmul(pairs[rows], states[columns])
        return torch.cat(sums)

    def entries(self, step: int) -> tuple[Tensor, Tensor, Tensor]:
        matrix = self._matrices[step % self.steps]
        return row_indices(matrix), matrix.col_indices().long() % self.space.states, matrix.values()

    def select(self, seeds: Tensor) -> Transitions:
        block, steps = self.space.actions * self.space.states, []
        for step in range(self.steps):
            rows, successors, probabilities = self.entries(step)
            owners = rows // block
            rank = torch.searchsorted(seeds, owners).clamp_max_(len(seeds) - 1)
            places, kept = (step * len(seeds) + rank) * block + rows % block, seeds[rank] == owners
            steps.append((places[kept], successors[kept], probabilities[kept]))
        entries = (torch.cat(parts) for parts in zip(*steps, strict=True))
        return SparseTransitions(self.space.select(seeds), self.steps, *entries)


def stack_transitions(space: Space, tables: Sequence[Tensor]) -> Transitions:
    """Batch tensors [1 or H, S, A, S], one for each seed or one for all, in the faster form."""
    first = tables[0]
    possible = len(first.values()) if first.is_sparse else int(first.count_nonzero())
    work = f"the transitions of {space.batch:,} seeds"
    if possible >= DENSE_SHARE * first.numel():
        require_memory(2 * len(tables) * first.numel() * 8, work)
        return as_transitions(space, torch.stack([table.to_dense() for table in tables]))
    require_memory(space.batch * possible * 128, work)
    indices, values = zip(*(to_entries(table.to_sparse()) for table in tables), strict=True)
    seeds = torch.cat([torch.full_like(index[0], seed) for seed, index in enumerate(indices)])
    entries = torch.cat(indices, 1), torch.cat(values)
    return _sparse(space, len(first), seeds if len(tables) > 1 else None, *entries)


def as_transitions(space: Space, tables: Tensor) -> Transitions:
    """From a dense or sparse tensor [..., 1 or H, S, A, S], whose leading axes hold 1 or B."""
    if not tables.is_sparse:
        matrices = tables.reshape(-1, *tables.shape[-4:]).permute(1, 0, 3, 2, 4).contiguous()
        return DenseTransitions(space, matrices.flatten(2, 3).to(space.device, space.dtype))
    (index, probabilities), batch = to_entries(tables), tables.shape[:-4]
    seeds = flat_index(index[:-4], batch) if batch.numel() > 1 else None
    return _sparse(space, tables.shape[-4], seeds, index[-4:], probabilities)


def _sparse(
    space: Space, steps: int, seeds: Tensor | None, index: Tensor, probabilities: Tensor
) -> SparseTransitions:
    """From entries at (h, s, a, s'), each of one of the `seeds`, or with None of them all."""
    step, state, action, successor = index.to(space.device)
    seeds = torch.arange(space.batch, device=space.device)[:, None] if seeds is None else seeds
    places = ((step * space.batch + seeds.to(step)) * space.actions + action) * space.states + state
    places, order = places.flatten().sort(stable=True)
    order %= max(len(step), 1)
    probabilities = probabilities.to(space.device, space.dtype)
    return SparseTransitions(space, steps, places, successor[order], probabilities[order])


class Dynamics:
    """All that a learner with known transitions knows of a task: ρ [B, S, 1] and P."""

    def __init__(self, initial: Tensor, transitions: Transitions):
        self.initial, self.transitions = initial, transitions
        self.space = transitions.space

    def select(self, seeds: Tensor) -> "Dynamics":
        return Dynamics(self.initial[seeds], self.transitions.select(seeds))

    def compacted(self) -> "Dynamics":
        return Dynamics(self.initial, self.transitions.compacted())

    def is_charted(self) -> Tensor:
        """[B, 1 or H, S, 1], 1 where some action leads somewhere: in a learned model, was tried."""
        onward, ones = self.space.zeros(self.transitions.steps), torch.ones_like(self.initial)
        for step, vector in enumerate(self.transitions.vectors(onward)):
            self.transitions.add_expectation(step, vector, ones)
        return onward.amax(-1, True).sign_()
