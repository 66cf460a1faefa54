"""Episodes from a table with a row for each step, in any order."""

from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tail_torch.errors import InputError, require
from tail_torch.io.episodes import CUT_OFF, ENDED, UNSTATED, Episodes, locate, refusal
from tail_torch.io.readers import cells
from tail_torch.io.readers.assembly import assemble
from tail_torch.io.readers.columns import Columns

EXACT_INTEGERS = 2**53


def table_episodes(path: Path, columns: Columns) -> Episodes:
    """`columns` is emptied as it is read, so that a large log is not held twice."""
    require(len(columns["episode"]), f"{path} holds no episodes")
    log = _Log(path, columns)
    states, actions = log.values("state", "obs"), log.values("action", "action")
    last = log.counts.cumsum() - 1
    has_final = actions.missing[last]
    log.refuse_any(states.missing, "the state is missing or NaN")
    gaps = actions.missing.copy()
    gaps[last] = False
    log.refuse_any(gaps, "the action is missing or NaN, and only an episode's last row may lack it")
    return assemble(
        path,
        log.ids,
        states.values,
        log.counts,
        actions.values[~actions.missing],
        log.counts - has_final,
        log.endings(last, last - has_final),
        states.names,
        actions.names,
        log.first_step,
    )


@dataclass(frozen=True)
class _Values:
    values: np.ndarray
    missing: np.ndarray
    names: list[str] | None = None


class _Log:
    """Hands out a table's columns once each, with their rows sorted by episode and step."""

    def __init__(self, path: Path, columns: Columns):
        self._path, self.first_step = path, 0
        self._components: dict[str, np.ndarray] = {}
        """The columns of vectors that hold nothing but numbers."""
        self._cells: dict[str, tuple[pa.Array, np.ndarray]] = {}
        """Of each other column, the different texts and each row's place among them."""
        for role in list(columns):
            self._keep(role, columns.pop(role))
            pa.default_memory_pool().release_unused()
        self._order, owners = self._group()
        self.counts = np.bincount(owners)
        self._order = self._order[self._sort(owners)]

    def _keep(self, role: str, column: pa.ChunkedArray) -> None:
        numbers = cells.measurements(column) if role[-1].isdigit() else None
        if numbers is None:
            found, places = cells.distinct(column)
            self._cells[role] = cells.trimmed(found), places
        else:
            self._components[role] = numbers

    def _group(self) -> tuple[np.ndarray, np.ndarray]:
        """The rows that are not empty, and their episodes, numbered in the order of their ids."""
        texts, places = self._cells.pop("episode")
        blank = cells.missing(texts)
        unnamed = blank[places]
        for role, (others, other_places) in self._cells.items():
            stray = others.take(other_places[unnamed])
            for text in stray.filter(~cells.missing(stray))[:1]:
                raise InputError(f"{self._path}: a row with the {role} {text} has no episode")
        order = cells.natural_order(texts)
        order = order[~blank[order]]
        require(len(order), f"{self._path} holds no episodes")
        runs = pc.run_end_encode(texts.take(order))  # Trimming can make ids alike.
        # With steps, an episode that a slip has split in two shows by the steps that it lacks.
        if "step" not in self._cells and (pair := cells.look_alikes(runs.values)):
            raise InputError(
                f"{self._path}: are the episodes {pair[0]!r} and {pair[1]!r} one? "
                "Spell them alike, or add a step column"
            )
        self.ids = cells.unguarded(runs.values).to_numpy(zero_copy_only=False)
        ranks = np.zeros(len(texts), np.int32)
        ranks[order] = np.arange(len(self.ids)).repeat(np.diff(runs.run_ends, prepend=0))
        rows = np.flatnonzero(~unnamed)
        return rows, ranks[places[rows]]

    def _sort(self, owners: np.ndarray) -> np.ndarray:
        """A row's step gives its place, so nothing is compared. Without steps, order is kept."""
        if "step" not in self._cells:
            return owners.argsort(kind="stable")
        texts, places = self._texts("step")
        numbers = cells.numbers(texts)
        for row in np.flatnonzero(~((numbers >= 0) & (numbers.round() == numbers))[places])[:1]:
            fault = f"the step {texts[places[row]].as_py()!r} is not a whole number from 0 up"
            raise refusal(self._path, self.ids[owners[row]], fault)
        self.first_step = 0 if (numbers == 0).any() else 1
        steps = np.fmin(numbers - self.first_step, len(owners)).astype(np.int64)[places]
        inside = steps < self.counts[owners]
        slots = (self.counts.cumsum() - self.counts)[owners] + steps
        order = np.full(len(owners), -1)
        order[slots[inside]] = np.flatnonzero(inside)
        for slot in np.flatnonzero(order < 0)[:1]:
            episode, step = locate(slot, self.counts)
            logged, repeats = np.unique(numbers[places[owners == episode]], return_counts=True)
            fault = f"step {step + self.first_step} is missing; it has steps up to {logged[-1]:g}"
            if repeats.max() > 1:
                fault = f"step {logged[repeats.argmax()]:g} is repeated"
            raise refusal(self._path, self.ids[episode], fault)
        return order

    def _texts(self, role: str) -> tuple[pa.Array, np.ndarray]:
        texts, places = self._cells.pop(role)
        for text in texts.filter(cells.thousands_or_decimals(texts))[:1]:
            raise InputError(
                f"{self._path}: the {role} {text} may have decimals or a "
                "thousands separator; save the column without either"
            )
        return texts, places[self._order]

    def _refuse(self, row: int | np.integer, fault: str) -> NoReturn:
        episode, step = locate(row, self.counts)
        raise refusal(self._path, self.ids[episode], fault, step + self.first_step)

    def refuse_any(self, wrong: np.ndarray, fault: str) -> None:
        if wrong.any():
            self._refuse(wrong.argmax(), fault)

    def values(self, role: str, prefix: str) -> _Values:
        """Numbers or names from the column `role`; without it, vectors from `prefix`_0, ..."""
        if role not in self._cells:
            return self._vectors(prefix)
        texts, places = self._texts(role)
        numbers, missing = cells.numbers(texts), cells.missing(texts)
        whole = (abs(numbers) < EXACT_INTEGERS) & (numbers.round() == numbers)
        # Among numbers, None is what Python writes for no value. Among names it is a name.
        absent = missing | cells.matches(texts, "^None$")
        if (whole | absent).all():
            return _Values(np.where(whole, numbers, 0).astype(np.int64)[places], absent[places])
        pairs = role == "state" and cells.matches(texts, ",").any()  # 2,5 is a row and a column.
        if not pairs and (~np.isnan(numbers) | absent).all():
            return _Values(numbers[places], absent[places])
        names, merged = cells.distinct(cells.unguarded(texts.filter(~missing)))
        order = cells.natural_order(names)
        numbering = np.zeros(len(texts), np.int32)
        numbering[~missing] = order.argsort()[merged]
        return _Values(numbering[places], missing[places], names.take(order).to_pylist())

    def _vectors(self, prefix: str) -> _Values:
        roles = {role for role in [*self._cells, *self._components] if f"{prefix}_" in role}
        vectors = np.empty((len(roles), len(self._order)))
        for axis, numbers in enumerate(vectors):
            role = f"{prefix}_{axis}"
            require(role in roles, f"{self._path}: the column {role} is missing")
            numbers[:] = self._component(role)
        return _Values(vectors.T, np.all(np.isnan(vectors), axis=0))

    def _component(self, role: str) -> np.ndarray:
        if role in self._components:
            return self._components.pop(role)[self._order]
        texts, places = self._texts(role)
        flags = cells.flags(texts)  # Python writes a part of a tuple as True or False.
        numbers = np.where(flags >= cells.NO, flags, cells.numbers(texts))
        self._require(~np.isnan(numbers) | (flags == cells.BLANK), role, texts, places, "a number")
        return numbers[places]

    def _require(
        self, valid: np.ndarray, role: str, texts: pa.Array, places: np.ndarray, expected: str
    ) -> None:
        for row in np.flatnonzero(~valid[places])[:1]:
            self._refuse(row, f"{role} is {texts[places[row]].as_py()!r}, not {expected}")

    def endings(self, last: np.ndarray, last_action: np.ndarray) -> np.ndarray:
        terminated = self._flag("terminated", last, last_action)
        cut = (terminated == cells.NO) | (self._flag("truncated", last, last_action) == cells.YES)
        return np.select([terminated == cells.YES, cut], [ENDED, CUT_OFF], UNSTATED)

    def _flag(self, role: str, last: np.ndarray, last_action: np.ndarray) -> np.ndarray:
        """An episode's flag stands on its last action's row, its final state's, or all its rows."""
        if role not in self._cells:
            return np.full(len(last), cells.BLANK)
        texts, places = self._texts(role)
        flags = cells.flags(texts)
        self._require(flags != cells.UNREADABLE, role, texts, places, "true or false")
        flags = flags[places]
        early = flags == cells.YES
        early &= ~np.logical_and.reduceat(early, last + 1 - self.counts).repeat(self.counts)
        early[last] = early[last_action] = False
        self.refuse_any(early, f"{role} is true, but the episode goes on")
        return np.maximum(flags[last], flags[last_action])
