"""A sheet of an Excel or OpenDocument workbook."""

from pathlib import Path
from typing import Any

import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook, CellError

from tail_torch.errors import InputError, require, require_memory
from tail_torch.io.readers.names import Wanted
from tail_torch.io.readers.sheet import TITLE_ROWS, Sheet, find_header

GROWTH = 50  # From the packed file to Python's objects.


def read_workbook(path: Path, wanted: Wanted, name: str | None) -> Sheet:
    """The sheet of that `name`, or else the only one that has the wanted columns."""
    require_memory(GROWTH * path.stat().st_size, f"reading {path}")
    try:
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            names = book.sheet_names
            require(name in [None, *names], f"{path} has no sheet {name!r}. It has {names}")
            grids: dict[str, Any] = {
                own: book.get_sheet_by_name(own, load_merged_cells=False).to_python(
                    False, preserve_errors=True
                )
                for own in ([name] if name else names)
            }
    except CalamineError as error:
        raise InputError(f"{path} cannot be read: {error}") from error
    tops = [
        [((own, top), list(map(_text, row))) for top, row in enumerate(grid[:TITLE_ROWS])]
        for own, grid in grids.items()
        if grid
    ]
    require(tops, f"{path} is empty")
    best = [find_header(rows, wanted) for rows in tops]
    (chosen, top), header = find_header(best, wanted)
    places = wanted.places(path, header)
    alike = [own for (own, _), cells in best if wanted.lacking(cells) == wanted.lacking(header)]
    require(len(alike) == 1, f"{path}: the sheets {alike} all fit. Choose one with demos.sheet")
    body = grids[chosen][top + 1 :]
    columns = {
        key: pa.chunked_array([[_text(row[place]) or None for row in body]], pa.string())
        for key, place in places.items()
    }
    return Sheet(str(path), header, places, columns, lambda row: f"row {top + row + 2}")


def _text(cell: Any) -> str:
    """As a CSV file would hold it. A workbook's numbers are all floats."""
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    return cell.value if isinstance(cell, CellError) else str(cell)
