"""What every kind of table is read into, and how its header is found."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tail_torch.errors import InputError
from tail_torch.io.readers.cells import Cells
from tail_torch.io.readers.names import EXTRAS, Wanted

TITLE_ROWS = 100
VACANT = ["", " ", "  ", "\t", "NA", "NaN", "nan", None]

Position = TypeVar("Position")


@dataclass(frozen=True)
class Sheet:
    source: str
    header: Sequence[str]
    places: dict[str, int]
    """Where each column that was read stands in the header."""
    columns: dict[str, pa.ChunkedArray]
    where: Callable[[int], str]
    """A row's place in the file, such as `line 7`."""

    def title(self, key: str) -> str:
        return self.header[self.places[key]].strip()

    def take(self, key: str) -> Cells:
        """Hand a column out for good, so that its memory is freed."""
        column = self.columns.pop(key)
        if pa.types.is_nested(column.type):
            raise InputError(f"{self.source}: the column {self.title(key)!r} holds lists")
        found = Cells.of(column)
        del column
        pa.default_memory_pool().release_unused()
        return found

    def refusal(self, row: int | np.integer, fault: str) -> InputError:
        return InputError(f"{self.source}: {self.where(int(row))}: {fault}")

    def without_empty_rows(self) -> "Sheet":
        """Also without the header's repeats, which joining several files leaves."""
        empty = None
        for key in [key for key in self.columns if key not in EXTRAS]:
            column = self.columns[key] if empty is None else self.columns[key].take(empty)
            if column.type == pa.string():
                title = self.header[self.places[key]]
                fillers = [*VACANT, title, f" {title}", f"# {title}", f"\ufeff{title}"]
                vacant = pc.is_in(column, pa.array(fillers))
            else:
                vacant = column.is_null(nan_is_null=True)
            empty = np.flatnonzero(vacant) if empty is None else empty[np.asarray(vacant)]
            if not len(empty):
                return self
        kept = np.delete(np.arange(len(self.columns[key])), [] if empty is None else empty)
        for key in self.columns:  # In place, so that a large table is not held twice.
            self.columns[key] = self.columns[key].take(kept)
        return replace(self, where=lambda row: self.where(kept[row]))


def find_header(
    candidates: Iterable[tuple[Position, list[str]]], wanted: Wanted
) -> tuple[Position, list[str]]:
    """The first row that lacks no wanted column; else the nearest, with the most words."""
    ranked = []
    for position, cells in candidates:
        lacking = wanted.lacking(cells)
        if not lacking:
            return position, cells
        words = sum(any(map(str.isalpha, cell[:20])) for cell in cells)
        ranked.append(((len(lacking), -words), (position, cells)))
    return min(ranked, key=lambda candidate: candidate[0])[1]
