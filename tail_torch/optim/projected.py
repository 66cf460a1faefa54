"""Optimizers that keep their parameters in a box or on simplices."""

from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor
from torch.optim.optimizer import ParamsT

from tail_torch.errors import require, require_number
from tail_torch.numerics import exponentiate, reading_is_free, squared_norm
from tail_torch.optim.lean import LeanOptimizer

Group = dict[str, Any]


class ProjectedOptimizer(LeanOptimizer):
    """A `torch.optim.Optimizer` that minimises, unless it is told to `maximize`."""

    def __init__(self, params: ParamsT, maximize: bool, **settings: Any):
        super().__init__(params, {"maximize": maximize, **settings})

    def update(self, parameter: Tensor, gain: Tensor, group: Group) -> None:
        """Move `parameter` in place, given the direction g in which it improves."""
        raise NotImplementedError

    def check(self, group: Group) -> None:
        """Refuse a group's settings if they are wrong."""
        if "lr" in group:
            rate = group["lr"]
            require_number("lr", rate.item() if isinstance(rate, Tensor) else rate)

    def add_param_group(self, param_group: Group) -> None:
        self.check(self.defaults | param_group)
        super().add_param_group(param_group)

    @torch.no_grad()
    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Update each parameter that has a gradient, after `closure`, whose loss is returned."""
        loss = None if closure is None else torch.enable_grad()(closure)()
        for group in self.param_groups:
            for parameter in group["params"]:
                if (gradient := parameter.grad) is not None:
                    self.update(parameter, gradient if group["maximize"] else -gradient, group)
        return loss

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        super().load_state_dict(state_dict)
        for group in self.param_groups:  # A setting that is newer than the file is at its default.
            group.update(self.defaults | group)
        for parameter, state in self.state.items():
            for name, value in state.items():  # A copy, in the parameter's memory order.
                like = parameter if value.shape == parameter.shape else value
                state[name] = torch.empty_like(like).copy_(value)

    def _memory(self, parameter: Tensor, name: str, like: Tensor | None = None) -> Tensor:
        """A part of the parameter's state, which starts at zero."""
        if name not in self.state[parameter]:
            self.state[parameter][name] = torch.zeros_like(parameter if like is None else like)
        return self.state[parameter][name]


class ProjectedGradient(ProjectedOptimizer):
    """x ← project(x + η g), with g the gradient if it maximises, and else its negative.

    Args:
        adaptive: η is lr / √(Σ_{i≤t} ‖g_i‖²), with the norm over one parameter, instead of `lr`.
        batched: a parameter's first axis holds independent problems, each with its own norm.
        optimistic: step from a base point to the next base point, and once more from there to the
            point played. That bets on the next gradient being this one, and damps a game's cycling.
    """

    _set: Mapping[str, Any] = {}
    """The settings that say which set a subclass projects onto."""

    def __init__(
        self,
        params: ParamsT,
        lr: float,
        *,
        maximize: bool = False,
        adaptive: bool = False,
        batched: bool = False,
        optimistic: bool = False,
    ):
        how = {"adaptive": adaptive, "batched": batched, "optimistic": optimistic}
        super().__init__(params, maximize, lr=lr, **how, **self._set)

    def project(self, point: Tensor, group: Group) -> Tensor:
        """Project `point` in place, and return it."""
        raise NotImplementedError

    def update(self, parameter: Tensor, gain: Tensor, group: Group) -> None:
        rate = self._rate(parameter, gain, group)
        if group["optimistic"]:
            if "base" not in self.state[parameter]:
                self.state[parameter]["base"] = parameter.clone()
            parameter.copy_(self.project(self.state[parameter]["base"].addcmul_(gain, rate), group))
        self.project(parameter.addcmul_(gain, rate), group)

    def _rate(self, parameter: Tensor, gain: Tensor, group: Group) -> Tensor:
        if not group["adaptive"]:
            return gain.new_full((), group["lr"])
        latest = squared_norm(gain) if group["batched"] else (gain * gain).sum()
        squares = self._memory(parameter, "squares", like=latest).add_(latest)
        rate = squares.rsqrt().nan_to_num_(posinf=0).mul_(group["lr"])
        return rate.view(-1, *[1] * (gain.dim() - 1)) if group["batched"] else rate


class BoxGradient(ProjectedGradient):
    """x ← clip(x + η g, low, high)."""

    def __init__(self, params: ParamsT, lr: float, low: float = -1, high: float = 1, **how: bool):
        self._set = {"low": low, "high": high}
        super().__init__(params, lr, **how)

    def check(self, group: Group) -> None:
        super().check(group)
        low, high = group["low"], group["high"]
        require(low <= high, f"the box from {low} to {high} is empty")

    def project(self, point: Tensor, group: Group) -> Tensor:
        return point.clamp_(group["low"], group["high"])


class SimplexGradient(ProjectedGradient):
    """x ← the nearest distribution to x + η g, over the last axis."""

    def project(self, point: Tensor, group: Group) -> Tensor:
        # The result is max(x − τ, 0) for the τ that makes it sum to 1. Newton's method from below
        # drops an entry a step until it is exact. That beats a sort for tables of few actions.
        point -= point.amax(-1, True)
        threshold, rounding = point.new_full((), -1), torch.finfo(point.dtype).eps * point.shape[-1]
        for _ in range(point.shape[-1]):
            excess = (point - threshold).clamp_min_(0)
            rise = (excess.sum(-1, True) - 1) / excess.sign_().sum(-1, True)
            threshold = threshold + rise
            if reading_is_free(rise) and rise.max() <= rounding:
                break
        return point.sub_(threshold).clamp_min_(0)


class ExponentiatedGradient(ProjectedGradient):
    """x ∝ x · exp(η g) over the axes `dims`: the projection in relative entropy."""

    def __init__(self, params: ParamsT, lr: float, dims: tuple[int, ...] = (-1,), **how: bool):
        self._set = {"dims": dims}
        super().__init__(params, lr, **how)

    def check(self, group: Group) -> None:
        super().check(group)
        require(not group["optimistic"], "ExponentiatedGradient takes no optimistic steps")

    def update(self, parameter: Tensor, gain: Tensor, group: Group) -> None:
        # Logarithms are kept, so that a weight that underflows can come back.
        if "logits" not in self.state[parameter]:
            usable = (parameter >= 0).all() & (parameter.sum(group["dims"]) > 0).all()
            require(usable, "ExponentiatedGradient must start from probabilities")
            self.state[parameter]["logits"] = parameter.log()
        logits = self.state[parameter]["logits"].addcmul_(gain, self._rate(parameter, gain, group))
        torch.sub(logits, logits.amax(group["dims"], True), out=parameter)
        exponentiate(parameter).div_(parameter.sum(group["dims"], True))
