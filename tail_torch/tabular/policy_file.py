"""The arrays of a tabular policy's file."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from tail_torch.errors import require
from tail_torch.io.archive import save_arrays

if TYPE_CHECKING:
    from tail_torch.tabular.policy import TabularPolicy

LISTS = "seeds", "state_names", "action_names", "feature_names"
ARRAYS = "pooled", "shown", "features"
FLAGS = "partial", "sorted_keys"


def write(policy: "TabularPolicy", path: Path | str) -> None:
    arrays = {key: getattr(policy, key) for key in LISTS + ARRAYS}
    arrays |= {key: True for key in FLAGS if getattr(policy, key)}
    arrays["spaces"] = policy.spaces and json.dumps(policy.spaces)
    given = {key: array for key, array in arrays.items() if array is not None}
    save_arrays(path, {"policy": np.ascontiguousarray(policy.probabilities), **given})


def fields(arrays: Mapping[str, np.ndarray], path: Path) -> dict[str, Any]:
    """The checked arguments of `TabularPolicy`. Only the array `policy` must be there."""
    table = arrays["policy"]
    fault = f"{path}: policy must hold probabilities [seeds, H, S, A]"
    require(table.ndim == 4 and _are_probabilities(table), fault)
    found: dict[str, Any] = {key: arrays[key] for key in LISTS + ARRAYS if key in arrays}
    _check(found, table.shape, path)
    found |= {key: found[key].tolist() for key in LISTS if key in found}
    found |= {key: bool(arrays.get(key, False)) for key in FLAGS}
    found["sorted_keys"] |= bool(arrays.get("format") == 1)
    if "spaces" in arrays:
        found["spaces"] = json.loads(str(arrays["spaces"]))
    return {"probabilities": table, "seeds": list(range(len(table)))} | found


def _check(found: Mapping[str, np.ndarray], shape: tuple[int, ...], path: Path) -> None:
    seeds, _, states, actions = shape
    width = found["features"].shape[-1:] if "features" in found else (0,)
    shapes = {
        "seeds": (seeds,),
        "state_names": (states,),
        "action_names": (actions,),
        "feature_names": width,
        "pooled": (seeds, states, actions),
        "shown": (seeds, states),
        "features": (states, *width),
    }
    for key, array in found.items():
        sizes = " × ".join(map(str, shapes[key]))
        require(array.shape == shapes[key], f"{path}: {key} must list {sizes} items")
    if "pooled" in found:
        require(_are_probabilities(found["pooled"]), f"{path}: pooled must hold probabilities")
    if "shown" in found:
        require(found["shown"].dtype == bool, f"{path}: shown must hold true or false")


def _are_probabilities(rows: np.ndarray) -> bool:
    numeric = rows.dtype.kind in "fiu"
    return numeric and bool((rows >= 0).all()) and np.allclose(rows.sum(-1), 1, atol=1e-4)
