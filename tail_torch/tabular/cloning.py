"""Policies cloned from counts of demonstrated actions, and sharing those counts across steps."""

import torch
from torch import Tensor

from tail_torch.errors import require_choice
from tail_torch.randomness import Streams
from tail_torch.tabular.space import Space
from tail_torch.tabular.validation import validation_folds
from tail_torch.trajectories import Trajectories

DECAYS = 0.0, 0.3, 0.8, 1.0
"""The values of λ that are tried."""


def require_share_steps(value: object) -> None:
    require_choice("share_steps", value, ("auto", True, False))


def known_policy(space: Space, counts: Tensor) -> Tensor:
    """Action frequencies in the cells that have counts, and zero rows elsewhere."""
    policy = space.normalise(counts, fallback=counts.new_zeros(()))
    if space.absorbing:
        policy[:, :, -1] = space.uniform[:, :, -1]
    return policy


def share(counts: Tensor, decay: float | Tensor) -> Tensor:
    """Σ_h' λ^|h − h'| counts_h', by a scan from each end. λ is a number, or [B, 1, 1]."""
    decay = torch.as_tensor(decay, dtype=counts.dtype, device=counts.device)
    # Far from any count the sum would pass through subnormal numbers, which are very slow.
    floor = torch.finfo(counts.dtype).tiny ** 0.5
    shared = counts.clone()
    steps, own = shared.unbind(1), counts.unbind(1)
    for step in range(1, len(steps)):
        torch.threshold_(steps[step].addcmul_(steps[step - 1], decay), floor, 0)
    later = torch.zeros_like(own[0])
    for step in reversed(range(len(steps) - 1)):
        steps[step].add_(torch.threshold_(later.add_(own[step + 1]).mul_(decay), floor, 0))
    return shared


def choose_decay(demos: Trajectories, counts: Tensor, streams: Streams) -> Tensor:
    """[B, 1, 1] the λ with the least Brier score on held-out trajectories; ties to the smallest."""
    scores = counts.new_zeros(len(DECAYS), demos.space.batch)
    for fold in validation_folds(demos, counts, streams):
        for score, decay in zip(scores, DECAYS, strict=True):
            weights = fold.new.rows(share(fold.counts, decay) if decay else fold.counts)
            weights += weights.sum(-1, True) == 0
            forecast = weights / weights.sum(-1, True)
            brier = forecast.square().sum(-1) - 2 * fold.new.chosen(forecast)
            score += (brier * fold.new.valid).sum(1)
    tied = scores <= scores.amin(0) + 1e-4
    return scores.new_tensor(DECAYS)[tied.int().argmax(0)].view(-1, 1, 1)


def borrowing_policy(space: Space, counts: Tensor, decay: float | Tensor) -> Tensor:
    """`known_policy`, where a cell without counts borrows from its state's other steps."""
    return space.normalise(counts, fallback=known_policy(space, share(counts, decay)))
