"""Optimizers that keep their parameters in a box or on simplices."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

from tail_torch.numerics import exponentiate, total
from tail_torch.optim.lean import LeanOptimizer
from tail_torch.tabular.space import select_seeds


class ProjectedOptimizer(LeanOptimizer):
    """Parameters have a leading axis of seeds, which are stepped independently."""

    def __init__(self, params: Iterable[Tensor], maximize: bool, **settings: Any):
        super().__init__(params, {"maximize": maximize, **settings})

    def update(self, parameter: Tensor, gain: Tensor, group: dict[str, Any]) -> None:
        """Move `parameter` in place, given the direction g in which it improves."""
        raise NotImplementedError

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for parameter in group["params"]:
                if parameter.grad is not None:
                    gain = parameter.grad if group["maximize"] else -parameter.grad
                    self.update(parameter, gain, group)

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        super().load_state_dict(state_dict)
        for parameter, state in self.state.items():
            for name, value in state.items():  # Back into the parameter's memory order.
                if value.shape == parameter.shape:
                    state[name] = torch.empty_like(parameter).copy_(value)

    def narrow(self, seeds: Tensor) -> nn.Parameter:
        """Go on with only the `seeds` of the one parameter, and return its replacement."""
        (group,) = self.param_groups
        (whole,) = group["params"]
        part, state = nn.Parameter(select_seeds(whole.detach(), seeds)), self.state.pop(whole, {})
        group["params"] = [part]
        self.state[part] = {name: select_seeds(value, seeds) for name, value in state.items()}
        return part

    def _memory(self, parameter: Tensor, name: str) -> Tensor:
        if name not in self.state[parameter]:
            self.state[parameter][name] = torch.zeros_like(parameter)
        return self.state[parameter][name]


class ProjectedGradient(ProjectedOptimizer):
    """x ← project(x + η g).

    η is `lr`, or if `adaptive` lr / √(Σ_{i≤t} ‖g_i‖²). An `optimistic` step is taken twice, once
    from a base point to the next base point and once more from there to the point played: it
    bets that the next gradient equals this one, which damps the cycling of a game.
    """

    def __init__(
        self,
        params: Iterable[Tensor],
        lr: float,
        *,
        maximize: bool = False,
        adaptive: bool = False,
        optimistic: bool = False,
        **settings: Any,
    ):
        super().__init__(
            params, maximize, lr=lr, adaptive=adaptive, optimistic=optimistic, **settings
        )

    def project(self, point: Tensor, group: dict[str, Any]) -> Tensor:
        """Project `point` in place, and return it."""
        raise NotImplementedError

    def update(self, parameter: Tensor, gain: Tensor, group: dict[str, Any]) -> None:
        rate = self._rate(parameter, gain, group)
        if group["optimistic"]:
            if "base" not in self.state[parameter]:
                self.state[parameter]["base"] = parameter.clone()
            parameter.copy_(self.project(self.state[parameter]["base"].addcmul_(gain, rate), group))
        self.project(parameter.addcmul_(gain, rate), group)

    def _rate(self, parameter: Tensor, gain: Tensor, group: dict[str, Any]) -> Tensor:
        if not group["adaptive"]:
            return gain.new_full((), group["lr"])
        state = self.state[parameter]
        squares = total(gain * gain)
        state["squares"] = squares.add_(state["squares"]) if "squares" in state else squares
        rate = squares.rsqrt().nan_to_num_(posinf=0).mul_(group["lr"])
        return rate.view(-1, *[1] * (gain.dim() - 1))


class BoxGradient(ProjectedGradient):
    """x ← clip(x + η g, low, high)."""

    def __init__(
        self, params: Iterable[Tensor], lr: float, low: float = -1, high: float = 1, **how: bool
    ):
        super().__init__(params, lr, low=low, high=high, **how)

    def project(self, point: Tensor, group: dict[str, Any]) -> Tensor:
        return point.clamp_(group["low"], group["high"])


class SimplexGradient(ProjectedGradient):
    """x ← the nearest distribution to x + η g, over the last axis."""

    def project(self, point: Tensor, group: dict[str, Any]) -> Tensor:
        # The result is max(x − τ, 0) for the τ that makes it sum to 1. Newton's method from below
        # drops an entry a step until it is exact. That beats a sort for tables of few actions.
        point -= point.amax(-1, True)
        threshold = point.new_full((), -1)
        for _ in range(point.shape[-1]):
            excess = (point - threshold).clamp_min_(0)
            rise = (excess.sum(-1, True) - 1) / excess.sign_().sum(-1, True)
            threshold = threshold + rise
            if rise.max() <= torch.finfo(point.dtype).eps * point.shape[-1]:
                break
        return point.sub_(threshold).clamp_min_(0)


class ExponentiatedGradient(ProjectedGradient):
    """x ∝ x · exp(η g) over the axes `dims`: the projection in relative entropy."""

    def __init__(
        self,
        params: Iterable[Tensor],
        lr: float,
        dims: tuple[int, ...] = (-1,),
        *,
        maximize: bool = False,
        adaptive: bool = False,
    ):
        super().__init__(params, lr, maximize=maximize, adaptive=adaptive, dims=dims)

    def update(self, parameter: Tensor, gain: Tensor, group: dict[str, Any]) -> None:
        # Logarithms are kept, so that a weight that underflows can come back.
        if "logits" not in self.state[parameter]:
            self.state[parameter]["logits"] = parameter.log()
        logits = self.state[parameter]["logits"].addcmul_(gain, self._rate(parameter, gain, group))
        torch.sub(logits, logits.amax(group["dims"], True), out=parameter)
        exponentiate(parameter).div_(parameter.sum(group["dims"], True))
