"""Predictive regret matching⁺ as optimizers: they need no step size."""

import torch
from torch import Tensor
from torch.optim.optimizer import ParamsT

from tail_torch.optim.projected import Group, ProjectedOptimizer


def match_regrets(play: Tensor, weights: Tensor, total_weight: Tensor) -> Tensor:
    """play ← weights / total_weight, but left as it is where the total is lost in rounding."""
    inertia = torch.finfo(play.dtype).eps ** 0.75
    return torch.add(weights, play, alpha=inertia, out=play).div_(total_weight.add_(inertia))


class BoxRegretMatching(ProjectedOptimizer):
    """Predictive regret matching⁺ for each coordinate of x, as a mixture of −1 and +1.

    With r the latest regret of each choice: R ← max(R + r, 0), and play ∝ max(R + r, 0).
    """

    def __init__(self, params: ParamsT, *, maximize: bool = False):
        super().__init__(params, maximize)

    def update(self, parameter: Tensor, gain: Tensor, group: Group) -> None:
        high, low = (
            _predict(self._memory(parameter, name), torch.rsub(parameter, choice).mul_(gain))
            for name, choice in (("high", 1), ("low", -1))
        )
        match_regrets(parameter, high.sub_(low), low.mul_(2).add_(high))


class SimplexRegretMatching(ProjectedOptimizer):
    """Predictive regret matching⁺ over the last axis; see `BoxRegretMatching`."""

    def __init__(self, params: ParamsT, *, maximize: bool = False):
        super().__init__(params, maximize)

    def regrets(self, parameter: Tensor) -> Tensor:
        return self._memory(parameter, "regrets")

    def update(self, parameter: Tensor, gain: Tensor, group: Group) -> None:
        self.update_part(parameter, self.regrets(parameter), gain)

    @staticmethod
    def update_part(play: Tensor, regrets: Tensor, gain: Tensor) -> Tensor:
        """Update a slice of a parameter and of its regrets, for gains that come slice by slice."""
        weights = _predict(regrets, gain - (play * gain).sum(-1, True))
        return match_regrets(play, weights, weights.sum(-1, True))


def _predict(regrets: Tensor, latest: Tensor) -> Tensor:
    """Add `latest` to `regrets`, and overwrite it with the regrets if it were to repeat."""
    return latest.add_(regrets.add_(latest).clamp_min_(0)).clamp_min_(0)
