"""A conditional logit model with few weights, fitted for each seed by Newton's method."""

import torch
from torch import Tensor

NEWTON_STEPS = 15


def fit_logit(
    clues: Tensor, actions: Tensor, weights: Tensor, prior: Tensor, spread: float
) -> Tensor:
    """The θ ≥ 0 [B, F] with the most Σ_n weight_n log softmax(clues_n θ)[a_n] − ‖θ − prior‖² / 2σ².

    `clues` is [B, N, A, F], `actions` and `weights` are [B, N], and σ is `spread`.
    """
    batch, _, _, size = clues.shape
    rows = clues.flatten(1, 2)
    taken = clues.take_along_dim(actions[..., None, None], 2)[:, :, 0]
    precision = torch.eye(size, dtype=clues.dtype, device=clues.device) / spread**2
    theta = prior.expand(batch, size)
    for _ in range(NEWTON_STEPS):
        chances = (rows @ theta[..., None]).view(clues.shape[:-1]).softmax(-1)[..., None]
        expected = (chances * clues).sum(2)
        gradient = (weights[..., None] * (taken - expected)).sum(1) - (theta - prior) @ precision
        scatter = (
            (clues - expected[:, :, None]) * (chances * weights[..., None, None]).sqrt()
        ).flatten(1, 2)
        movable = (theta > 0) | (gradient > 0)
        curvature = scatter.mT @ scatter * movable[:, None] * movable[..., None] + precision
        step = torch.linalg.solve(curvature, gradient * movable)
        # No score moves by more than 2 in a step, within which the curvature can be trusted.
        theta = (theta + step / (step.abs().sum(1, True) / 2).clamp_min(1)).clamp_min(0)
    return theta
