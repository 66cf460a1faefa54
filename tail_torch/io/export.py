"""CSV tables in the user's own names, safe to open in a spreadsheet."""

import csv
import io
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from tail_torch.errors import InputError, require
from tail_torch.io.archive import replacing
from tail_torch.tabular.policy import TabularPolicy

if TYPE_CHECKING:
    import pyarrow as pa

FORMULA = r"^\s*[=+@-]"
SIGNED = r"^\s*(-|[+-][\d.,]+([eE][+-]?\d+)?%?)\s*$"  # A dash or a number is no formula.

Columns = dict[str, tuple[np.ndarray, Sequence[str] | None]]
"""Each column's numbers, which may be masked, and the names that they stand for, if any."""


def export_policy(policy: TabularPolicy, path: Path | str) -> None:
    """Write a row `seed, step, state, action, probability` for each action that may be taken."""
    runs, steps, states, actions = index = policy.probabilities.nonzero()
    columns: Columns = {
        "seed": (np.asarray(policy.seeds)[runs], None),
        "step": (steps, None),
        "state": (states, policy.state_names),
        "action": (actions, policy.action_names),
        "probability": (policy.probabilities[index], None),
    }
    write_table(path, columns)


def write_table(path: Path | str, columns: Columns) -> None:
    import pyarrow as pa

    from tail_torch.io.readers.cells import guarded

    written = {}
    for title, (numbers, names) in columns.items():
        # A float32's shortest digits would read back as another float64.
        written[title] = pa.array(numbers.astype(float if numbers.dtype.kind == "f" else np.int64))
        if names is not None:
            texts = guarded(pa.array(names, pa.string()))
            written[title] = pa.DictionaryArray.from_arrays(written[title], texts)
    write_csv(path, pa.table(written))


def write_csv(path: Path | str, table: "pa.Table") -> None:
    """Write `table`, with an apostrophe before any text that a spreadsheet would run."""
    import pyarrow as pa
    import pyarrow.csv

    require(Path(path).suffix.lower() == ".csv", f"{path}: the table's name must end in .csv")
    header = io.StringIO()
    titles, plain = _inert(pa.array(table.column_names, pa.string()))
    csv.writer(header, lineterminator="\n").writerow(titles.to_pylist())
    columns = [_inert(column.combine_chunks()) for column in table.columns]
    # Without the byte-order mark, Excel garbles text that is not ASCII.
    encoding = "utf-8" if plain and all(plain for _, plain in columns) else "utf-8-sig"
    body = pa.table([column for column, _ in columns], names=table.column_names)
    try:
        with replacing(path) as scratch, scratch.open("wb") as file:
            file.write(header.getvalue().encode(encoding))
            pyarrow.csv.write_csv(body, file, pyarrow.csv.WriteOptions(include_header=False))
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error}") from error


def _inert(column: "pa.Array") -> "tuple[pa.Array, bool]":
    """The column without formulas, and whether it is all ASCII."""
    import pyarrow as pa
    import pyarrow.compute as pc

    if pa.types.is_dictionary(column.type):
        texts, plain = _inert(column.dictionary)
        return pa.DictionaryArray.from_arrays(column.indices, texts), plain
    if pa.types.is_nested(column.type) or "binary" in str(column.type):
        column = pa.array([None if item is None else str(item) for item in column.to_pylist()])
    if "string" not in str(column.type):
        return column, True
    column = column.cast(pa.string())
    risky = pc.and_not(*(pc.match_substring_regex(column, kind) for kind in (FORMULA, SIGNED)))
    if risky.true_count:
        column = pc.if_else(risky, pc.binary_join_element_wise("'", column, ""), column)
    return column, not pc.string_is_ascii(column).false_count
