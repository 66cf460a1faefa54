"""Episodes in an `.npz`: a row for each episode, or concatenated as `imitation` once saved them."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from tail_torch.errors import require
from tail_torch.io.episodes import CUT_OFF, ENDED, UNSTATED, Episodes, refusal
from tail_torch.io.readers.assembly import assemble
from tail_torch.io.readers.user_arrays import open_user_arrays

Arrays = Mapping[str, np.ndarray]


def read_arrays(path: Path) -> Episodes:
    with open_user_arrays(path) as arrays:
        if {"obs", "acts", "indices"} <= set(arrays):
            return _concatenated(path, arrays)
        require(
            {"states", "actions"} <= set(arrays),
            f"{path} must hold the arrays states and actions, not {', '.join(arrays) or 'nothing'}",
        )
        return _rectangular(path, arrays)


def _rectangular(path: Path, arrays: Arrays) -> Episodes:
    states, actions = arrays["states"], arrays["actions"]
    require(
        min(states.ndim, actions.ndim) >= 2
        and len(states) == len(actions)
        and states.shape[1] - actions.shape[1] in (0, 1),
        f"{path}: actions must be [episodes, steps], and states the same or one step longer, "
        f"not {list(actions.shape)} and {list(states.shape)}",
    )
    count, steps = actions.shape[:2]
    lengths = np.full(count, steps)
    if "lengths" in arrays:
        lengths = _for_each(path, arrays, "lengths", count, range(1, steps + 1))
    counts = lengths + states.shape[1] - steps
    return assemble(
        path,
        range(count),
        states[np.arange(states.shape[1]) < counts[:, None]],
        counts,
        actions[np.arange(steps) < lengths[:, None]],
        lengths,
        _endings(path, arrays, "terminated", count),
    )


def _concatenated(path: Path, arrays: Arrays) -> Episodes:
    observations, actions, splits = arrays["obs"], arrays["acts"], arrays["indices"]
    require(
        splits.ndim == 1
        and min(observations.ndim, actions.ndim) >= 1
        and len(observations) == len(actions) + len(splits) + 1,
        f"{path}: obs must have one more row than acts for each episode that indices marks",
    )
    lengths = np.diff(splits.astype(np.int64), prepend=0, append=len(actions))
    endings = _endings(path, arrays, "terminal", len(lengths))
    return assemble(path, range(len(lengths)), observations, lengths + 1, actions, lengths, endings)


def _endings(path: Path, arrays: Arrays, name: str, count: int) -> np.ndarray:
    if name not in arrays:
        return np.full(count, UNSTATED)
    return np.where(_for_each(path, arrays, name, count, range(2)), ENDED, CUT_OFF)


def _for_each(path: Path, arrays: Arrays, name: str, count: int, allowed: range) -> np.ndarray:
    values = arrays[name]
    require(values.shape == (count,), f"{path}: {name} must be [{count}], not {list(values.shape)}")
    for episode in np.flatnonzero(~np.isin(values, allowed))[:1]:
        fault = f"{name} is {values[episode]}, not from {allowed[0]} to {allowed[-1]}"
        raise refusal(path, episode, fault)
    return values.astype(np.int64)
