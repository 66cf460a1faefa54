"""The order of a table's rows: by episode, and within one by step."""

from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc

from tail_torch.errors import InputError
from tail_torch.io.episodes import locate, refusal
from tail_torch.io.readers import cells, dates
from tail_torch.io.readers.cells import Cells
from tail_torch.io.readers.sheet import Sheet


@dataclass
class Rows:
    sheet: Sheet
    ids: np.ndarray
    """[m] the episodes' names."""
    counts: np.ndarray
    """[m] how many rows each has."""
    order: np.ndarray
    """The table's rows, sorted."""
    first_step: int = 0
    counted: bool = False

    @property
    def last(self) -> np.ndarray:
        """[m] each episode's last row, among the sorted ones."""
        return self.counts.cumsum() - 1

    def refuse_any(self, wrong: np.ndarray, fault: str) -> None:
        """Refuse the first of the sorted rows for which `wrong` is true."""
        if wrong.any():
            episode, step = locate(wrong.argmax(), self.counts)
            fault = f"{fault} ({self.sheet.where(self.order[wrong.argmax()])})"
            raise refusal(self.sheet.source, self.ids[episode], fault, step + self.first_step)


def sorted_rows(sheet: Sheet, size: int, consecutive: bool) -> Rows:
    """If `consecutive`, steps that are numbers must run on by one, from 0 or from 1."""
    if "episode" not in sheet.columns:
        return Rows(sheet, np.arange(1, size + 1), np.ones(size, int), np.arange(size))
    steps = sheet.take("step") if "step" in sheet.columns else None
    numbers = np.empty(0) if steps is None else cells.numbers(steps.texts)
    numbered = not np.isnan(numbers).all()
    # An episode that a slip has split in two shows by the consecutive steps that it lacks.
    ids, owners = _episodes(sheet, strict_spelling=not (numbered and consecutive))
    rows = Rows(sheet, ids, np.bincount(owners), np.empty(0))
    if steps is None:
        rows.order = owners.argsort(kind="stable")
    elif not numbered:
        _sort_by_date(rows, owners, steps)
    else:
        _refuse_steps(rows, owners, steps, cells.thousands_or_decimals(steps.texts), cells.TWO_WAYS)
        (_place_by_step if consecutive else _sort_by_number)(rows, owners, steps, numbers)
    return rows


def _episodes(sheet: Sheet, strict_spelling: bool) -> tuple[np.ndarray, np.ndarray]:
    """The ids in their natural order, and each row's place among them."""
    texts, places = column = sheet.take("episode")
    if (blank := cells.missing(texts)).any():
        raise sheet.refusal(column.first(blank)[0], "the row has no episode")
    order = cells.natural_order(texts)
    runs = pc.run_end_encode(texts.take(order))  # Trimming can make ids alike.
    if strict_spelling and (pair := cells.look_alikes(runs.values)):
        row, _ = column.first(pc.equal(texts, pair[1]).to_numpy(False))
        fault = f"are the episodes {pair[0]!r} and {pair[1]!r} one? Spell them alike, or apart"
        raise sheet.refusal(row, fault)
    ranks = np.zeros(len(texts), np.int32)
    ranks[order] = np.arange(len(runs.values)).repeat(np.diff(runs.run_ends, prepend=0))
    return cells.unguarded(runs.values).to_numpy(zero_copy_only=False), ranks[places]


def _refuse_steps(
    rows: Rows, owners: np.ndarray, steps: Cells, wrong: np.ndarray, fault: str
) -> None:
    """`wrong` is for each of the steps' different texts."""
    if wrong.any():
        raise _refusal(rows, owners, steps, steps.first(wrong)[0], fault)


def _refusal(rows: Rows, owners: np.ndarray, steps: Cells, row: int, fault: str) -> InputError:
    text, sheet = steps.texts[steps.places[row]].as_py(), rows.sheet
    fault = f"the step {text[:100]!r} {fault} ({sheet.where(row)})"
    return refusal(sheet.source, rows.ids[owners[row]], fault)


def _place_by_step(rows: Rows, owners: np.ndarray, steps: Cells, numbers: np.ndarray) -> None:
    """A row's step gives its place, so nothing is compared."""
    whole = (numbers >= 0) & (numbers.round() == numbers)
    _refuse_steps(rows, owners, steps, ~whole, "is not a whole number from 0 up")
    rows.first_step, rows.counted = 0 if (numbers == 0).any() else 1, True
    offsets = np.fmin(numbers - rows.first_step, len(owners)).astype(np.int64)[steps.places]
    inside = offsets < rows.counts[owners]
    slots = (rows.counts.cumsum() - rows.counts)[owners] + offsets
    rows.order = np.full(len(owners), -1)
    rows.order[slots[inside]] = np.flatnonzero(inside)
    if (rows.order < 0).any():
        episode, step = locate((rows.order < 0).argmax(), rows.counts)
        logged, repeats = np.unique(numbers[steps.places[owners == episode]], return_counts=True)
        fault = (
            f"step {step + rows.first_step} is missing; it has steps up to {logged[-1]:g}. "
            "If the column only orders the rows, name it in demos.columns.step"
        )
        if repeats.max() > 1:
            fault = f"step {logged[repeats.argmax()]:g} is repeated"
        raise refusal(rows.sheet.source, rows.ids[episode], fault)


def _sort_by_number(rows: Rows, owners: np.ndarray, steps: Cells, numbers: np.ndarray) -> None:
    _refuse_steps(rows, owners, steps, ~np.isfinite(numbers), "is not a number, but others are")
    rows.order, gaps = _sorted(owners, numbers[steps.places])
    if (gaps == 0).any():
        raise _refusal(rows, owners, steps, rows.order[(gaps == 0).argmax() + 1], "is repeated")
    firsts = set(numbers[steps.places[rows.order[rows.last + 1 - rows.counts]]])
    rows.counted = firsts in ({0}, {1}) and bool((np.isnan(gaps) | (gaps == 1)).all())
    rows.first_step = int(firsts.pop()) if rows.counted else 0


def _sort_by_date(rows: Rows, owners: np.ndarray, steps: Cells) -> None:
    """Rows of one date keep the file's order."""
    days, *others = dates.readings(steps.texts)
    _refuse_steps(rows, owners, steps, np.isnan(days), "is not a number, a date or a time")
    rows.order, gaps = _sorted(owners, days[steps.places])
    for other in others:
        moved = _sorted(owners, other[steps.places])[0] != rows.order
        if moved.any():
            raise _refusal(rows, owners, steps, rows.order[moved.argmax()], dates.AMBIGUOUS)
    if abs(days).max() < 2 and (gaps > 0.5).any():  # Times alone, more than twelve hours apart.
        fault = "may be on the day after the episode's other times. Add the dates"
        raise _refusal(rows, owners, steps, rows.order[(gaps > 0.5).argmax()], fault)


def _sorted(owners: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows' order, and the gap from each to the next, which is NaN between episodes."""
    order = np.lexsort((values, owners))
    return order, np.where(np.diff(owners[order]) == 0, np.diff(values[order]), np.nan)
