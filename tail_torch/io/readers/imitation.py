"""A folder that `imitation` wrote: Arrow streams with a row for each episode."""

import json
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tail_torch.errors import InputError, require, require_memory
from tail_torch.io.episodes import CUT_OFF, ENDED, Episodes
from tail_torch.io.readers.assembly import assemble, summed
from tail_torch.io.readers.cells import list_items
from tail_torch.io.readers.user_arrays import COPIES


def read_imitation(listing: Path) -> Episodes:
    """`listing` is the folder's `state.json`, which names the streams in order."""
    folder = listing.parent
    try:
        entries = json.loads(listing.read_bytes())["_data_files"]
        files = [folder / entry["filename"] for entry in entries]
        require(files, f"{folder} holds no episodes")
        require_memory(COPIES * sum(file.stat().st_size for file in files), f"reading {folder}")
        table = pa.concat_tables(
            pa.ipc.open_stream(pa.memory_map(str(file))).read_all() for file in files
        )
        table.validate(full=True)  # Arrow trusts a stream's offsets, and aborts on damaged ones.
        columns = [table[name] for name in ("obs", "acts", "terminal")]
    except (KeyError, TypeError) as error:
        raise InputError(f"{folder} is not a data set that imitation saved: {error}") from error
    require(len(table), f"{folder} holds no episodes")
    observations, actions = _flattened(folder, columns[0]), _flattened(folder, columns[1])
    endings = np.where(columns[2].to_numpy(), ENDED, CUT_OFF)
    rewarded = "rews" in table.column_names and pa.types.is_nested(table["rews"].type)
    returns = summed(pc.list_flatten(table["rews"]).to_numpy(), actions[1]) if rewarded else None
    return assemble(folder, range(len(table)), *observations, *actions, endings, returns=returns)


def _flattened(source: object, episodes: pa.ChunkedArray) -> tuple[np.ndarray, np.ndarray]:
    """All steps one after another, and how many each episode has."""
    counts = pc.list_value_length(episodes).fill_null(0).to_numpy().astype(np.int64)
    return list_items(source, pc.list_flatten(episodes)), counts
