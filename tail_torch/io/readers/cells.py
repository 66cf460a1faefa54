"""The text in a table's cells: what it stands for, and how a name is kept from being run."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
MISSING = r"|nan|NaN|NAN|NA|<NA>|N/A|n/a|#N/A|null|NULL|\\N"
# A spreadsheet runs the first kind of name as a formula, and the second would read back as missing.
MISREAD = rf"^['\s]*([=+@-]|({MISSING})$)"
YES, NO, BLANK, UNREADABLE = 1, 0, -1, -2


def distinct(column: pa.Array | pa.ChunkedArray) -> tuple[pa.Array, np.ndarray]:
    """The column's different values, and each row's place among them.

    Logs repeat few values many times, so all other work is done on those few.
    """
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
    return matches(texts, f"^({MISSING})$")


def numbers(texts: pa.Array) -> np.ndarray:
    """Each text's value, or NaN. A comma is a decimal one, unless the column also has points."""
    texts = pc.replace_substring(texts, "−", "-")
    if not matches(texts, r"\d\.\d").any():
        texts = pc.replace_substring(texts, ",", ".")
    numeric = pc.if_else(pc.match_substring_regex(texts, NUMBER), texts, "nan")
    return numeric.cast(pa.float64()).to_numpy(zero_copy_only=False)


def thousands_or_decimals(texts: pa.Array) -> np.ndarray:
    """Which are like `1,250` or `2.000`, in a column that otherwise shows only whole numbers."""
    grouped = matches(texts, r"^-?[1-9]\d{0,2}(,\d{3}|\.000)$")
    decimals = matches(texts, "[.,]") & ~grouped
    return grouped & matches(texts, r"^-?\d+$").any() & ~decimals.any()


def measurements(column: pa.ChunkedArray) -> np.ndarray | None:
    """A column whose values hardly repeat as floats, if each cell is a plain number or null."""
    try:
        return np.concatenate([part.cast(pa.float64()).to_numpy(False) for part in column.chunks])
    except pa.ArrowInvalid:
        return None


def flags(texts: pa.Array) -> np.ndarray:
    yes = matches(texts, "(?i)^(1([.,]0+)?|true|t|yes|y)$")
    no = matches(texts, "(?i)^(0([.,]0+)?|false|f|no|n)$")
    return np.select([yes, no, missing(texts)], [YES, NO, BLANK], UNREADABLE).astype(np.int8)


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
    """Different `texts` that differ only in case, Unicode form or a last `.` or `.0`, if any do."""
    folded = pc.utf8_lower(pc.utf8_normalize(texts, "NFKC"))
    _, places = distinct(pc.replace_substring_regex(folded, r"\.0?$", ""))
    sizes = np.bincount(places)
    return texts.filter(places == sizes.argmax()).to_pylist() if sizes.max() > 1 else []
