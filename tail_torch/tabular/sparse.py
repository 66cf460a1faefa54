"""Sparse tensors from their entries and back, with derivatives of every order.

torch's own constructor has a first derivative, and gives 0 for the second without a word.
"""

import warnings
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from tail_torch.numerics import needs_gradient


def from_entries(places: Tensor, values: Tensor, shape: Sequence[int]) -> Tensor:
    """The sparse tensor with `values` [N] at `places` [axes, N]; those that repeat are summed."""
    tensor = _build(places, values.detach(), shape).coalesce()
    if not needs_gradient(values):
        return tensor
    return _Scatter.apply(tensor, sum_by_key(flat_index(places, shape), values)[1])


def to_entries(tensor: Tensor) -> tuple[Tensor, Tensor]:
    """The places [axes, N] and the values [N] that a sparse tensor stores, in order."""
    tensor = tensor.coalesce()
    values = _Gather.apply(tensor.detach(), tensor) if needs_gradient(tensor) else tensor.values()
    return tensor.indices(), values


def flat_index(places: Tensor, shape: Sequence[int]) -> Tensor:
    """Where `places` [axes, N] lie among the flattened entries of `shape`."""
    index = places.new_zeros(places.shape[1])
    for axis, size in zip(places, shape, strict=True):
        index = index * size + axis
    return index


def sum_by_key(keys: Tensor, amounts: Tensor) -> tuple[Tensor, Tensor]:
    """The distinct keys in order, and the sum of each one's amounts."""
    distinct, position = keys.unique(return_inverse=True)
    return distinct, amounts.new_zeros(len(distinct)).index_add_(0, position, amounts)


def compress_rows(rows: Tensor, columns: Tensor, values: Tensor, size: tuple[int, int]) -> Tensor:
    """A matrix in compressed rows, from entries that are sorted by row."""
    starts = rows.new_zeros(size[0] + 1, dtype=torch.int32)
    starts[1:] = torch.bincount(rows, minlength=size[0]).cumsum(0)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # "CSR is in beta"
        return torch.sparse_csr_tensor(starts, columns.int(), values, size, check_invariants=False)


def row_indices(matrix: Tensor) -> Tensor:
    """The row of each entry of a matrix in compressed rows."""
    return torch.repeat_interleave(matrix.crow_indices().diff().long())


class _Scatter(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, pattern: Tensor, values: Tensor) -> Tensor:
        context.pattern = pattern
        return _build(pattern.indices(), values.clone(), pattern.shape, is_coalesced=True)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[None, Tensor]:
        return None, _Gather.apply(context.pattern, gradient)


class _Gather(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, pattern: Tensor, tensor: Tensor) -> Tensor:
        context.pattern, context.sparse = pattern, tensor.is_sparse
        return tensor.sparse_mask(pattern).coalesce().values().clone()

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[None, Tensor]:
        scattered = _Scatter.apply(context.pattern, gradient)
        return None, scattered if context.sparse else scattered.to_dense()


def _build(
    places: Tensor, values: Tensor, shape: Sequence[int], is_coalesced: bool | None = None
) -> Tensor:
    return torch.sparse_coo_tensor(
        places,
        values,
        tuple(shape),
        device=values.device,
        check_invariants=False,
        is_coalesced=is_coalesced,
    )
