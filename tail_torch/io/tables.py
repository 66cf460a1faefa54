"""Tables of any supported kind: for a log, a map of groups, or new cases to advise on."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from tail_torch.errors import InputError, require, require_memory
from tail_torch.io.episodes import Column
from tail_torch.io.layout import Layout
from tail_torch.io.readers.delimited import read_delimited
from tail_torch.io.readers.described import Described
from tail_torch.io.readers.names import Wanted
from tail_torch.io.readers.sheet import Sheet

DELIMITED = {".csv", ".tsv", ".tab", ".txt"}
WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
TABLES = {*DELIMITED, *WORKBOOKS, ".parquet"}


def suffix(path: Path) -> str:
    return Path(path.name.removesuffix(".gz")).suffix.lower()


@contextmanager
def reading(source: object) -> Iterator[None]:
    """Turns what libraries raise for a damaged file into a message."""
    try:
        yield
    except UnicodeError as error:
        fault = str(error)
        if isinstance(error, UnicodeDecodeError):
            near = error.object[max(error.start - 20, 0) : error.end + 20]
            fault = f"is not {error.encoding.upper()} near {near!r}"
        raise InputError(
            f"{source} {fault}. Name its encoding; for a CSV file from Excel that is usually "
            "demos.encoding=cp1252"
        ) from error
    except (OSError, json.JSONDecodeError, pa.ArrowException) as error:
        raise InputError(f"{source} cannot be read: {error}") from error


def read_sheet(path: Path, wanted: Wanted, layout: Layout) -> Sheet:
    """The wanted columns of a table, or of all Parquet files below a folder."""
    if path.is_dir() or suffix(path) == ".parquet":
        sheet = _read_parquet(path, wanted)
    elif suffix(path) in WORKBOOKS:
        from tail_torch.io.readers.workbook import read_workbook

        sheet = read_workbook(path, wanted, layout.sheet)
    else:
        require(suffix(path) in DELIMITED, f"{path} must be a table: {', '.join(sorted(TABLES))}")
        sheet = read_delimited(path, wanted, layout.encoding)
    return sheet.without_empty_rows()


def _read_parquet(path: Path, wanted: Wanted) -> Sheet:
    from pyarrow import parquet

    parts = []
    for part in sorted(path.rglob("*.parquet")) if path.is_dir() else [path]:
        with parquet.ParquetFile(part) as file:
            header = file.schema_arrow.names
            places = wanted.places(part, header)
            require_memory(64 * file.metadata.num_rows * len(places), f"reading {part}")
            titles = list(dict.fromkeys(header[place] for place in places.values()))
            parts.append(file.read(titles, use_threads=False))
    require(parts, f"{path} holds no Parquet files")
    table = pa.concat_tables(parts)
    columns = {key: _plain(table[header[place]]) for key, place in places.items()}
    return Sheet(str(path), header, places, columns, _counted)


def _plain(column: pa.ChunkedArray) -> pa.ChunkedArray:
    return column.cast(column.type.value_type) if pa.types.is_dictionary(column.type) else column


def _counted(row: int) -> str:
    return f"row {row + 1} of the data"


def read_table(path: Path | str, needed: Sequence[str], layout: Layout | None = None) -> pa.Table:
    """All columns as they were written, under the header that has the `needed` names.

    Rows keep their order. Those that are wholly empty are left out.
    """
    file = Path(path).expanduser()
    require(file.is_file(), f"{path}: no such file")
    with reading(path):
        sheet = read_sheet(file, Wanted(_by_place(needed), whole=True), layout or Layout())
    return pa.table(list(sheet.columns.values()), names=list(sheet.header))


def column_numbers(
    table: pa.Table | Mapping[str, Any], columns: Sequence[Column], source: object = "the table"
) -> np.ndarray:
    """[N, D] as in a log: NaN where a cell is missing, and UNKNOWN_CATEGORY for a new category."""
    if isinstance(table, pa.Table):
        titles, values = table.column_names, table.columns
    else:
        titles, values = list(map(str, table)), [table[title] for title in table]
    places = Wanted(_by_place([column.name for column in columns])).places(source, titles)
    cells = {key: _cells(values[at]) for key, at in places.items()}
    require(len(set(map(len, cells.values()))) == 1, f"{source}: its columns differ in length")
    sheet = Sheet(str(source), titles, places, cells, _counted)
    parts = [Described(sheet, key).numbers(own) for key, own in zip(cells, columns, strict=True)]
    return np.stack(parts, axis=1)


def _by_place(titles: Sequence[str]) -> dict[str, str]:
    return {str(place): title for place, title in enumerate(titles)}


def _cells(values: Any) -> pa.ChunkedArray:
    if not isinstance(values, pa.ChunkedArray):
        try:
            values = pa.chunked_array([pa.array(values, from_pandas=True)])
        except (pa.ArrowException, OverflowError):  # Numbers and text in one list.
            values = pa.chunked_array([[str(value) for value in values]])
    return _plain(values)
