"""The package's recursions as differentiable functions of plain tensors.

Leading batch axes broadcast, and so does a step axis of length 1. `transitions` is [S, A, S] or
[..., H, S, A, S], dense or sparse; or a task's `dynamics.transitions`, whose seeds are the one
batch axis. Gradients of every order reach every tensor. Rows need not sum to 1.
"""

from collections.abc import Mapping
from functools import reduce

import numpy as np
import torch
from torch import Tensor

from tail_torch.errors import InputError, require, require_number
from tail_torch.tabular.dynamics import Transitions, as_transitions
from tail_torch.tabular.planning import forbid_missing_actions, optimal_values
from tail_torch.tabular.recursions import flow, values
from tail_torch.tabular.space import Space
from tail_torch.tabular.sparse import from_entries, to_entries

__all__ = ["action_values", "objective", "occupancy"]


def occupancy(policy: Tensor, transitions: Tensor | Transitions, initial: Tensor) -> Tensor:
    """d_h(s,a) [..., H, S, A], the probability that `policy` takes a in s at step h.

    d_h = μ_h π_h and μ_{h+1} = P_hᵀ d_h, for `policy` [..., H, S, A] and μ_0 = `initial` [..., S].
    """
    batch = _Batch(transitions, {"policy": policy}, initial=initial)
    start = batch.flatten(initial, batch.space.states)[:, None, :, None]
    return batch.restore(flow(batch.transitions, batch.table(policy), start)[0])


def action_values(
    reward: Tensor,
    transitions: Tensor | Transitions,
    policy: Tensor | None = None,
    temperature: float | Tensor = 0,
) -> Tensor:
    """Q_h = reward_h + P_h V_{h+1} as [..., H, S, A], for `reward` [..., H, S, A].

    V is Σ_a π Q for a `policy`, and else max_a Q. A `temperature` τ > 0, one number or one for
    each of the batch, makes it τ log Σ_a exp(Q / τ), whose policy is softmax(Q / τ).
    """
    tau = _checked_temperature(temperature)
    require(policy is None or tau is None, "give a policy or a temperature, not both")
    tables = {"reward": reward} | ({} if policy is None else {"policy": policy})
    batch = _Batch(transitions, tables, temperature=tau)
    if policy is not None:
        q, _ = values(batch.transitions, batch.table(policy), batch.table(reward))
    elif tau is None:
        q = optimal_values(batch.transitions, batch.table(reward))
    else:
        tau = batch.flatten(tau).view(-1, 1, 1, 1)
        q = tau * optimal_values(batch.transitions, batch.table(reward) / tau, soft=True)
    if batch.space.absorbing:
        q = forbid_missing_actions(batch.space, q.clone())
    return batch.restore(q)


def objective(reward: Tensor, expert: Tensor, learner: Tensor) -> Tensor:
    """f = ⟨w, d_expert − d_learner⟩, which the reward maximises and the policy minimises.

    The arguments broadcast to [..., H, S, A], and the result is [...].
    """
    try:
        return (reward * (expert - learner)).sum((-3, -2, -1))
    except (RuntimeError, IndexError):
        shapes = {"reward": reward.shape, "expert": expert.shape, "learner": learner.shape}
        require(len(_broadcast(shapes, "shapes")) >= 3, "the occupancies must be [..., H, S, A]")
        raise


class _Batch:
    """Checks a call's shapes, and lays its leading axes out as the seeds of one `Space`."""

    def __init__(
        self,
        transitions: Tensor | Transitions,
        tables: dict[str, Tensor],
        initial: Tensor | None = None,
        temperature: Tensor | None = None,
    ):
        given = tables | ({} if initial is None else {"initial": initial})
        for name, tensor in given.items():
            require(isinstance(tensor, Tensor), f"{name} must be a tensor, not {_kind(tensor)}")
        if isinstance(transitions, Transitions):
            *outer, states, actions = transitions.space.shape
        else:
            transitions = _with_step_axis(transitions)
            *outer, states, actions, _ = transitions.shape

        axes = {"transitions": tuple(outer)}
        for name, table in tables.items():
            require(
                table.dim() >= 3 and table.shape[-2:] == (states, actions),
                f"{name} must have the shape [..., H, {states}, {actions}], as the transitions "
                f"have {states} states and {actions} actions, not {list(table.shape)}",
            )
            axes[name] = table.shape[:-2]
        if initial is not None:
            require(
                initial.shape[-1:] == (states,),
                f"initial must have the shape [..., {states}], not {list(initial.shape)}",
            )
            axes["initial"] = *initial.shape[:-1], 1
        if temperature is not None:
            axes["temperature"] = *temperature.shape, 1
        joint = _broadcast(axes, "batch and step axes")
        require(joint.numel() * states * actions, "no axis may be empty")
        self.shape = joint[:-1]

        if isinstance(transitions, Transitions):
            require(
                list(joint) == outer,
                f"the task has {outer[0]} seeds and {outer[1]} steps, not the axes {list(joint)}",
            )
        else:
            dtype = reduce(
                torch.promote_types, (t.dtype for t in given.values()), transitions.dtype
            )
            dtype = dtype if dtype.is_floating_point else torch.get_default_dtype()
            sizes = self.shape.numel(), joint[-1], states, actions
            space = Space(*sizes, dtype=dtype, device=transitions.device, check=False)
            transitions = as_transitions(space, _for_all_or_each(transitions, self.shape))
        self.transitions, self.space = transitions, transitions.space

    def flatten(self, tensor: Tensor, *sizes: int) -> Tensor:
        """[..., *sizes] → [B, *sizes]"""
        tensor = tensor.to(self.space.device, self.space.dtype)
        return tensor.expand((*self.shape, *sizes)).reshape(-1, *sizes)

    def table(self, tensor: Tensor) -> Tensor:
        return self.flatten(tensor, *self.space.shape[1:])

    def restore(self, table: Tensor) -> Tensor:
        return table.contiguous().view(*self.shape, *table.shape[1:])


def _with_step_axis(transitions: Tensor) -> Tensor:
    require(
        isinstance(transitions, Tensor), f"transitions must be a tensor, not {_kind(transitions)}"
    )
    require(
        transitions.dim() >= 3 and transitions.shape[-3] == transitions.shape[-1],
        f"transitions must be [S, A, S] or [..., H, S, A, S], not {list(transitions.shape)}",
    )
    require(
        transitions.layout == torch.strided
        or (transitions.is_sparse and not transitions.dense_dim()),
        "sparse transitions must list single entries, as those of sparse_transitions do",
    )
    return _broadcast_to(transitions, (1,)) if transitions.dim() == 3 else transitions


def _for_all_or_each(transitions: Tensor, batch: torch.Size) -> Tensor:
    if transitions.shape[:-4].numel() in (1, batch.numel()):
        return transitions
    return _broadcast_to(transitions, (*batch, transitions.shape[-4]))


def _broadcast_to(transitions: Tensor, outer: tuple[int, ...]) -> Tensor:
    """To [*outer, S, A, S]. torch's own broadcasting has no gradient for sparse tensors."""
    shape = *outer, *transitions.shape[-3:]
    if not transitions.is_sparse:
        return transitions.expand(shape)
    places, probabilities = to_entries(transitions)
    new = len(shape) - transitions.dim()
    places = torch.cat([places.new_zeros(new, len(probabilities)), places])
    for axis, (own, size) in enumerate(zip((1,) * new + transitions.shape, shape, strict=True)):
        if own < size:
            copies = torch.arange(size, device=places.device).repeat_interleave(len(probabilities))
            places, probabilities = places.repeat(1, size), probabilities.repeat(size)
            places[axis] = copies
    return from_entries(places, probabilities, shape)


def _checked_temperature(temperature: float | Tensor) -> Tensor | None:
    """None for 0, which is the hard maximum."""
    if not isinstance(temperature, Tensor):
        require_number("temperature", temperature)
        return torch.tensor(temperature, dtype=torch.float64) if temperature else None
    if not temperature.requires_grad and not temperature.any():
        return None
    positive = (temperature > 0) & temperature.isfinite()
    require(positive.all(), "a tensor of temperatures must be positive and finite")
    return temperature


def _broadcast(shapes: Mapping[str, tuple[int, ...]], what: str) -> torch.Size:
    try:
        return torch.Size(np.broadcast_shapes(*shapes.values()))
    except ValueError:
        listed = ", ".join(f"{name} {list(shape)}" for name, shape in shapes.items())
        raise InputError(f"the {what} do not broadcast: {listed}") from None


def _kind(value: object) -> str:
    return type(value).__name__
