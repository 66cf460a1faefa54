"""One finite-horizon MDP as a user or an environment states it, checked on construction."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from tail_torch.errors import InputError, require, require_memory
from tail_torch.tabular.space import require_sizes
from tail_torch.tabular.sparse import from_entries

Array = ArrayLike | Tensor
SUM_TOLERANCE = 1e-5  # Allows for float32 and for typed decimals; rows are then renormalised.


class MDP:
    """S states, A actions and `horizon` steps. What all steps share is stored with one step.

    Args:
        transitions: [S, A, S] or [H, S, A, S]; dense, or from `sparse_transitions`.
        initial: [S], the start distribution.
        rewards: [S], [S, A] or [H, S, A]. Only the evaluator sees them.
        expert: actions [S] or [H, S], or probabilities [S, A] or [H, S, A]. Left out, it is the
            optimal policy for `rewards`, ties going to the lowest action.
        features: [S, F], each state's columns; `feature_names` names them.
        absorbing: the last state only collects ended episodes, and is left out of policies.
        grid: [rows, columns] of codes, for the picture of a policy (see `envs.gridworld`).
    """

    def __init__(
        self,
        transitions: Array,
        initial: Array,
        horizon: int,
        rewards: Array | None = None,
        expert: Array | None = None,
        features: Array | None = None,
        *,
        absorbing: bool = False,
        state_names: Sequence[str] | None = None,
        action_names: Sequence[str] | None = None,
        feature_names: Sequence[str] | None = None,
        grid: np.ndarray | None = None,
    ):
        table = _numbers("transitions", transitions)
        require(
            table.dim() in (3, 4) and table.shape[-3] == table.shape[-1],
            "transitions must have the axes [state, action, next state] or "
            f"[step, state, action, next state], not the shape {list(table.shape)}",
        )
        self.horizon, self.states, self.actions = horizon, table.shape[-1], table.shape[-2]
        require_sizes(horizon, self.states, self.actions)
        require(
            table.dim() == 3 or len(table) == horizon,
            f"transitions cover {len(table)} steps, but the horizon is {horizon}",
        )
        table = _distributions("transitions", table)
        self.transitions = table if table.dim() == 4 else _coalesced(table.unsqueeze(0))

        start = _numbers("initial", initial)
        _require_shape("initial", start, [self.states])
        self.initial = _distributions("initial", start)
        self.rewards = None if rewards is None else self._rewards(_numbers("rewards", rewards))
        self.expert = None if expert is None else self._expert(expert)
        self.features = None if features is None else _numbers("features", features)
        width = 0
        if self.features is not None:
            width = self.features.shape[1] if self.features.dim() > 1 else 1
            _require_shape("features", self.features, [self.states, width])
        require(feature_names is None or width, "feature_names is given without features")
        self.feature_names = _names("feature_names", feature_names, width)
        self.absorbing, self.grid = absorbing, grid
        if absorbing:
            self._close_last_state()
        self.state_names = _names("state_names", state_names, self.states - absorbing)
        self.action_names = _names("action_names", action_names, self.actions)

    def draw(self, stream: np.random.Generator) -> "MDP":
        """An MDP is the environment that is the same for every seed."""
        return self

    def _close_last_state(self) -> None:
        """The absorbing state has only action 0, whatever the expert was given there."""
        stays = self.transitions.select(3, -1).select(2, 0).select(1, -1).to_dense()
        require((stays == 1).all(), "absorbing is set, but the last state does not lead to itself")
        if self.expert is not None:
            self.expert[:, -1] = 0
            self.expert[:, -1, 0] = 1

    def _rewards(self, rewards: Tensor) -> Tensor:
        pairs = [self.states, self.actions]
        _require_shape("rewards", rewards, [self.states], pairs, [self.horizon, *pairs])
        if rewards.dim() == 1:
            rewards = rewards[:, None].expand(pairs)
        return rewards.reshape(-1, *pairs)

    def _expert(self, given: Array) -> Tensor:
        expert = _numbers("expert", given)
        pairs, cells = [self.states, self.actions], [self.horizon, self.states]
        _require_shape("expert", expert, [self.states], cells, pairs, [self.horizon, *pairs])
        shape = list(expert.shape)
        # With H = S = A the shape cannot tell actions from probabilities, but the type can.
        whole = not torch.as_tensor(given, device="cpu").is_floating_point()
        if shape == [self.states] or (shape == cells and (shape != pairs or whole)):
            chosen = expert[..., None] == torch.arange(self.actions, device="cpu")
            _require_all("expert", expert, chosen.any(-1), f"an action below {self.actions}")
            expert = chosen.double()
        return _distributions("expert", expert).reshape(-1, *pairs)


def sparse_transitions(index: Sequence[Array], probability: Array, shape: Sequence[int]) -> Tensor:
    """Transitions from their entries; those that repeat are summed.

    `index` is (state, action, next state) or (step, state, action, next state), and `shape` has
    the sizes of those axes. The index arrays and `probability` are broadcast together.
    Gradients reach `probability`, if it is a tensor that requires them.
    """
    parts = [_tensor("transitions", part) for part in (*index, probability)]
    *axes, values = (part.flatten() for part in torch.broadcast_tensors(*parts))
    names = ("step", "state", "action", "next state")[-len(axes) :]
    for name, axis, size in zip(names, axes, shape, strict=True):
        wrong = axis[(axis < 0) | (axis >= size) | (axis % 1 != 0)]
        if len(wrong):
            raise InputError(f"transitions name the {name} [{wrong[0]:g}], not in 0 to {size - 1}")
    _require_all("transitions", values, values.isfinite(), "a finite number")
    kept = (values != 0) | values.requires_grad  # A zero has a gradient too.
    places = torch.stack([axis.to(values.device, torch.int64) for axis in axes])
    return from_entries(places[:, kept], values[kept], shape)


def _coalesced(table: Tensor) -> Tensor:
    return table.coalesce() if table.is_sparse else table


def _tensor(name: str, given: Array) -> Tensor:
    if isinstance(given, np.ndarray):  # A broadcast or mapped array can be larger than memory.
        require_memory(3 * 8 * given.size, f"{name} of the shape {list(given.shape)}")
    try:
        return given if isinstance(given, Tensor) else torch.from_numpy(np.array(given, float))
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"{name} must be an array of numbers: {error}") from error


def _numbers(name: str, given: Array) -> Tensor:
    table = _tensor(name, given)
    require(
        not table.requires_grad,
        f"{name} requires a gradient, and none passes through an MDP: use "
        f"tail_torch.functional to differentiate, or pass {name}.detach()",
    )
    table = _coalesced(table.to("cpu", torch.float64))
    _require_all(name, table, _stored(table).isfinite(), "a finite number")
    return table


def _stored(table: Tensor) -> Tensor:
    return table.values() if table.is_sparse else table


def _require_all(name: str, table: Tensor, valid: Tensor, expected: str) -> None:
    if not valid.all():
        first = (~valid).nonzero()[0]
        place = table.indices()[:, first[0]] if table.is_sparse else first
        value = _stored(table)[tuple(first)]
        raise InputError(f"{name}{place.tolist() or ''} is {value:g}, not {expected}")


def _require_shape(name: str, table: Tensor, *shapes: list[int]) -> None:
    listed = " or ".join(map(str, shapes))
    shape = list(table.shape)
    require(shape in shapes, f"{name} must have the shape {listed}, not {shape}")


def _distributions(name: str, table: Tensor) -> Tensor:
    """Check that the last axis holds probabilities, and make them sum to 1 exactly."""
    _require_all(name, table, _stored(table) >= 0, "a probability")
    if table.is_sparse:
        rows = tuple(table.indices()[:-1])
        sums = table.values().new_zeros(table.shape[:-1])
        sums.index_put_(rows, table.values(), accumulate=True)
    else:
        sums = table.sum(-1)
    _require_all(f"the sum of {name}", sums, (sums - 1).abs() <= SUM_TOLERANCE, "1")
    if not table.is_sparse:
        return table / sums[..., None]
    return torch.sparse_coo_tensor(
        table.indices(),
        table.values() / sums[rows],
        table.shape,
        device="cpu",
        check_invariants=False,
        is_coalesced=True,
    )


def _names(name: str, given: Sequence[str] | None, count: int) -> list[str] | None:
    if given is None:
        return None
    names = [str(item) for item in given]
    distinct = len(set(names))
    require(
        distinct == len(names) == count,
        f"{name} must list {count} different names; of its {len(names)}, {distinct} differ",
    )
    return names
