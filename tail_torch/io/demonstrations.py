"""Demonstrations from a file or folder in any format, and back into a table."""

import csv
import json
import re
from pathlib import Path

import numpy as np

from tail_torch.errors import InputError, import_extra, require
from tail_torch.io.episodes import ENDED, UNSTATED, Episodes
from tail_torch.io.export import Columns, write_table
from tail_torch.io.layout import Layout
from tail_torch.io.readers.user_arrays import refuse_pickle

DELIMITED = {".csv", ".tsv", ".tab", ".txt"}
MINARI_ID = re.compile(r"[\w-]+(/[\w-]+)*-v\d+")
FORMATS = (
    "a table (.csv, .tsv, .parquet; save a workbook's sheet as CSV), an .npz, "
    "or a folder written by Minari or imitation"
)


def location(path: Path | str) -> Path:
    """The file or folder that `path` names, which may be the id of a local Minari data set."""
    require(isinstance(path, Path | str), f"demos.path must be a path, not {path!r}")
    found = Path(path).expanduser()
    if found.exists():
        return found
    require(MINARI_ID.fullmatch(found.as_posix()), f"{path}: no such file or folder")
    found = import_extra("minari.storage", "minari").get_dataset_path(found.as_posix())
    require(
        found.is_dir(),
        f"{path}: no such file, folder or local Minari data set. Try: minari download {path}",
    )
    return found


def read_episodes(path: Path | str, layout: Layout | None = None) -> Episodes:
    """Read a table, an `.npz`, a Minari or `imitation` folder, or a local Minari data set by id."""
    import pyarrow

    found = location(path)
    try:
        return _read_file(found) if found.is_file() else _read_folder(path, found)
    except UnicodeDecodeError as error:
        near = error.object[max(error.start - 20, 0) : error.end + 20]
        raise InputError(f"{path} is not UTF-8 near {near!r}: save it as UTF-8") from error
    except (OSError, csv.Error, json.JSONDecodeError, pyarrow.ArrowException) as error:
        raise InputError(f"{path} cannot be read: {error}") from error


def _read_file(path: Path) -> Episodes:
    from tail_torch.io.readers import arrays, columns, table

    refuse_pickle(path)
    suffix = Path(path.name.removesuffix(".gz")).suffix.lower()
    if suffix == ".npz":
        return arrays.read_arrays(path)
    require(suffix in {*DELIMITED, ".parquet"}, f"{path} must be {FORMATS}")
    read = columns.read_delimited if suffix in DELIMITED else columns.read_parquet
    return table.table_episodes(path, read(path))


def _read_folder(path: Path | str, folder: Path) -> Episodes:
    from tail_torch.io.readers import datasets

    if (folder / "state.json").is_file():
        return datasets.read_imitation(path, folder)
    for data in folder / "data", folder:
        if (data / "metadata.json").is_file():
            return datasets.read_minari(path, data)
    raise InputError(f"{path} must be {FORMATS}")


def write_episodes(path: Path | str, episodes: Episodes) -> None:
    """Write a CSV table with a row for each step, and one with no action for each final state."""
    counts = episodes.lengths + episodes.has_final
    owners = np.arange(len(episodes)).repeat(counts)
    steps = np.arange(len(owners)) - (counts.cumsum() - counts)[owners]
    final = steps == episodes.lengths[owners]
    taken = np.cumsum(~final) - 1  # A final row repeats the last step, and is then changed.
    states = episodes.states[taken].astype(np.result_type(episodes.states, episodes.final_states))
    states[final] = episodes.final_states[episodes.has_final]
    endings = np.where(steps == episodes.lengths[owners] - 1, episodes.endings[owners], 0)

    columns: Columns = {
        "episode": (owners, [str(name) for name in episodes.ids]),
        "step": (steps, None),
    }
    actions = episodes.actions[taken]
    for role, prefix, values, names, blank in [
        ("state", "obs", states, episodes.state_names, False),
        ("action", "action", actions, episodes.action_names, final),
    ]:
        parts = {role: values}
        if values.ndim > 1:
            parts = {f"{prefix}_{axis}": part for axis, part in enumerate(values.T)}
        columns |= {key: (np.ma.array(part, mask=blank), names) for key, part in parts.items()}
    ended = np.ma.array(endings == ENDED, mask=final | (endings == UNSTATED))
    write_table(path, columns | {"terminated": (ended, None)})
