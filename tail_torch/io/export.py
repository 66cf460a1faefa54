"""CSV tables in the user's own names, safe to open in a spreadsheet."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from tail_torch.errors import InputError, require
from tail_torch.io.archive import replacing
from tail_torch.tabular.policy import TabularPolicy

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
    import pyarrow.csv

    from tail_torch.io.readers.cells import guarded

    require(Path(path).suffix.lower() == ".csv", f"{path}: the table's name must end in .csv")
    written = {}
    for title, (numbers, names) in columns.items():
        # A float32's shortest digits would read back as another float64.
        written[title] = pa.array(numbers.astype(float if numbers.dtype.kind == "f" else np.int64))
        if names is not None:
            texts = guarded(pa.array(names, pa.string()))
            written[title] = pa.DictionaryArray.from_arrays(written[title], texts)
    try:
        with replacing(path) as scratch, scratch.open("wb") as file:
            # Without the byte-order mark, Excel garbles names that are not ASCII.
            plain = all(name.isascii() for _, names in columns.values() for name in names or ())
            file.write(f"{','.join(columns)}\n".encode("utf-8" if plain else "utf-8-sig"))
            options = pyarrow.csv.WriteOptions(include_header=False)
            pyarrow.csv.write_csv(pa.table(written), file, options)
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error}") from error
