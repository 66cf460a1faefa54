"""An MDP as an `.npz`, with dense or sparse transitions."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor

from tail_torch.errors import InputError, require
from tail_torch.io.archive import save_arrays
from tail_torch.io.readers.user_arrays import open_user_arrays
from tail_torch.tabular.mdp import MDP, sparse_transitions
from tail_torch.tabular.space import require_sizes

SPARSE = "transition_index", "transition_probability"
TABLES = "rewards", "expert", "features"
NAME_LISTS = "state_names", "action_names", "feature_names"
KNOWN = "transitions", *SPARSE, "initial", "horizon", *TABLES, *NAME_LISTS, "absorbing"


def load_mdp(path: Path | str, horizon: int | None = None) -> MDP:
    """Read an MDP; `horizon` replaces the file's. The arrays are `MDP`'s arguments.

    Sparse transitions are `transition_index`, rows of (state, action, next state) or (step,
    state, action, next state), and `transition_probability`, a number for each row.
    """
    with open_user_arrays(Path(path).expanduser()) as archive:
        # A misspelt `reward` must not pass for an MDP without rewards.
        unknown = ", ".join(sorted(set(archive) - {*KNOWN, "format"}))
        require(not unknown, f"{path} holds {unknown}; an MDP's arrays are {', '.join(KNOWN)}")
        arrays = dict(archive)
    try:
        return _mdp(arrays, horizon)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def _mdp(arrays: Mapping[str, np.ndarray], horizon: int | None) -> MDP:
    for name, array in arrays.items():
        named = name in NAME_LISTS
        require(named or array.dtype.kind in "biuf", f"{name} must hold numbers, not {array.dtype}")
        require(not named or array.ndim == 1, f"{name} must be a list")
    require("initial" in arrays, "the array initial, the start distribution, is missing")
    require(horizon or "horizon" in arrays, "the horizon is missing: add it, or set env.horizon")
    horizon = horizon or _whole_number(arrays, "horizon")
    forms = [name for name in ("transitions", *SPARSE) if name in arrays]
    require(
        forms in (["transitions"], list(SPARSE)),
        f"it must hold either transitions, or {' and '.join(SPARSE)}",
    )
    optional: dict[str, Any] = {name: arrays[name] for name in TABLES if name in arrays}
    optional |= {name: arrays[name].astype(str).tolist() for name in NAME_LISTS if name in arrays}
    return MDP(
        arrays["transitions"] if "transitions" in arrays else _sparse(arrays, horizon),
        arrays["initial"],
        horizon,
        absorbing="absorbing" in arrays and bool(_whole_number(arrays, "absorbing")),
        **optional,
    )


def _whole_number(arrays: Mapping[str, np.ndarray], name: str) -> int:
    array = arrays[name]
    require(array.size == 1 and array.item() % 1 == 0, f"{name} is {array}, not a whole number")
    return int(array.item())


def _sparse(arrays: Mapping[str, np.ndarray], horizon: int) -> Tensor:
    index, probability = (arrays[name] for name in SPARSE)
    require(
        index.size
        and index.shape in [(*probability.shape[:1], axes) for axes in (3, 4)]
        and probability.ndim == 1,
        "transition_index must be [entries, 3] or [entries, 4], and transition_probability "
        f"[entries], not {list(index.shape)} and {list(probability.shape)}",
    )
    require(np.isfinite(index).all(), "transition_index holds a number that is not finite")
    states, actions = arrays["initial"].size, int(index[:, -2].max()) + 1
    require_sizes(horizon, states, actions)
    shape = (horizon, states, actions, states)[-index.shape[1] :]
    return sparse_transitions(list(index.T), probability, shape)


def save_mdp(path: Path | str, mdp: MDP) -> None:
    """Write what `load_mdp` reads. Sparse transitions stay sparse."""
    transitions, shared = mdp.transitions, len(mdp.transitions) == 1
    arrays = {name: getattr(mdp, name) for name in KNOWN if hasattr(mdp, name)}
    if transitions.is_sparse:
        index = transitions.indices()[int(shared) :].T
        arrays |= dict(zip(SPARSE, (index, transitions.values()), strict=True), transitions=None)
    for name in "transitions", "rewards", "expert":
        if arrays[name] is not None:
            arrays[name] = arrays[name].squeeze(0)
    save_arrays(path, {name: np.asarray(kept) for name, kept in arrays.items() if kept is not None})
