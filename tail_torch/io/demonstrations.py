"""Demonstrations from a file or folder in any format, and back into a table."""

import re
from pathlib import Path

import numpy as np

from tail_torch.errors import InputError, import_extra, require
from tail_torch.io.episodes import ENDED, UNSTATED, Episodes
from tail_torch.io.export import Columns, write_table
from tail_torch.io.layout import ColumnNames, Layout
from tail_torch.io.readers.user_arrays import refuse_pickle

HDF5 = {".h5", ".hdf5"}
MINARI_ID = re.compile(r"[\w-]+(/[\w-]+)*-v\d+")
FORMATS = (
    "a table (.csv, .tsv, .parquet, .xlsx), arrays (.npz, .hdf5), "
    "or a folder written by Minari, imitation or LeRobot"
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
    """Read a table, a file of arrays, a data set's folder, or a local Minari data set by id."""
    from tail_torch.io.tables import reading

    found = location(path)
    with reading(path):
        return (_read_file if found.is_file() else _read_folder)(found, layout or Layout())


def _read_file(path: Path, layout: Layout) -> Episodes:
    from tail_torch.io.readers import arrays
    from tail_torch.io.tables import TABLES, suffix

    refuse_pickle(path)
    if suffix(path) == ".npz":
        return arrays.read_npz(path, layout.columns)
    if suffix(path) in HDF5:
        return arrays.read_hdf5(path, layout.columns)
    require(suffix(path) in TABLES, f"{path} must be {FORMATS}")
    return _read_log(path, layout)


def _read_log(path: Path, layout: Layout) -> Episodes:
    from tail_torch.io.readers.names import Wanted
    from tail_torch.io.readers.table import table_episodes
    from tail_torch.io.tables import read_sheet

    return table_episodes(read_sheet(path, Wanted.of_log(layout.columns), layout), layout.columns)


def _read_folder(folder: Path, layout: Layout) -> Episodes:
    from tail_torch.io.readers.imitation import read_imitation
    from tail_torch.io.readers.minari import read_minari

    if (folder / "meta/info.json").is_file():  # LeRobot
        return _read_log(folder / "data", layout)
    for mark, read in [
        ("state.json", read_imitation),
        ("data/metadata.json", read_minari),
        ("metadata.json", read_minari),
    ]:
        if (folder / mark).is_file():
            require(layout.columns == ColumnNames(), f"demos.columns does not apply to {folder}")
            return read(folder / mark)
    raise InputError(f"{folder} must be {FORMATS}")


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
