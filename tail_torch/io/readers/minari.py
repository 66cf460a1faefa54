"""A Minari data set, read from its files: Minari's own reader takes milliseconds an episode."""

import io
import json
import math
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tail_torch.errors import InputError, import_extra, require, require_memory
from tail_torch.io.episodes import CUT_OFF, ENDED, Episodes
from tail_torch.io.readers.assembly import assemble, summed
from tail_torch.io.readers.cells import list_items
from tail_torch.io.readers.user_arrays import COPIES

Space = Mapping[str, Any]
"""As the metadata describes it."""
Key = tuple[str | int, ...]
"""The way to an array within an episode, through the parts of tuples and dicts."""
Steps = tuple[np.ndarray, np.ndarray]
"""An array's rows of all episodes, and how many each episode has."""

REWARDS, TERMINATIONS = ("rewards",), ("terminations",)


def read_minari(metadata_file: Path) -> Episodes:
    folder, metadata = metadata_file.parent, json.loads(metadata_file.read_bytes())
    # Only the environment that it names could tell otherwise, and building that runs code.
    require(
        isinstance(metadata, dict) and {"observation_space", "action_space"} <= set(metadata),
        f"{folder}: metadata.json must state observation_space and action_space",
    )
    try:
        return _episodes(folder, metadata)
    except InputError:
        raise
    except (LookupError, RuntimeError, TypeError, ValueError) as error:
        raise InputError(f"{folder} is not a whole Minari data set: {error!r}") from error


def _episodes(folder: Path, metadata: Mapping[str, Any]) -> Episodes:
    count, form = metadata["total_episodes"], metadata.get("data_format", "hdf5")
    require(count, f"{folder} holds no episodes")
    states = dict(_leaves(json.loads(metadata["observation_space"]), ("observations",)))
    actions = dict(_leaves(json.loads(metadata["action_space"]), ("actions",)))
    width = sum(math.prod(leaf.get("shape", ())) for leaf in [*states.values(), *actions.values()])
    require_memory(4 * COPIES * width * metadata["total_steps"], f"reading {folder}")
    keys = [*states, *actions, REWARDS, TERMINATIONS]
    arrays = _hdf5(folder, count, keys) if form == "hdf5" else _arrow(folder, count, keys, form)

    def joined(leaves: Mapping[Key, Space]) -> Steps:
        parts = [_decoded(arrays[key][0], leaf) for key, leaf in leaves.items()]
        first = next(iter(leaves))
        if len(first) > 1:
            parts = [np.hstack([part.reshape(len(part), -1) for part in parts])]
        return parts[0], arrays[first][1]

    taken, lengths = joined(actions)
    logged, stated = lengths.sum(), metadata["total_steps"]
    require(logged == stated, f"{folder} holds {logged:,} steps, but its metadata says {stated:,}")
    flags, sizes = arrays[TERMINATIONS]
    ranges = {"state": _ranges(states), "action": _ranges(actions)}
    return assemble(
        folder,
        range(count),
        *joined(states),
        taken,
        lengths,
        np.where(flags.ravel()[sizes.cumsum() - 1], ENDED, CUT_OFF),
        returns=summed(arrays[REWARDS][0], lengths),
        stated={kind: own for kind, own in ranges.items() if own},
    )


def _leaves(space: Space, key: Key) -> Iterator[tuple[Key, Space]]:
    """In the space's own order, which the metadata keeps."""
    if "subspaces" not in space:
        yield key, space
        return
    parts = space["subspaces"]
    for name, part in parts.items() if space["type"] == "Dict" else enumerate(parts):
        yield from _leaves(part, (*key, name))


def _ranges(leaves: Mapping[Key, Space]) -> list[range]:
    """Of each number in a row; none unless all are choices."""
    ranges = []
    for leaf in leaves.values():
        if leaf["type"] == "MultiBinary":
            ranges += [range(2)] * int(np.prod(leaf["n"]))
        elif leaf["type"] in ("Discrete", "MultiDiscrete"):
            pairs = np.broadcast(leaf.get("start", 0), leaf.get("nvec", leaf.get("n")))
            ranges += [range(start, start + size) for start, size in pairs]
        else:
            return []
    return ranges


def _decoded(rows: np.ndarray, leaf: Space) -> np.ndarray:
    """Text comes as objects, and images may come as JPEG files."""
    if leaf["type"] == "Text":
        return np.array([row.decode() if isinstance(row, bytes) else row for row in rows])
    shape = leaf.get("shape", ())
    if len(shape) > 1 and (rows.dtype == object or rows[0].size != math.prod(shape)):
        from PIL import Image

        return np.stack([np.asarray(Image.open(io.BytesIO(row), formats=["JPEG"])) for row in rows])
    return rows


def _hdf5(folder: Path, count: int, keys: Sequence[Key]) -> dict[Key, Steps]:
    """A group for each episode."""
    h5py, path = import_extra("h5py", "minari"), folder / "main_data.hdf5"
    names = ["/".join(f"_index_{at}" if isinstance(at, int) else at for at in key) for key in keys]
    parts: list[list[np.ndarray]] = [[] for _ in keys]
    types: dict[str, tuple[Any, np.dtype, Any]] = {}
    # h5py's own objects take several times longer to open a small array than these calls. Each
    # array is read once, so it needs no cache of chunks.
    with h5py.File(path, "r", locking=False, rdcc_nbytes=0, rdcc_nslots=1) as file:
        for episode in range(count):
            for name, own in zip(names, parts, strict=True):
                array = h5py.h5d.open(file.id, f"episode_{episode}/{name}".encode())
                stored = array.get_type()
                if name not in types or types[name][0] != stored:  # Comparing beats translating.
                    types[name] = stored, array.dtype, h5py.h5t.py_create(array.dtype)
                _, dtype, in_memory = types[name]
                own.append(np.empty(array.shape, dtype))
                array.read(h5py.h5s.ALL, h5py.h5s.ALL, own[-1], in_memory)
    return {
        key: (np.concatenate(own), np.array(list(map(len, own))))
        for key, own in zip(keys, parts, strict=True)
    }


def _arrow(folder: Path, count: int, keys: Sequence[Key], form: str) -> dict[Key, Steps]:
    """A folder for each episode. Its last row holds the final observation, and padding."""
    from pyarrow import parquet

    titles, tables = list(dict.fromkeys(key[0] for key in keys)), []
    for episode in range(count):
        with pa.OSFile(os.path.join(folder, str(episode), f"part-0.{form}")) as file:  # noqa: PTH118
            data = pa.BufferReader(file.read_buffer())
        if form == "parquet":
            tables.append(parquet.ParquetFile(data).read(titles, use_threads=False))
        else:
            tables.append(pa.ipc.open_file(data).read_all().select(titles))
    counts, table = np.array(list(map(len, tables))), pa.concat_tables(tables)
    table.validate(full=True)
    arrays = {}
    for key in keys:
        column = table[key[0]]
        for part in key[1:]:
            column = pc.struct_field(column, [str(part)])
        rows = list_items(folder, column)
        padded = key[0] != "observations"
        arrays[key] = np.delete(rows, counts.cumsum() - 1, 0) if padded else rows, counts - padded
    return arrays
