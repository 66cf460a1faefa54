"""The text in a table's cells: what it stands for, and how a name is kept from being run."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tail_torch.errors import require

NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
WORDS = "NA|N/A|n/a|null|NULL|None"
"""These stand for no value among numbers, and are names among names."""
NO_VALUE = f"^({WORDS})$"
EMPTY = r"|nan|NaN|NAN|NaT|<NA>|#N/A|\\N"
MISSING = f"{EMPTY}|{WORDS}"
# A spreadsheet runs the first kind of name as a formula, and the second would read back as missing.
MISREAD = rf"^['\s]*([=+@-]|({MISSING})$)"
YES, NO, BLANK, UNREADABLE = 1, 0, -1, -2
TWO_WAYS = "may have decimals or a thousands separator; save the column without either"
SAMPLE = 1000


class Cells(NamedTuple):
    """A column's different texts, trimmed, and each row's place among them."""

    texts: pa.Array
    places: np.ndarray

    @classmethod
    def of(cls, column: pa.ChunkedArray) -> "Cells":
        found, places = distinct(column)
        return cls(trimmed(found), places)

    def first(self, chosen: np.ndarray) -> tuple[int, str]:
        """The first row that holds one of the `chosen` texts, and that text."""
        row = int(chosen[self.places].argmax())
        return row, self.texts[self.places[row]].as_py()


def distinct(column: pa.Array | pa.ChunkedArray) -> tuple[pa.Array, np.ndarray]:
    """The column's different values, and each row's place among them.

    Logs repeat few values many times, so all other work is done on those few.
    """
    if not len(column):
        return pa.array([], column.type), np.empty(0, np.int32)
    encoded = pc.dictionary_encode(pa.chunked_array(column), null_encoding="encode")
    places = np.concatenate([chunk.indices.to_numpy() for chunk in encoded.chunks])
    return encoded.chunks[-1].dictionary, places


def distinct_rows(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`distinct` for an array's items or rows, in the order in which they first appear."""
    values = np.ascontiguousarray(values)
    kind = pa.binary(values[:1].nbytes)
    found, places = distinct(pa.Array.from_buffers(kind, len(values), [None, pa.py_buffer(values)]))
    rows = np.frombuffer(found.buffers()[1], values.dtype, len(found) * values[:1].size)
    return rows.reshape(-1, *values.shape[1:]), places


def matches(texts: pa.Array, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(texts, pattern).to_numpy(zero_copy_only=False)


def trimmed(column: pa.Array) -> pa.Array:
    """As text without the spaces around it, and with `é` one character however it was typed."""
    return pc.utf8_normalize(pc.utf8_trim_whitespace(column.cast(pa.string()).fill_null("")), "NFC")


def missing(texts: pa.Array) -> np.ndarray:
    empty, words = matches(texts, f"^({EMPTY})$"), matches(texts, NO_VALUE)
    if not words.any():
        return empty
    numeric = ~np.isnan(numbers(texts.filter(~empty & ~words)))
    return empty | words & numeric.any() & numeric.all()


def numbers(texts: pa.Array) -> np.ndarray:
    """Each text's value, or NaN. A comma is a decimal one, unless the column also has points."""
    texts = pc.replace_substring(texts, "−", "-")
    if not matches(texts, r"\d\.\d").any():
        texts = pc.replace_substring(texts, ",", ".")
    numeric = pc.if_else(pc.match_substring_regex(texts, NUMBER), texts, "nan")
    return numeric.cast(pa.float64()).to_numpy(zero_copy_only=False)


def thousands_or_decimals(texts: pa.Array) -> np.ndarray:
    """Which are like `1,250` or `2.000`, in a column that otherwise shows only whole numbers."""
    grouped = matches(texts, r"^-?[1-9]\d{0,2}[.,]\d{3}$")
    if not grouped.any() or (matches(texts, "[.,]") & ~grouped).any():
        return np.zeros(len(texts), bool)
    # What writes 980 without decimals may write 1.251, but not 1.250.
    return grouped & matches(texts, ",|0$") & matches(texts, r"^-?\d+$").any()


def measurements(column: pa.ChunkedArray) -> np.ndarray | None:
    """A column whose values hardly repeat as floats, if each cell is a plain number or null."""
    try:
        if column.type == pa.string() and thousands_or_decimals(trimmed(column[:SAMPLE])).any():
            return None
        return np.asarray(column.cast(pa.float64()))
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return None


def list_items(source: object, lists: pa.ChunkedArray) -> np.ndarray:
    """A column of numbers, or of lists of one size, as [N, ...]."""
    shape = [len(lists)]
    while pa.types.is_nested(lists.type):
        widths = pc.list_value_length(lists).unique().to_pylist()
        require(
            len(widths) == 1 and widths[0], f"{source}: its vectors have the sizes {widths[:5]}"
        )
        lists, shape = pc.list_flatten(lists), shape + widths
    return lists.to_numpy().reshape(shape)


def flags(texts: pa.Array) -> np.ndarray:
    values = numbers(texts)
    yes = matches(texts, "(?i)^(true|t|yes|y)$") | (values == 1)
    no = matches(texts, "(?i)^(false|f|no|n)$") | (values == 0)
    blank = matches(texts, f"^({MISSING})$")
    return np.select([yes, no, blank], [YES, NO, BLANK], UNREADABLE).astype(np.int8)


def guarded(names: pa.Array) -> pa.Array:
    """Mark with an apostrophe, as spreadsheets do, the names that would not be taken for text."""
    risky = matches(names, MISREAD) & ~matches(names, r"^-\d+$")
    return pc.if_else(risky, pc.binary_join_element_wise("'", names, ""), names)


def unguarded(texts: pa.Array) -> pa.Array:
    marked = matches(texts, "^'") & matches(texts, MISREAD)
    return pc.if_else(marked, pc.utf8_slice_codeunits(texts, 1), texts)


def natural_order(texts: pa.Array) -> np.ndarray:
    """Numbers by value, then names by length, so that `run9` comes before `run10`."""
    keys = {"value": numbers(texts), "length": pc.binary_length(texts), "text": texts}
    return pc.sort_indices(pa.table(keys), [(key, "ascending") for key in keys]).to_numpy()


def look_alikes(texts: pa.Array) -> list[str]:
    """Different `texts` that differ only in case, Unicode form, quotes or a last `.` or `.0`."""
    folded = pc.utf8_lower(pc.utf8_normalize(texts, "NFKC"))
    _, places = distinct(pc.replace_substring_regex(folded, r'\.0?$|"', ""))
    sizes = np.bincount(places)
    return texts.filter(places == sizes.argmax()).to_pylist() if sizes.max() > 1 else []
