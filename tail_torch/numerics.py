"""Small operations on tensors, which tables, networks and optimizers share."""

import math

import torch
from torch import Tensor


def inner(left: Tensor, right: Tensor) -> Tensor:
    """⟨left, right⟩ for each seed: [B, ...] → [B]."""
    return total(left * right)


def total(table: Tensor) -> Tensor:
    """The sum for each seed: [B, ...] → [B]."""
    return table.sum(tuple(range(1, table.dim()))) if table.dim() > 1 else table


def squared_norm(table: Tensor) -> Tensor:
    """⟨table, table⟩ for each seed, in one pass along its memory: [B, ...] → [B]."""
    axes = sorted(range(table.dim()), key=table.stride, reverse=True)
    within = axes[axes.index(0) + 1 :]
    return total((torch.linalg.vector_norm(table, dim=within) if within else table).square())


def least_exponent(dtype: torch.dtype) -> float:
    """Below this, exp would lead on to subnormal numbers, which are very slow."""
    return math.log(torch.finfo(dtype).tiny) / 4


def exponentiate(logits: Tensor) -> Tensor:
    """exp, in place, that gives 0 below `least_exponent`."""
    floor = least_exponent(logits.dtype)
    return torch.threshold_(logits.clamp_min_(floor - 1).exp_(), math.exp(floor), 0)


def needs_gradient(*tensors: Tensor | None) -> bool:
    return torch.is_grad_enabled() and any(t is not None and t.requires_grad for t in tensors)


def reading_is_free(tensor: Tensor) -> bool:
    """On a GPU, reading a value waits for all the work before it, and cannot be captured."""
    return tensor.is_cpu
