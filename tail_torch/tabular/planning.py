"""Occupancies, values and plans in given dynamics."""

from typing import Any

import torch
from torch import Tensor

from tail_torch.errors import require
from tail_torch.numerics import exponentiate, least_exponent, needs_gradient
from tail_torch.tabular.dynamics import Dynamics, Transitions
from tail_torch.tabular.recursions import Backup, flow, run_backward, run_forward
from tail_torch.tabular.space import Space, over_actions

FORBIDDEN = -1e30
"""The reward of an action that may not be taken; finite, so that probability 0 cancels it."""
NO_GRADIENT = (
    "planning with a backup of your own has no gradient: use "
    "tail_torch.functional.action_values, or detach what requires one"
)


def occupancy(dynamics: Dynamics, policy: Tensor, source: Tensor | None = None) -> Tensor:
    """d_h(s,a) = μ_h(s) π_h(a|s) + source_h(s,a), the probability of taking a in s at step h."""
    transitions, start = dynamics.transitions, dynamics.initial[:, None]
    if needs_gradient(policy, source, start, transitions.probabilities):
        return flow(transitions, policy, start, source)[0]
    return run_forward(transitions, policy, start, source)[0]


def backward(
    dynamics: Dynamics, reward: Tensor, backup: Backup, discount: float = 1
) -> tuple[Tensor, Tensor]:
    """Q_h = reward_h + discount · P_h V_{h+1} and V_h = backup(h, Q_h), from the last step down.

    Returns the table Q, and V as [B, H, S, 1]. A backup may work in place, so no gradient passes.
    """
    require(not needs_gradient(reward, dynamics.transitions.probabilities), NO_GRADIENT)
    q = forbid_missing_actions(dynamics.space, dynamics.space.table(reward))
    return q, run_backward(dynamics.transitions, q, backup, discount)


def optimal_values(transitions: Transitions, reward: Tensor, soft: bool = False) -> Tensor:
    """Q for V = max_a Q, or if `soft` V = log Σ_a exp Q; differentiable in everything."""
    return _Optimal.apply(transitions, transitions.probabilities, reward, soft)[0]


class _Optimal(torch.autograd.Function):
    """∂V/∂Q is the optimal policy, so the adjoint is that policy's flow."""

    @staticmethod
    def forward(
        context: Any, transitions: Transitions, probabilities: Tensor, reward: Tensor, soft: bool
    ) -> tuple[Tensor, Tensor]:
        q = forbid_missing_actions(transitions.space, transitions.space.table(reward))
        backup = (lambda step, q: softening(step, q.clone())) if soft else maximising
        value = run_backward(transitions, q, backup)
        context.transitions, context.soft = transitions, soft
        context.set_materialize_grads(False)
        context.save_for_backward(q, value)
        return q, value

    @staticmethod
    def backward(context: Any, source: Tensor | None, inflow: Tensor | None) -> Any:
        (q, value), transitions = context.saved_tensors, context.transitions
        if context.soft:
            policy = (q - value).clamp_min(least_exponent(q.dtype)).exp()
        else:
            policy = spread_greedy(q.detach().clone(), value.detach())
        reached, _ = flow(transitions, policy, inflow, source)
        wanted = context.needs_input_grad[1]
        return None, transitions.gradient(reached, value) if wanted else None, reached, None


def forbid_missing_actions(space: Space, table: Tensor) -> Tensor:
    """Overwrite the entries of the actions that the absorbing state lacks."""
    if space.absorbing:
        table[:, :, -1, 1:].fill_(FORBIDDEN)
    return table


def maximising(step: int, q: Tensor) -> Tensor:
    """The backup V = max_a Q."""
    return q.amax(-1, True)


def softening(step: int, q: Tensor) -> Tensor:
    """The backup V = log Σ_a exp Q. It overwrites Q with the soft-optimal policy, exp(Q − V)."""
    best = q.amax(-1, True)
    mass = exponentiate(q.sub_(best)).sum(-1, True)
    q /= mass
    return best.add_(mass.log_())


def following(policy: Tensor) -> Backup:
    """The backup V = Σ_a π Q."""
    require(not needs_gradient(policy), NO_GRADIENT)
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
