"""A conditional logit model with few weights, fitted for each seed by Newton's method."""

import torch
from torch import Tensor

NEWTON_STEPS = 15


def fit_logit(
    scores: Tensor, actions: Tensor, weights: Tensor, prior: Tensor, spread: float
) -> Tensor:
    """The θ ≥ 0 [B, F] with most Σ_n weight_n log softmax(scores_n θ)[a_n] − ‖θ − prior‖² / 2σ².

    `scores` is [B, N, A, F], `actions` and `weights` are [B, N], and σ is `spread`.
    """
    batch, count, choices, size = scores.shape
    # Relative to the action taken, and as [B, F, A, N], so that sums over actions are vectorised.
    scores = (
        (scores - scores.take_along_dim(actions[..., None, None], 2)).transpose(1, 3).contiguous()
    )
    columns, weights = scores.flatten(2), weights[:, None]
    precision = torch.eye(size, dtype=scores.dtype, device=scores.device) / spread**2
    theta = prior.expand(batch, size)
    weighted = torch.empty_like(scores)
    settled = torch.finfo(scores.dtype).eps ** 0.5  # The next step would be this one's square.
    for _ in range(NEWTON_STEPS):
        chances = (theta[:, None] @ columns).view(batch, choices, count).softmax(1)
        torch.mul(scores, chances.mul_(weights)[:, None], out=weighted)
        expected = weighted.sum(2)
        gradient = -expected.sum(-1) - (theta - prior) @ precision
        means = expected / weights.masked_fill(weights == 0, 1)
        covariance = weighted.flatten(2) @ columns.mT - expected @ means.mT
        movable = (theta > 0) | (gradient > 0)
        curvature = covariance * movable[:, None] * movable[..., None] + precision
        step = torch.linalg.solve(curvature, gradient * movable)
        # No score moves by more than 2 in a step, within which the curvature can be trusted.
        step /= (step.abs().sum(1, True) / 2).clamp_min(1)
        before, theta = theta, (theta + step).clamp_min(0)
        if (theta - before).abs().max() <= settled:
            break
    return theta
