"""A CSV or TSV file. Each of its lines becomes part of a row, or the file is refused."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from tail_torch.errors import InputError, require, require_memory
from tail_torch.io.readers.names import Wanted
from tail_torch.io.readers.sheet import Sheet
from tail_torch.io.readers.text import LONGEST_LINE, STRAY_QUOTE, Stream, Text, split

CUT_OFF = "Is the file cut off? If it is whole, add a line end"


def read_delimited(path: Path, wanted: Wanted, encoding: str | None) -> Sheet:
    """A cell is read as text, or null if empty, so that no type is inferred from a part."""
    require_memory(3 * path.stat().st_size, f"reading {path}")
    text = Text(path, wanted, encoding)
    places, stream = wanted.places(path, text.header), Stream(text.blocks())
    table, uneven = _parse(text, stream, sorted(set(places.values())))
    rows = len(table)
    starts: Sequence[int] = range(text.top + 1, text.top + 1 + rows)
    if rows != stream.line_ends + (not stream.ended):
        starts = text.checked_starts()
        require(len(starts) == rows, f"{path}: its quotes do not pair up")
    columns = {key: table[str(place)].slice(1) for key, place in places.items()}
    sheet = Sheet(str(path), text.header, places, columns, lambda row: f"line {starts[row + 1]}")

    # Writers leave off or add empty cells, but a slipped separator looks the same in a few rows.
    widths, width = Counter(uneven.values()), len(text.header)
    for record, cells in uneven.items():
        lone = widths[cells] == 1
        cut = lone and record == rows - 1 and cells < width and not stream.ended
        lost = lone and cells == width - 1 and rows - len(uneven) > 3
        if cut or lost or (cells == width + 1 and 2 * widths[cells] < rows - 1):
            hint = CUT_OFF if cut else "Is a separator lost, or one too many?"
            fault = f"it has {cells} cells, but the header has {width}. {hint}"
            raise sheet.refusal(record - 1, fault)
    last = str(uneven.get(rows - 1, width) - 1)
    if not stream.ended and last in table.column_names and _is_cut(table[last].slice(1)):
        raise sheet.refusal(rows - 2, f"it stops at {table[last][-1].as_py()!r}. {CUT_OFF}")
    return sheet


def _is_cut(column: pa.ChunkedArray) -> bool:
    """Whether its last cell stands nowhere else, and is the beginning of a word that does."""
    last = column[-1].as_py() if len(column) else None
    if not last or not last[-1].isalpha() or column.index(last).as_py() < len(column) - 1:
        return False
    return pc.sum(pc.starts_with(column.unique(), last)).as_py() > 1


def _parse(text: Text, stream: Stream, places: Sequence[int]) -> tuple[pa.Table, dict[int, int]]:
    """These columns, and the width of each record that is not as wide as the header."""
    width, mended, widths, faults = len(text.header), {}, {}, {}

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        cells, record = split([row.text], text.delimiter), row.number - 1
        if len(cells) < width == row.text.count(text.delimiter) + 1 and '"' in row.text:
            faults[record] = STRAY_QUOTE
        elif not cells or "".join(cells[width:]).strip():
            faults[record] = f"Expected {width} columns, got {len(cells)}: {row.text[:100]}"
        if not "".join(cells).strip():
            cells = []
        elif len(cells) != width:
            widths[record] = len(cells)
        mended[record] = [(cells[at] or None) if at < len(cells) else None for at in places]
        return "error" if faults else "skip"

    names = list(map(str, places))
    try:
        table = pyarrow.csv.read_csv(
            stream,
            pyarrow.csv.ReadOptions(
                use_threads=False,
                block_size=8 * LONGEST_LINE,  # So that any of the stream's blocks fits.
                column_names=list(map(str, range(width))),
            ),
            pyarrow.csv.ParseOptions(
                delimiter=text.delimiter,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            pyarrow.csv.ConvertOptions(
                check_utf8=False,
                include_columns=names,
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
    except pa.ArrowInvalid as error:
        starts = text.checked_starts()
        if not faults:
            raise
        record = min(faults)
        raise InputError(f"{text.path}: line {starts[record]}: {faults[record]}") from error
    return _with_rows(table, mended), widths


def _with_rows(table: pa.Table, rows: dict[int, list[str | None]]) -> pa.Table:
    """`table`, with `rows` put in at their places."""
    if not rows:
        return table
    added = pa.table(list(zip(*rows.values(), strict=True)), schema=table.schema)
    before = np.array(list(rows)) - np.arange(len(rows))
    order = np.insert(np.arange(len(table)), before, len(table) + np.arange(len(rows)))
    return pa.concat_tables([table, added]).take(order)
