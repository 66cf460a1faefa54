"""A state abstraction from a file: an `.npy`, or a table `state, group` with an optional `step`."""

import csv
from collections.abc import Callable, Hashable
from pathlib import Path

import numpy as np
import pyarrow as pa

from tail_torch.errors import InputError, require
from tail_torch.io.demonstrations import DELIMITED
from tail_torch.io.labels import Vocabulary, meaning
from tail_torch.io.readers import cells
from tail_torch.io.readers.columns import Columns, read_delimited, read_parquet
from tail_torch.tabular.task import TabularTask

NEEDED = {"state": ["state"], "group": ["group"]}


def read_groups(path: Path | str, task: TabularTask) -> np.ndarray:
    """Each state's group as the file names it: [S], or [H, S] if that changes with the step."""
    content = _read(path)
    if isinstance(content, np.ndarray):
        return content
    try:
        return _from_table(content, task)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def mapped_states(path: Path | str) -> int | list[str]:
    """How many states the map has, or their names: a log alone may show only some of them."""
    content = _read(path)
    if isinstance(content, np.ndarray):
        require(content.ndim and content.size, f"{path} holds no groups")
        return content.shape[-1]
    texts = cells.unguarded(cells.distinct(content["state"])[0])
    names = {meaning(name): name for name in texts.take(cells.natural_order(texts)).to_pylist()}
    odd = [name for key, name in names.items() if not _is_whole_number(key)]
    if 0 < len(odd) < len(names):
        raise InputError(f"{path}: the state {odd[0]!r} is not a whole number, but others are")
    numbered = set(names) == {(number,) for number in range(len(names))}
    return len(names) if numbered else list(names.values())


def _is_whole_number(key: Hashable) -> bool:
    return isinstance(key, tuple) and len(key) == 1 and key[0] % 1 == 0


def _read(path: Path | str) -> np.ndarray | Columns:
    """The array, or the table's columns as text, without its empty rows."""
    file = Path(path).expanduser()
    suffix = file.suffix.lower()
    require(file.is_file(), f"abstraction={path}: no such file")
    require(suffix in {".npy", ".parquet", *DELIMITED}, f"{path} must be an .npy or a table")
    try:
        if suffix == ".npy":  # Mapped, so that a false size in its header allocates nothing.
            return np.array(np.lib.format.open_memmap(file, "r"))
        columns = (read_delimited if suffix in DELIMITED else read_parquet)(file, NEEDED)
    except InputError:
        raise
    except (OSError, ValueError, csv.Error, pa.ArrowException) as error:
        raise InputError(f"{path} cannot be read: {error}") from error
    texts = {role: cells.trimmed(columns[role]) for role in (*NEEDED, "step") if role in columns}
    filled = ~np.all([cells.missing(column) for column in texts.values()], axis=0)
    require(filled.any(), f"{path}: it has no rows")
    texts = {role: column.filter(filled) for role, column in texts.items()}
    for role, column in texts.items():
        for row in np.flatnonzero(cells.missing(column))[:1]:
            shown = {role: column[row].as_py() for role, column in texts.items()}
            raise InputError(f"{path}: the row {shown} has no {role}")
    return texts


def _from_table(texts: Columns, task: TabularTask) -> np.ndarray:
    space = task.space
    vocabulary = Vocabulary(space.own_states, task.state_names)
    states = _each_distinct(texts["state"], vocabulary.look_up)
    for row in np.flatnonzero(states < 0)[:1]:
        raise InputError(f"the state {texts['state'][row]} is not one of the task's")
    steps = _steps(texts["step"], space.horizon) if "step" in texts else np.zeros_like(states)
    labels = _each_distinct(texts["group"], str)
    spellings: dict[object, str] = {}
    for name in np.unique(labels).tolist():
        other = spellings.setdefault(meaning(name), name)
        require(other == name, f"are {other!r} and {name!r} one group? Spell them alike, or apart")

    groups = np.full((space.horizon if "step" in texts else 1, space.own_states), "", labels.dtype)
    groups[steps, states] = labels

    def place(step: int, state: int) -> str:
        name = state if task.state_names is None else task.state_names[state]
        return f"the state {name}" + f" at step {step} (counted from 0)" * ("step" in texts)

    for row in np.flatnonzero(groups[steps, states] != labels)[:1]:
        raise InputError(f"{place(steps[row], states[row])} is in more than one group")
    for step, state in np.argwhere(groups == "")[:1]:
        raise InputError(f"{place(step, state)} has no group")
    return groups if "step" in texts else groups[0]


def _each_distinct(texts: pa.ChunkedArray, read: Callable[[str], object]) -> np.ndarray:
    found, places = cells.distinct(texts)
    return np.array([read(text) for text in cells.unguarded(found).to_pylist()])[places]


def _steps(texts: pa.ChunkedArray, horizon: int) -> np.ndarray:
    steps = cells.numbers(texts)
    first = 0 if (steps == 0).any() else 1
    for row in np.flatnonzero(~np.isin(steps, np.arange(first, first + horizon)))[:1]:
        raise InputError(f"the step {texts[row]} is not from {first} to {first + horizon - 1}")
    return (steps - first).astype(int)
