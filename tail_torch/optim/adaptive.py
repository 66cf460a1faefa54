"""Optimistic optimizers that find a step size for each entry or each cell."""

import torch
from torch import Tensor
from torch.optim.optimizer import ParamsT

from tail_torch.optim.projected import (
    BoxGradient,
    Group,
    ProjectedGradient,
    ProjectedOptimizer,
    SimplexGradient,
)

MEMORY = 100  # Steps in a root mean square.


class _Adaptive(ProjectedGradient):
    """Optimistic steps of η = lr / √(Σ_{i≤t} |g_i − g_{i−1}|²).

    The step shrinks only as far as the bet on the last gradient has failed, and does not depend
    on the gradient's scale, which spans many orders of magnitude within one table.
    """

    def __init__(self, params: ParamsT, lr: float, maximize: bool = False):
        super().__init__(params, lr, maximize=maximize, optimistic=True)

    def _squared(self, change: Tensor) -> Tensor:
        return change.square_()

    def _rate(self, parameter: Tensor, gain: Tensor, group: Group) -> Tensor:
        last = self._memory(parameter, "last")
        latest = self._squared(gain - last)
        surprise = self._memory(parameter, "surprise", like=latest).add_(latest)
        last.copy_(gain)
        rounding = 100 * torch.finfo(gain.dtype).eps  # Not to be blown up into a full step.
        return surprise.add(rounding**2).rsqrt_().mul_(group["lr"])


class AdaptiveFree(_Adaptive):
    """Without bounds, with a step size for each entry."""

    def project(self, point: Tensor, group: Group) -> Tensor:
        return point


class AdaptiveBox(_Adaptive, BoxGradient):
    """Within [−1, 1], with a step size for each entry."""


class AdaptiveSimplex(_Adaptive, SimplexGradient):
    """On simplices over the last axis, with a step size for each simplex."""

    def _squared(self, change: Tensor) -> Tensor:
        return change.square_().amax(-1, True)


class OptimisticRMS(ProjectedOptimizer):
    """x ← x + lr (2 u_t − u_{t−1}), with u the gradient over its recent root mean square.

    Its steps never shrink, which keeps a deep network learning, but keeps a linear one from
    settling at the game's solution.
    """

    def __init__(self, params: ParamsT, lr: float, maximize: bool = False):
        super().__init__(params, maximize, lr=lr)

    def update(self, parameter: Tensor, gain: Tensor, group: Group) -> None:
        count = self._memory(parameter, "count", like=gain.new_empty(())).add_(1).clamp_max_(MEMORY)
        squares = self._memory(parameter, "squares").lerp_(gain.square(), count.reciprocal())
        step, last = gain / squares.sqrt().add_(1e-8), self._memory(parameter, "last")
        parameter.add_(step, alpha=2 * group["lr"]).sub_(last, alpha=group["lr"])
        last.copy_(step)
