"""Episodes from a table with a row for each step, in any order."""

from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

import numpy as np
import pyarrow as pa

from tail_torch.episodes import CUT_OFF, ENDED, UNSTATED, Episodes, locate, refusal
from tail_torch.errors import InputError, require
from tail_torch.io import cells
from tail_torch.io.assembly import assemble
from tail_torch.io.columns import Columns

EXACT_INTEGERS = 2**53


def table_episodes(path: Path, columns: Columns) -> Episodes:
    """`columns` is emptied as it is read, which halves the memory that a large log needs."""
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
    )


@dataclass(frozen=True)
class _Values:
    values: np.ndarray
    missing: np.ndarray
    names: list[str] | None = None


class _Log:
    """Hands out a table's columns with their rows sorted by episode and step."""

    def __init__(self, path: Path, columns: Columns):
        self._path, self._columns = path, columns
        self._order, owners = self._group()
        self.counts = np.bincount(owners)
        self._order = self._order[self._sort(owners)]

    def _group(self) -> tuple[np.ndarray, np.ndarray]:
        """The rows that are not empty, and their episodes, numbered in the order of their ids."""
        found, places = cells.distinct(self._columns.pop("episode"))
        ids, merged = cells.distinct(cells.trimmed(found))
        blank = cells.matches(ids, "^(|NA|NaN|nan)$")
        unnamed = blank[merged][places]
        for role, column in self._columns.items() if unnamed.any() else ():
            texts = cells.trimmed(column.filter(unnamed))
            for row in np.flatnonzero(~cells.missing(texts))[:1]:
                raise InputError(f"{self._path}: a row with the {role} {texts[row]} has no episode")
        order = cells.natural_order(ids)
        order = order[~blank[order]]
        self.ids = cells.unguarded(ids.take(order)).to_numpy(zero_copy_only=False)
        require(len(order), f"{self._path} holds no episodes")
        ranks = np.zeros(len(ids), np.int32)
        ranks[order] = np.arange(len(order))
        rows = np.flatnonzero(~unnamed)
        return rows, ranks[merged][places[rows]]

    def _sort(self, owners: np.ndarray) -> np.ndarray:
        """A row's step gives its place, so nothing is compared. Without steps, order is kept."""
        if "step" not in self._columns:
            return owners.argsort(kind="stable")
        texts, places = self._texts("step")
        numbers = cells.numbers(texts)
        for row in np.flatnonzero(~((numbers >= 0) & (numbers % 1 == 0))[places])[:1]:
            fault = f"the step {texts[places[row]].as_py()!r} is not a whole number from 0 up"
            raise refusal(self._path, self.ids[owners[row]], fault)
        first = 0 if (numbers == 0).any() else 1
        steps = (numbers - first)[places]
        inside = steps < self.counts[owners]
        slots = (self.counts.cumsum() - self.counts)[owners]
        np.add(slots, steps, out=slots, where=inside, casting="unsafe")
        order = np.full(len(owners), -1)
        order[slots[inside]] = np.flatnonzero(inside)
        for slot in np.flatnonzero(order < 0)[:1]:
            episode, step = locate(slot, self.counts)
            logged, repeats = np.unique(steps[owners == episode], return_counts=True)
            fault = f"step {step + first} is missing; it has steps up to {logged[-1] + first:.0f}"
            if repeats.max() > 1:
                fault = f"step {logged[repeats.argmax()] + first:.0f} is repeated"
            raise refusal(self._path, self.ids[episode], fault)
        return order

    def _texts(self, role: str) -> tuple[pa.Array, np.ndarray]:
        found, places = cells.distinct(self._columns.pop(role))
        texts = cells.trimmed(found)
        grouped = cells.matches(texts, r"^[1-9]\d{0,2}[.,]000$")
        if grouped.any() and cells.matches(texts, r"^\d+$").any():
            raise InputError(
                f"{self._path}: the {role} {texts[grouped.argmax()]} may have decimals or a "
                "thousands separator; save the column without either"
            )
        return texts, places[self._order]

    def _refuse(self, row: int | np.integer, fault: str) -> NoReturn:
        episode, step = locate(row, self.counts)
        raise refusal(self._path, self.ids[episode], fault, step)

    def refuse_any(self, wrong: np.ndarray, fault: str) -> None:
        if wrong.any():
            self._refuse(wrong.argmax(), fault)

    def values(self, role: str, prefix: str) -> _Values:
        """Numbers or names from the column `role`; without it, vectors from `prefix`_0, ..."""
        if role not in self._columns:
            return self._vectors(prefix)
        texts, places = self._texts(role)
        numbers, missing = cells.numbers(texts), cells.missing(texts)
        # Among numbers, None is what Python writes for no value. Among names it is a name.
        if (np.isnan(numbers) <= (missing | cells.matches(texts, "^None$"))).all():
            missing, numbers = np.isnan(numbers), np.nan_to_num(numbers, posinf=np.inf)
            whole = ((abs(numbers) < EXACT_INTEGERS) & (numbers.round() == numbers)).all()
            return _Values(
                (numbers.astype(np.int64) if whole else numbers)[places], missing[places]
            )
        names, merged = cells.distinct(cells.unguarded(texts.filter(~missing)))
        order = cells.natural_order(names)
        numbering = np.zeros(len(texts), np.int32)
        numbering[~missing] = order.argsort()[merged]
        return _Values(numbering[places], missing[places], names.take(order).to_pylist())

    def _vectors(self, prefix: str) -> _Values:
        width = sum(role.startswith(f"{prefix}_") for role in self._columns)
        vectors = np.empty((width, len(self._order)))
        for axis, numbers in enumerate(vectors):
            role = f"{prefix}_{axis}"
            require(role in self._columns, f"{self._path}: the column {role} is missing")
            numbers[:] = self._numbers(role)
        return _Values(vectors.T, np.isnan(vectors).all(0))

    def _numbers(self, role: str) -> np.ndarray:
        column = self._columns.pop(role)
        try:
            return column.cast(pa.float64()).to_numpy()[self._order]
        except pa.ArrowInvalid:  # Some cell is not a plain number: take the slower, closer look.
            texts = cells.trimmed(column)
        numbers = cells.numbers(texts)[self._order]
        odd = np.flatnonzero(np.isnan(numbers))
        if len(odd):
            others = cells.trimmed(texts.take(self._order[odd])).combine_chunks()
            flags = cells.flags(others)  # Python writes a part of a tuple as True or False.
            for place in np.flatnonzero(flags == cells.UNREADABLE)[:1]:
                self._refuse(odd[place], f"{role} is {others[place].as_py()!r}, not a number")
            numbers[odd] = np.where(flags == cells.BLANK, np.nan, flags)
        return numbers

    def endings(self, last: np.ndarray, last_action: np.ndarray) -> np.ndarray:
        """A flag may stand on the last action's row, on the final state's, or on every row."""
        endings = np.full(len(last), UNSTATED)
        for role, ending in ("truncated", CUT_OFF), ("terminated", ENDED):
            if role not in self._columns:
                continue
            texts, places = self._texts(role)
            flags = cells.flags(texts)[places]
            for row in np.flatnonzero(flags == cells.UNREADABLE)[:1]:
                self._refuse(row, f"{role} is {texts[places[row]].as_py()!r}, not true or false")
            stated = np.maximum(flags[last], flags[last_action])
            early = flags == cells.YES
            throughout = np.logical_and.reduceat(early, last + 1 - self.counts)
            early[last] = early[last_action] = False
            early &= ~throughout.repeat(self.counts)
            self.refuse_any(early, f"{role} is true, but the episode goes on")
            endings[stated == cells.YES] = ending
            if ending == ENDED:
                endings[stated == cells.NO] = CUT_OFF
        return endings
