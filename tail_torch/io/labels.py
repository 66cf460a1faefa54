"""From a log's states or actions, whether numbers, names or vectors, to a task's numbers."""

import itertools
import math
import re
import unicodedata
from collections.abc import Hashable, Sequence
from functools import cached_property

import numpy as np

from tail_torch.errors import InputError, require_count
from tail_torch.io.episodes import Column, Episodes, locate, tuple_name

Label = str | float | list[float]
UNKNOWN, AMBIGUOUS = -1, -2
MOST_STATED = 100_000  # A larger space of tuples is not listed whole.
NEURAL = (
    "continuous values need algo=neural_tail, neural_ail or neural_bc, "
    "or a table's columns listed in demos.columns.state"
)


def meaning(label: Label) -> Hashable:
    """What is the same in all spellings: `Worn` and `worn`, `3.0` and 3, `(4,True)` and [4, 1]."""
    if not isinstance(label, str):
        return tuple(label) if isinstance(label, list) else (label,)
    folded = unicodedata.normalize("NFKC", label).casefold()
    text = " ".join(re.sub(r'["\0\u200b\ufeff]', "", folded).split()).rstrip(".")
    parts = re.split(r"[,\s]+", text.strip("()[], "))
    truths = {"true": "1", "false": "0"}
    digits = [truths.get(part, part) for part in parts]
    numeric = all(re.fullmatch(r"[+-]?\d{1,100}(\.\d*)?", digit) for digit in digits)
    # Long ids differ in digits that a float would lose.
    return tuple(float(d) if "." in d else int(d) for d in digits) if numeric else text


class Logged:
    """All of a log's states, the final ones last, or all of its actions."""

    def __init__(self, episodes: Episodes, kind: str):
        self.episodes, self.kind = episodes, kind
        self.values, self.names = episodes.actions, episodes.action_names
        if kind == "state":
            finals = episodes.final_states[episodes.has_final]
            self.values = np.concatenate([episodes.states, finals])
            self.names = episodes.state_names
            if episodes.columns is not None:
                self._spell_out(episodes.columns)
        else:
            episodes.require_actions()
        self.plain = self.names is None and self.values.ndim == 1
        """Whether they are single numbers."""

    def _spell_out(self, columns: Sequence[Column]) -> None:
        """Categories go back to the numbers that they are or, if any is text, rows to names."""
        from tail_torch.io.readers.cells import distinct_rows

        gaps = np.isnan(self.values)
        lacking = columns[gaps[gaps.any(1).argmax()].argmax()].name
        self.refuse_any(gaps.any(1), f"has no {lacking}, which the task needs")
        keys = [[meaning(name) for name in column.categories or ()] for column in columns]
        if all(isinstance(key, tuple) and len(key) == 1 for own in keys for key in own):
            for values, own in zip(self.values.T, keys, strict=True):
                values[:] = np.ravel(np.array(own))[values.astype(int)] if own else values
            return
        rows, self.values = distinct_rows(self.values)
        names = []
        for row in rows:
            name = ", ".join(
                column.categories[int(value)] if column.categories else f"{value:.15g}"
                for column, value in zip(columns, row, strict=True)
            )
            names.append(name if len(row) == 1 else f"({name})")
        self.names = names

    @cached_property
    def distinct(self) -> tuple[np.ndarray, np.ndarray]:
        from tail_torch.io.readers.cells import distinct_rows

        if self.names is not None:
            return np.arange(len(self.names)), self.values
        values = self.values
        if self.plain and values.dtype.kind == "i" and 0 <= values.min() <= values.max() < 2**20:
            shown = np.bincount(values) > 0  # Counting is several times quicker than hashing.
            return np.flatnonzero(shown), (shown.cumsum(dtype=np.int32) - 1)[values]
        return distinct_rows(values)

    def label(self, value: np.ndarray) -> Label:
        return value.tolist() if self.names is None else self.names[int(value)]

    def refuse_any(self, wrong: np.ndarray, fault: str) -> None:
        if not wrong.any():
            return
        row, lengths = wrong.argmax(), self.episodes.lengths
        episode, step = locate(min(row, lengths.sum() - 1), lengths)
        if row >= lengths.sum():
            episode = int(np.flatnonzero(self.episodes.has_final)[row - lengths.sum()])
            step = lengths[episode]
        shown = repr(self.label(self.values[row]))[:100]
        raise self.episodes.refusal(episode, f"the {self.kind} {shown} {fault}", step)

    def below(self, count: int, fault: str) -> np.ndarray:
        """Plain numbers as they are, if each is whole, at least 0 and below `count`."""
        values = self.values
        if values.dtype.kind == "f":
            self.refuse_any(values != values.round(), f"is not a whole number; {NEURAL}")
        self.refuse_any((values < 0) | (values >= count), fault)
        return values.astype(np.int32)


class Vocabulary:
    """A task's states or actions. If any is named like a number, a logged number is a name."""

    def __init__(self, count: int, names: Sequence[str] | None, features: np.ndarray | None = None):
        self._count, self._names = count, names
        self._features = np.empty((count, 0)) if features is None else features
        self._exact = {name: number for number, name in enumerate(names or ())}
        self._meanings = _numbered([meaning(name) for name in names or ()])
        self._widths = {len(key) for key in self._meanings if isinstance(key, tuple)}

    @cached_property
    def _observations(self) -> dict[Hashable, int]:
        return _numbered([_single_precision(row) for row in self._features])

    def number(self, logged: Logged) -> np.ndarray:
        fault = f"is not from 0 to {self._count - 1}"
        if logged.plain and 1 not in self._widths:
            return logged.below(self._count, fault)
        if self._names is not None:
            listed = ", ".join(self._names[:6]) + ", ..." * (self._count > 6)
            fault = f"is not one of the task's: {listed}"
        elif logged.values.ndim > 1 and self._features.size:
            fault = f"is not the {self._features.shape[1]} features of any of the task's states"
        elif logged.values.ndim > 1:
            fault = f"is not one of the task's, which are numbered 0 to {self._count - 1}"
        found, places = logged.distinct
        numbers = np.zeros(len(found), np.int32)
        for place, value in enumerate(found):
            numbers[place] = self.look_up(logged.label(value))
            if numbers[place] < 0:
                several = f"stands for more than one of the task's {logged.kind}s"
                logged.refuse_any(places == place, fault if numbers[place] == UNKNOWN else several)
        return numbers[places]

    def look_up(self, label: Label) -> int:
        """Its number, UNKNOWN or AMBIGUOUS."""
        if isinstance(label, str) and label in self._exact:
            return self._exact[label]
        key = meaning(label)
        if not isinstance(key, tuple) or len(key) in self._widths:
            return self._meanings.get(key, UNKNOWN)
        if isinstance(label, list) and len(label) == self._features.shape[1]:
            return self._observations.get(_single_precision(label), UNKNOWN)
        numbered = len(key) == 1 and key[0] % 1 == 0 and 0 <= key[0] < self._count
        return int(key[0]) if numbered else UNKNOWN


def _numbered(keys: Sequence[Hashable]) -> dict[Hashable, int]:
    numbers: dict[Hashable, int] = {}
    for number, key in enumerate(keys):
        numbers[key] = AMBIGUOUS if key in numbers else number
    return numbers


def _single_precision(vector: np.ndarray | list[float]) -> bytes:
    """Observations are logged as float32. Adding 0 turns −0 into 0."""
    return (np.asarray(vector, np.float32) + 0).tobytes()


def inferred(
    logged: Logged, given: int | Sequence[str] | None, most: int
) -> tuple[int, list[str] | None]:
    """How many states or actions there are, and their names: as `given`, or as the log shows."""
    setting = f"env.{logged.kind}s"
    if isinstance(given, Sequence):
        return len(given), [str(name) for name in given]
    if given is not None:
        require_count(setting, given, most=most)
    if given is not None and logged.values[0].size == 1 and logged.names is None:
        logged.values = logged.values.ravel()
        logged.below(given, f"is not from 0 to {given - 1:,}")
        return given, None
    ranges = logged.episodes.stated.get(logged.kind, ())
    size = math.prod(digit.stop - digit.start for digit in ranges)
    if len(ranges) == 1 and ranges[0].start == 0 and size <= most:
        return size, None
    stated = ranges and size <= min(most, MOST_STATED)
    names = list(map(tuple_name, itertools.product(*ranges))) if stated else _names(logged, most)
    if given not in (None, len(names)):
        raise InputError(
            f"{setting} is {given}, but {logged.episodes.source} names {len(names)}. "
            f"To add others, list them all: {setting}=[{names[0]},...]"
        )
    numbered = all(name == str(number) for number, name in enumerate(names))
    return len(names), None if numbered else names


def _names(logged: Logged, most: int) -> list[str]:
    """Numbers are codes: only those that the log shows exist."""
    if logged.names is None:
        rows = logged.values.reshape(len(logged.values), -1)
        if rows.dtype.kind == "f":
            whole = "a whole number" if logged.plain else "whole numbers"
            logged.refuse_any(np.any(rows != rows.round(), axis=1), f"is not {whole}; {NEURAL}")
            logged.refuse_any(abs(rows).max(1) >= 2**53, "is too large to be a code")
        found = logged.distinct[0].reshape(-1, rows.shape[1])
        require_count(f"the number of {logged.kind}s in the log", len(found), most=most)
        return [tuple_name(row) for row in found[np.lexsort(found.T[::-1])].tolist()]
    # With no task to look names up in, a slip would silently become one more state or action.
    advice = f"Mend it or, if it is meant, list all names in env.{logged.kind}s"
    keys = [meaning(name) for name in logged.names]
    numeric = np.array([isinstance(key, tuple) and len(key) == 1 for key in keys])
    if numeric.any() and not (logged.kind == "state" and logged.episodes.columns):
        logged.refuse_any(~numeric[logged.values], f"is not a number, but others are. {advice}")
    spellings: dict[Hashable, str] = {}
    for number, (key, name) in enumerate(zip(keys, logged.names, strict=True)):
        if (other := spellings.setdefault(key, name)) != name:
            fault = f"may be another spelling of {other!r}. {advice}"
            logged.refuse_any(logged.values == number, fault)
    return list(logged.names)
