"""A state abstraction from a file: an `.npy`, or a table `state, group` with an optional `step`."""

from collections.abc import Callable, Hashable
from pathlib import Path

import numpy as np
import pyarrow as pa

from tail_torch.errors import InputError, require
from tail_torch.io.labels import Vocabulary, meaning
from tail_torch.io.layout import Layout
from tail_torch.io.readers import cells
from tail_torch.io.readers.names import Wanted
from tail_torch.io.tables import TABLES, read_sheet, suffix
from tail_torch.tabular.task import TabularTask

WANTED = Wanted(usual=["state", "group", "step"], needed=["state", "group"])

Columns = dict[str, pa.ChunkedArray]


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
    require(file.is_file(), f"abstraction={path}: no such file")
    require(suffix(file) in {".npy", *TABLES}, f"{path} must be an .npy or a table")
    try:
        if suffix(file) == ".npy":  # Mapped, so that a false size in its header allocates nothing.
            return np.array(np.lib.format.open_memmap(file, "r"))
        sheet = read_sheet(file, WANTED, Layout())
    except InputError:
        raise
    except (OSError, ValueError, pa.ArrowException) as error:
        raise InputError(f"{path} cannot be read: {error}") from error
    require("state" in sheet.columns, f"{path} must name each state in one column, state")
    texts = {role: cells.trimmed(column) for role, column in sheet.columns.items()}
    require(len(texts["state"]), f"{path}: it has no rows")
    for role, column in texts.items():
        if (blank := cells.missing(column)).any():
            shown = {role: column[blank.argmax()].as_py() for role, column in texts.items()}
            raise sheet.refusal(blank.argmax(), f"the row {shown} has no {role}")
    return texts


def _from_table(texts: Columns, task: TabularTask) -> np.ndarray:
    space = task.space
    vocabulary = Vocabulary(space.own_states, task.state_names)
    states = _each_distinct(texts["state"], vocabulary.look_up)
    if states.min() < 0:
        raise InputError(f"the state {texts['state'][states.argmin()]} is not one of the task's")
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

    if (replaced := groups[steps, states] != labels).any():
        row = replaced.argmax()
        raise InputError(f"{place(steps[row], states[row])} is in more than one group")
    if (groups == "").any():
        raise InputError(f"{place(*np.argwhere(groups == '')[0])} has no group")
    return groups if "step" in texts else groups[0]


def _each_distinct(texts: pa.ChunkedArray, read: Callable[[str], object]) -> np.ndarray:
    found, places = cells.distinct(texts)
    return np.array([read(text) for text in cells.unguarded(found).to_pylist()])[places]


def _steps(texts: pa.ChunkedArray, horizon: int) -> np.ndarray:
    steps = cells.numbers(texts)
    first = 0 if (steps == 0).any() else 1
    if (outside := ~np.isin(steps, np.arange(first, first + horizon))).any():
        row = outside.argmax()
        raise InputError(f"the step {texts[row]} is not from {first} to {first + horizon - 1}")
    return (steps - first).astype(int)
