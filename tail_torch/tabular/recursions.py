"""The forward and the backward recursion. Each is the other's adjoint, to any order.

flow:    μ_h = P_{h−1}ᵀ d_{h−1} + inflow_h     d_h = μ_h π_h + source_h
values:  Q_h = reward_h + P_h V_{h+1}          V_h = Σ_a π_h Q_h + bonus_h
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from tail_torch.tabular.dynamics import Transitions

Backup = Callable[[int, Tensor], Tensor]
"""(h, Q_h [B, S, A]) → V_h [B, S, 1]"""


def run_forward(
    transitions: Transitions, policy: Tensor, inflow: Tensor, source: Tensor | None = None
) -> tuple[Tensor, list[Tensor]]:
    """The table d and each step's μ [B, S, 1], without gradients.

    `inflow` is [B, K, S, 1], for the first K steps. Rows of π may sum to less than 1.
    """
    table = transitions.space.empty()
    with torch.inference_mode():  # Each small call is a sixth quicker.
        inflows, sources = inflow.unbind(1), () if source is None else source.unbind(1)
        push, vectors = transitions.push, transitions.vectors(table)
        reach = [inflows[0]]
        for step, (pairs, choice) in enumerate(zip(table.unbind(1), policy.unbind(1), strict=True)):
            if step:
                reach.append(push(step - 1, vectors[step - 1]))
                if step < len(inflows):
                    reach[step] += inflows[step]
            torch.mul(choice, reach[step], out=pairs)
            if sources:
                pairs += sources[step]
    return table, reach


def run_backward(
    transitions: Transitions, q: Tensor, backup: Backup, discount: float = 1
) -> Tensor:
    """Overwrite the rewards in the table `q` with Q, and return V [B, H, S, 1]; no gradients."""
    with torch.inference_mode():
        add_expectation = transitions.add_expectation
        q_steps, vectors = q.unbind(1), transitions.vectors(q)
        values: list[Tensor] = []
        for step in reversed(range(transitions.space.horizon)):
            if values:
                add_expectation(step, vectors[step], values[-1], discount)
            values.append(backup(step, q_steps[step]))
    return _by_step(values[::-1])


def flow(
    transitions: Transitions, policy: Tensor, inflow: Tensor | None, source: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """The table d, and μ [B, H, S, 1]; differentiable in everything."""
    if inflow is None:
        inflow = torch.zeros_like(policy[:, :1, :, :1])
    return _Flow.apply(transitions, transitions.probabilities, policy, inflow, source)


def values(
    transitions: Transitions, policy: Tensor, reward: Tensor | None, bonus: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """The table Q, and V [B, H, S, 1]; differentiable in everything."""
    return _PolicyValues.apply(transitions, transitions.probabilities, policy, reward, bonus)


class _Flow(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any,
        transitions: Transitions,
        probabilities: Tensor,
        policy: Tensor,
        inflow: Tensor,
        source: Tensor | None,
    ) -> tuple[Tensor, Tensor]:
        occupancy, steps = run_forward(transitions, policy, inflow, source)
        reach = _by_step(steps)
        context.transitions, context.inflow_steps = transitions, inflow.shape[1]
        context.set_materialize_grads(False)
        context.save_for_backward(policy, reach, occupancy if probabilities.requires_grad else None)
        return occupancy, reach

    @staticmethod
    def backward(context: Any, reward: Tensor | None, bonus: Tensor | None) -> Any:
        policy, reach, occupancy = context.saved_tensors
        q, value = values(context.transitions, policy, reward, bonus)
        shared = _shared_gradients(context, occupancy, reach, q, value)
        of_source = q if context.needs_input_grad[4] else None
        return None, *shared, value[:, : context.inflow_steps], of_source


class _PolicyValues(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any,
        transitions: Transitions,
        probabilities: Tensor,
        policy: Tensor,
        reward: Tensor | None,
        bonus: Tensor | None,
    ) -> tuple[Tensor, Tensor]:
        choices = policy.unbind(1)

        def backup(step: int, q: Tensor) -> Tensor:
            value = (q * choices[step]).sum(-1, True)
            return value if bonus is None else value.add_(bonus[:, step])

        q = transitions.space.zeros() if reward is None else transitions.space.table(reward)
        value = run_backward(transitions, q, backup)
        context.transitions = transitions
        context.set_materialize_grads(False)
        context.save_for_backward(policy, q, value)
        return q, value

    @staticmethod
    def backward(context: Any, source: Tensor | None, inflow: Tensor | None) -> Any:
        policy, q, value = context.saved_tensors
        occupancy, reach = flow(context.transitions, policy, inflow, source)
        of_reward = occupancy if context.needs_input_grad[3] else None
        of_bonus = reach if context.needs_input_grad[4] else None
        return None, *_shared_gradients(context, occupancy, reach, q, value), of_reward, of_bonus


def _shared_gradients(
    context: Any, occupancy: Tensor, reach: Tensor, q: Tensor, value: Tensor
) -> tuple[Tensor | None, Tensor | None]:
    """Those of P and of π are the same in both directions: Σ_h d_h ⊗ V_{h+1}, and μ Q."""
    _, of_transitions, of_policy, *_ = context.needs_input_grad
    return (
        context.transitions.gradient(occupancy, value) if of_transitions else None,
        q * reach if of_policy else None,
    )


def _by_step(steps: list[Tensor]) -> Tensor:
    """[B, S, 1] for each step → [B, H, S, 1], with the steps apart in memory as a table's are."""
    return torch.stack(steps).transpose(0, 1)
