"""The forward and the backward recursion, and what is built from them."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from tail_torch.tabular.dynamics import Dynamics
from tail_torch.tabular.space import over_actions

FORBIDDEN = -1e30
"""The reward of an action that may not be taken; finite, so that probability 0 cancels it."""

Backup = Callable[[int, Tensor], Tensor]
"""(h, Q_h [B, S, A]) → V_h [B, S, 1]"""


def backward(
    dynamics: Dynamics, reward: Tensor, backup: Backup, discount: float = 1
) -> tuple[Tensor, Tensor]:
    """Q_h = reward_h + discount · P_h V_{h+1} and V_h = backup(h, Q_h), from the last step down.

    Returns the table Q, and V as [B, H, S, 1].
    """
    q = dynamics.space.table(reward)
    if dynamics.space.absorbing:
        q[:, :, -1, 1:] = FORBIDDEN
    with torch.inference_mode():  # Each small call is a sixth quicker.
        add_expectation = dynamics.transitions.add_expectation
        q_steps, vectors = q.unbind(1), dynamics.transitions.vectors(q)
        values: list[Tensor] = []
        for step in reversed(range(dynamics.space.horizon)):
            if values:
                add_expectation(step, vectors[step], values[-1], discount)
            values.append(backup(step, q_steps[step]))
    return q, torch.stack(values[::-1]).transpose(0, 1)


def forward(
    dynamics: Dynamics, policy: Tensor, source: Tensor | None = None
) -> tuple[Tensor, list[Tensor]]:
    """d_h = μ_h · π_h + source_h and μ_{h+1} = P_hᵀ d_h, from μ_0 = ρ.

    Returns the table d, and each step's μ as [B, S, 1]. Rows of π may sum to less than 1.
    """
    table = dynamics.space.empty()
    with torch.inference_mode():
        sources = None if source is None else source.unbind(1)
        push, vectors = dynamics.transitions.push, dynamics.transitions.vectors(table)
        reach = [dynamics.initial]
        for step, (pairs, choice) in enumerate(zip(table.unbind(1), policy.unbind(1), strict=True)):
            torch.mul(choice, reach[-1], out=pairs)
            if sources is not None:
                pairs += sources[step]
            if step + 1 < dynamics.space.horizon:
                reach.append(push(step, vectors[step]))
    return table, reach


class _Occupancy(torch.autograd.Function):
    """∂⟨g, d^π⟩/∂π_h(a|s) = μ_h(s) Q^π_h(s,a), with Q^π the action values for the reward g."""

    @staticmethod
    def forward(context: Any, policy: Tensor, dynamics: Dynamics, source: Tensor | None) -> Tensor:
        table, context.reach = forward(dynamics, policy, source)
        context.dynamics = dynamics
        context.save_for_backward(policy)
        return table

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        q, _ = backward(context.dynamics, gradient, following(*context.saved_tensors))
        return q.mul_(torch.stack(context.reach).transpose(0, 1)), None, None


def occupancy(dynamics: Dynamics, policy: Tensor, source: Tensor | None = None) -> Tensor:
    """d^π_h(s,a), the probability of taking a in s at step h; differentiable in the policy."""
    if policy.requires_grad:
        return _Occupancy.apply(policy, dynamics, source)
    return forward(dynamics, policy, source)[0]


def maximising(step: int, q: Tensor) -> Tensor:
    """The backup V = max_a Q."""
    return q.amax(-1, True)


def following(policy: Tensor) -> Backup:
    """The backup V = Σ_a π Q."""
    choices = policy.unbind(1)
    return lambda step, q: (q * choices[step]).sum(-1, True)


def start_value(dynamics: Dynamics, values: Tensor) -> Tensor:
    """Σ_s ρ(s) V_0(s): [B, H, S, 1] → [B]."""
    return (dynamics.initial * values[:, 0]).sum((1, 2))


def best_actions(q: Tensor, best: Tensor) -> Tensor:
    """Overwrite `q` with 1 where it ties with `best` [..., 1], and 0 elsewhere.

    Ties are judged up to rounding, which differs with the batch and the device.
    """
    slack = 64 * torch.finfo(q.dtype).eps
    return q.ge_(best.sub(best.abs().add_(1), alpha=slack))


def greedy(q: Tensor, best: Tensor) -> Tensor:
    """Overwrite `q` with the policy that takes the lowest of its best actions."""
    first, *others = best_actions(q, best).unbind(-1)
    if others:
        last = others.pop().fill_(1).sub_(first)  # It keeps what the others leave.
        for action in others:
            last -= action.mul_(last)
    return q


def spread_greedy(q: Tensor, best: Tensor) -> Tensor:
    """Overwrite `q` with the policy that is uniform over its best actions."""
    chosen = best_actions(q, best)
    return chosen.div_(over_actions(chosen))


def plan(dynamics: Dynamics, reward: Tensor) -> tuple[Tensor, Tensor]:
    """An optimal policy for `reward`, ties going to the lowest action, and its value [B]."""
    q, values = backward(dynamics, reward, maximising)
    return greedy(q, values), start_value(dynamics, values)
