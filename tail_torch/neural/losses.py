"""The reward player's losses, and the forms that turn its scores into rewards.

All are pure functions of tensors. A *score* is the reward network's output, high for the expert.
A loss takes the scores [B, N] of the expert's steps and of the learner's, and returns [B].
"""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.functional import softplus

Loss = Callable[[Tensor, Tensor], Tensor]
Form = Callable[[Tensor], Tensor]
"""Scores → rewards. It must not fall as the score rises."""


def mean_difference(expert: Tensor, learner: Tensor) -> Tensor:
    """−f = E_π w − E_expert w, with w the score."""
    return learner.mean(-1) - expert.mean(-1)


def bounded_difference(expert: Tensor, learner: Tensor) -> Tensor:
    """−f with w = tanh(score), in the same box [−1, 1] as a table's."""
    return mean_difference(expert.tanh(), learner.tanh())


def logistic(expert: Tensor, learner: Tensor) -> Tensor:
    """−E_expert log D − E_π log(1 − D), with D = sigmoid(score)."""
    return softplus(-expert).mean(-1) + softplus(learner).mean(-1)


def bounded(scores: Tensor) -> Tensor:
    """tanh(score)"""
    return scores.tanh()


def logit(scores: Tensor) -> Tensor:
    """log D − log(1 − D), which is the score."""
    return scores


def positive(scores: Tensor) -> Tensor:
    """−log(1 − D)"""
    return softplus(scores)


def indicator(scores: Tensor) -> Tensor:
    """1 for a score above 0, and else 0."""
    return (scores > 0).to(scores.dtype)


def gradient_penalty(network: Callable[[Tensor], Tensor], points: Tensor) -> Tensor:
    """E‖∇ network‖² at `points` [B, N, F].

    Without it, w would be +1 on the demonstrated steps and −1 elsewhere, and lead nowhere.
    """
    points = points.detach().requires_grad_()
    (slope,) = torch.autograd.grad(network(points).sum(), points, create_graph=True)
    return slope.square().sum(-1).mean(-1)


def absorbing_score(expert: Tensor, learner: Tensor) -> Tensor:
    """The absorbing state's score, from the shares [B] of each side's steps that enter it.

    It is one cell, so it needs no network: log(expert / learner) is the best logistic score.
    Ending is thus rewarded while the expert does it more often, and punished while less.
    """
    return (expert / learner).log().nan_to_num(nan=-torch.inf)
