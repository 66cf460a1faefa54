"""Episodes in an `.npz` or HDF5 file: arrays with a row for each episode, or for each step."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from tail_torch.errors import InputError, import_extra, require, require_memory
from tail_torch.io.episodes import Episodes
from tail_torch.io.layout import ColumnNames
from tail_torch.io.readers.assembly import assemble, endings_of, summed
from tail_torch.io.readers.cells import BLANK
from tail_torch.io.readers.names import EXTRAS, Wanted
from tail_torch.io.readers.user_arrays import COPIES, open_user_arrays

FLAGS = "terminated", "truncated", "done"
ROLES = *EXTRAS, "successor", "start", "length", "return", "split"
MARKS = "episode_starts, terminals and timeouts, episode, or lengths"


def read_npz(path: Path, given: ColumnNames) -> Episodes:
    with open_user_arrays(path) as arrays:
        return _Arrays(path, arrays, given).episodes()


def read_hdf5(path: Path, given: ColumnNames) -> Episodes:
    h5py = import_extra("h5py", "minari")
    with h5py.File(path, "r", locking=False) as file:
        arrays = {name: item for name, item in file.items() if isinstance(item, h5py.Dataset)}
        require_memory(COPIES * sum(item.nbytes for item in arrays.values()), f"reading {path}")
        return _Arrays(path, arrays, given).episodes()


class _Arrays:
    """A file's arrays by their roles. Others are never read."""

    def __init__(self, path: Path, arrays: Mapping[str, Any], given: ColumnNames):
        self._path, titles = path, list(arrays)
        if {"obs", "acts", "indices"} <= set(titles):
            given = replace(given, state="obs", action="acts")
        wanted = replace(Wanted.of_log(given, ROLES), needed=(), expected=())
        self._titles = {key: titles[place] for key, place in wanted.places(path, titles).items()}
        self._held = ", ".join(titles[:40]) or "nothing"
        require(
            "state" in self._titles and "action_0" not in self._titles,
            f"{path} must hold the arrays states and actions, not {self._held}. "
            "For other names, set demos.columns.state and demos.columns.action to one array each",
        )
        self._read = cache(lambda role: np.asarray(arrays[self._titles[role]]))

    def __contains__(self, role: str) -> bool:
        return role in self._titles

    def __getitem__(self, role: str) -> np.ndarray:
        return self._read(role)

    def _extra(self, role: str) -> np.ndarray | None:
        """Numbers that the log can do without."""
        try:
            return self[role] if role in self and self[role].dtype.kind in "biuf" else None
        except ValueError:  # An array of objects.
            return None

    def episodes(self) -> Episodes:
        require(self["state"].ndim and len(self["state"]), f"{self._path} holds no episodes")
        if "split" in self and "action" in self and self._titles["action"] == "acts":
            episodes = self._concatenated()
        else:
            episodes = self._rectangular() if self._rows_are_episodes() else self._flat()
        returns = self._extra("return")
        if returns is not None and returns.size == len(episodes) and np.isfinite(returns).all():
            episodes = replace(episodes, returns=returns.ravel().astype(float))
        advice = (
            f"{self._path} holds no actions, only {self._held}. "
            "If they have another name, give it in demos.columns.action"
        )
        return episodes if "action" in self else replace(episodes, action_advice=advice)

    def _rows_are_episodes(self) -> bool:
        """Shapes alone cannot tell: [30, 1] may be thirty episodes, or thirty steps."""
        states = self["state"]
        marked = any(role in self for role in ("start", "episode", "length", *FLAGS))
        actions = self["action" if "action" in self else "state"]
        fits = (
            min(states.ndim, actions.ndim) >= 2
            and len(states) == len(actions)
            and states.shape[1] - actions.shape[1] in (0, 1)
        )
        require(
            fits or marked,
            f"{self._path}: actions must be [episodes, steps], and states the same or one step "
            f"longer, not {list(actions.shape)} and {list(states.shape)}. With a row for each "
            f"step, add {MARKS}",
        )
        if not fits or "start" in self:
            return False
        if "length" in self:
            return self["length"].size == len(states) or self["length"].sum() != len(states)
        if "episode" in self:
            return len(np.unique(self["episode"])) == len(states)
        flags = [self[role] for role in FLAGS if role in self and self[role].size == len(states)]
        ends = np.any([flag.ravel() != 0 for flag in flags], axis=0)
        if states.ndim > 2 or not flags or ends.all():
            return True
        # Some rows are no ends: they are steps, or else episodes that were cut off.
        usual = len(flags) == 1 and self._titles.get("terminated") == "terminated"
        stepwise = actions.shape[1] == 1 or (states.dtype.kind == "f" and (states % 1).any())
        if self._titles["state"] != "states" or (stepwise and not usual):
            return False
        require(
            usual and not (stepwise and ends.any()),
            f"{self._path}: is a row an episode or a step? Add lengths, the steps of each episode",
        )
        return True

    def _rectangular(self) -> Episodes:
        states = self["state"]
        count = len(states)
        actions = self["action"] if "action" in self else np.empty((count, states.shape[1] - 1, 0))
        steps = actions.shape[1]
        require(steps, f"{self._path}: its episodes have no steps")
        lengths = np.full(count, steps)
        if "length" in self:
            lengths = self._whole("length", count, range(1, steps + 1))
        counts, taken = lengths + states.shape[1] - steps, np.arange(steps) < lengths[:, None]
        rewards = self._extra("reward")
        fitting = rewards is not None and rewards.shape[:2] == taken.shape
        return assemble(
            self._path,
            range(count),
            states[np.arange(states.shape[1]) < counts[:, None]],
            counts,
            actions[taken],
            lengths,
            endings_of(*self._flags(count)),
            returns=summed(self["reward"][taken], lengths) if fitting else None,
            counted_steps=True,
        )

    def _concatenated(self) -> Episodes:
        """As `imitation` once saved them."""
        states, actions, splits = self["state"], self["action"], self["split"]
        require(
            splits.ndim == 1 and actions.ndim and len(states) == len(actions) + len(splits) + 1,
            f"{self._path}: obs must have one more row than acts for each episode that indices "
            "marks",
        )
        lengths = np.diff(splits.astype(np.int64), prepend=0, append=len(actions))
        endings, ids = endings_of(*self._flags(len(lengths))), range(len(lengths))
        returns = summed(self._extra("reward"), lengths)
        return assemble(
            self._path, ids, states, lengths + 1, actions, lengths, endings, returns=returns
        )

    def _flat(self) -> Episodes:
        size = len(self["state"])
        states, flags = self._steps("state"), self._flags(size)
        ends = self._ends(flags)
        counts = np.diff(ends, prepend=-1)
        lengths, returns = counts, summed(self._extra("reward"), counts)
        if "successor" in self and self._steps("successor").shape == states.shape:
            states = np.insert(states, ends + 1, self._steps("successor")[ends], axis=0)
            counts = counts + 1
        elif "action" not in self:
            lengths = counts - 1
        actions = self._steps("action") if "action" in self else np.empty((lengths.sum(), 0))
        ids = self._steps("episode")[ends] if "episode" in self else range(len(ends))
        endings = endings_of(*(flag[ends] for flag in flags))
        return assemble(self._path, ids, states, counts, actions, lengths, endings, returns=returns)

    def _ends(self, flags: list[np.ndarray]) -> np.ndarray:
        """Each episode's last row."""
        size = len(self["state"])
        if "episode" in self:
            ids = self._steps("episode")
            ends = np.flatnonzero(ids[1:] != ids[:-1])
            ordered = ids.ndim == 1 and len(np.unique(ids)) == len(ends) + 1
            if ordered and "step" in self:
                gaps = np.diff(self._steps("step").astype(float))
                ordered = bool((np.delete(gaps, ends) > 0).all())
            require(ordered, f"{self._path}: each episode's rows must stand together, in order")
        elif "start" in self:
            ends = np.flatnonzero(self._whole("start", size, range(2))[1:])
        elif "length" in self:
            ends = self._whole("length", self["length"].size, range(1, size + 1)).cumsum() - 1
            fault = f"{self._titles['length']} must sum to the {size:,} rows"
            require(ends[-1:].tolist() == [size - 1], f"{self._path}: {fault}")
        else:
            require(np.max(flags) > BLANK, f"{self._path}: no array marks its episodes: {MARKS}")
            ends = np.flatnonzero(np.max(flags, axis=0) > 0)
        return np.union1d(ends, [size - 1])

    def _steps(self, role: str) -> np.ndarray:
        """A single whole number for each step is a number, also where it is saved as [N, 1]."""
        values, size = self[role], len(self["state"])
        fault = f"must have {size:,} rows like the states, not {list(values.shape)}"
        require(values.shape[:1] == (size,), f"{self._path}: {self._titles[role]} {fault}")
        return values[:, 0] if values.shape[1:] == (1,) and values.dtype.kind != "f" else values

    def _flags(self, count: int) -> list[np.ndarray]:
        def flag(role: str) -> np.ndarray:
            usable = role in self and (role == "terminated" or self[role].size == count)
            return self._whole(role, count, range(2)) if usable else np.full(count, BLANK)

        return list(map(flag, FLAGS))

    def _whole(self, role: str, count: int, allowed: range) -> np.ndarray:
        values, title = self[role], self._titles[role]
        fault = f"{title} must be [{count}] numbers, not {list(values.shape)} of {values.dtype}"
        if values.shape not in [(count,), (count, 1)] or values.dtype.kind not in "biuf":
            raise InputError(f"{self._path}: {fault}")
        values = values.ravel()
        if (wrong := ~np.isin(values, allowed)).any():
            fault = f"{title} is {values[wrong.argmax()]}, not from {allowed[0]} to {allowed[-1]}"
            place = "row" if count == len(self["state"]) and role != "length" else "episode"
            raise InputError(f"{self._path}: {place} {wrong.argmax()}: {fault}")
        return values.astype(np.int64)
