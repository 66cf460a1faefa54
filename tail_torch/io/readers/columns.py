"""The columns of a log, found by name in a CSV, TSV or Parquet file."""

import csv
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from tail_torch.errors import InputError, require, require_memory

DELIMITERS = ",;\t|"
HEAD_BYTES = 2**22  # The header lies within these, and so must any one row.
TITLE_LINES = 100
ROLE = re.compile(r"episode|step|state|action|terminated|truncated|(obs|action)_\d+")
SYNONYMS = {
    "episode_id": "episode",
    "t": "step",
    "timestep": "step",
    "time_step": "step",
    "obs": "state",
    "observation": "state",
    "terminal": "terminated",
}
NEEDED = {"episode": ["episode"], "state": ["state", "obs_0"], "action": ["action", "action_0"]}

Columns = dict[str, pa.ChunkedArray]
Needed = Mapping[str, Sequence[str]]
"""For each thing that a table must hold, the columns that can hold it. By default, a log's."""


def read_parquet(path: Path, needed: Needed = NEEDED) -> Columns:
    from pyarrow import parquet

    with parquet.ParquetFile(path) as file:
        header = file.schema_arrow.names
        roles = _roles(path, header, needed)
        require_memory(64 * file.metadata.num_rows * len(roles), f"reading {path}")
        table = file.read([header[place] for place in roles.values()], use_threads=False)
    columns = dict(zip(roles, table.columns, strict=True))
    for role, column in columns.items():
        require(
            not pa.types.is_nested(column.type),
            f"{path}: the {role} column holds lists; give vectors as columns obs_0, obs_1, ...",
        )
        if pa.types.is_dictionary(column.type):
            columns[role] = column.cast(column.type.value_type)
    return columns


def read_delimited(path: Path, needed: Needed = NEEDED) -> Columns:
    """A cell is read as text, or null if empty, so that no type is inferred from a part."""
    require_memory(3 * path.stat().st_size, f"reading {path}")
    start, delimiter, header = _find_header(path, needed)
    roles = _roles(path, header, needed)
    names = [str(place) for place in range(len(header))]
    wanted = [names[place] for place in roles.values()]
    uneven: dict[int, list[str | None]] = {}

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        """Writers leave empty cells off the end of a row, or add some."""
        cells = _split(row.text, delimiter)
        if "".join(cells[len(header) :]).strip():
            return "error"
        cells += [""] * len(header)
        uneven[row.number - 1] = [cells[place] or None for place in roles.values()]
        return "skip"

    with pa.input_stream(path) as stream:
        stream.read(start)
        table = pyarrow.csv.read_csv(
            stream,
            pyarrow.csv.ReadOptions(
                use_threads=False, block_size=HEAD_BYTES, column_names=names, encoding="utf-8-sig"
            ),
            pyarrow.csv.ParseOptions(
                delimiter=delimiter,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            pyarrow.csv.ConvertOptions(
                include_columns=wanted,
                column_types=dict.fromkeys(wanted, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
    if uneven:
        rows = len(table)
        mended = pa.table(list(zip(*uneven.values(), strict=True)), schema=table.schema)
        places = np.array(list(uneven)) - np.arange(len(uneven))
        order = np.insert(np.arange(rows), places, rows + np.arange(len(uneven)))
        table = pa.concat_tables([table, mended]).take(order)
    return dict(zip(roles, table.slice(1).columns, strict=True))


def _split(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])


def _find_header(path: Path, needed: Needed) -> tuple[int, str, list[str]]:
    """The offset, delimiter and cells of the first line that names the most needed columns."""
    with pa.input_stream(path) as stream:
        lines = stream.read(HEAD_BYTES).splitlines(keepends=True)[:TITLE_LINES]
    start, candidates = 0, []
    for line in lines:
        text = line.decode("utf-8-sig", "replace")
        candidates += [(start, delimiter, _split(text, delimiter)) for delimiter in DELIMITERS]
        start += len(line)
    require(candidates, f"{path} is empty")
    return min(candidates, key=lambda candidate: len(_lacking(candidate[2], needed)))


def _spellings(header: Sequence[str]) -> list[str]:
    """`Obs 0` is `obs_0`. A synonym counts only if the proper name is not there."""
    names = [re.sub(r"[\s_-]+", "_", name.strip("# \t\xa0").lower()) for name in header]
    proper = set(names)
    return [name if SYNONYMS.get(name) in proper else SYNONYMS.get(name, name) for name in names]


def _lacking(header: Sequence[str], needed: Needed) -> list[str]:
    names = set(_spellings(header))
    return [role for role, spellings in needed.items() if names.isdisjoint(spellings)]


def _roles(path: Path, header: Sequence[str], needed: Needed) -> dict[str, int]:
    """The place of each column that has a meaning. Others are ignored."""
    if lacking := _lacking(header, needed):
        listed = ", ".join(" or ".join(spellings) for spellings in needed.values())
        raise InputError(
            f"{path} has no column {' or '.join(lacking)}: it must be a table in UTF-8 with the "
            f"columns {listed}, but the closest to a header is {str(list(header))[:200]}"
        )
    names = _spellings(header)
    roles = {
        name: place for place, name in enumerate(names) if name in needed or ROLE.fullmatch(name)
    }
    counts = Counter(names)
    for role in roles:
        require(counts[role] == 1, f"{path} has {counts[role]} columns that stand for {role}")
    return roles
