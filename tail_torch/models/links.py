"""From a network's outputs into the box or the simplex, with gradients that do not saturate."""

from typing import Any

import torch
from torch import Tensor

from tail_torch.tabular.space import over_actions

LEAST_PROBABILITY = 1e-5


class IntoBox(torch.autograd.Function):
    """clip(x, −1, 1), for a maximiser. Outside the box the gradient counts if it leads back in."""

    @staticmethod
    def forward(context: Any, scores: Tensor) -> Tensor:
        clipped = scores.clamp(-1, 1)
        context.excess = scores - clipped
        return clipped

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        return gradient * (gradient * context.excess <= 0)


class IntoSimplex(torch.autograd.Function):
    """softmax(x), for a minimiser that hands it the advantages of the actions as the gradient.

    They reach the logits as they are, as in mirror descent. Softmax's own derivative scales them
    by π, so an action that was dropped would hardly ever come back. Instead, one that is all but
    dropped is pushed no further.
    """

    @staticmethod
    def forward(context: Any, logits: Tensor) -> Tensor:
        weights = (logits - logits.amax(-1, True)).clamp_min_(-30).exp_()  # No slow subnormals.
        policy = weights.div_(over_actions(weights))
        context.save_for_backward(policy)
        return policy

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        (policy,) = context.saved_tensors
        push = gradient * ((gradient < 0) | (policy > LEAST_PROBABILITY))
        return push.addcmul_(policy, over_actions(push), value=-1)
