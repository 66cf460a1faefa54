"""Episodes in the folders that Minari and `imitation` write."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tail_torch.errors import InputError, import_extra, require, require_memory
from tail_torch.io.episodes import CUT_OFF, ENDED, Episodes
from tail_torch.io.readers.assembly import assemble

COPIES = 4  # Of the data, while it is joined and checked.


def read_minari(source: object, folder: Path) -> Episodes:
    minari = import_extra("minari", "minari")
    # Without its spaces, Minari would import and run whichever environment the data set names.
    require(
        {"observation_space", "action_space"} <= set(_json(folder / "metadata.json")),
        f"{source}: metadata.json must state observation_space and action_space",
    )
    _require_room(source, folder)
    ids, observations, actions, ended = [], [], [], []
    try:
        for episode in minari.MinariDataset(folder).iterate_episodes():
            ids.append(episode.id)
            observations.append(_joined(episode.observations))
            actions.append(_joined(episode.actions))
            ended.append(np.any(episode.terminations[-1:]))
    except (AssertionError, ImportError, KeyError, ValueError) as error:
        raise InputError(f"{source}: Minari cannot read it: {error!r}") from error
    require(ids, f"{source} holds no episodes")
    return assemble(
        source,
        ids,
        np.concatenate(observations),
        np.array([len(rows) for rows in observations]),
        np.concatenate(actions),
        np.array([len(rows) for rows in actions]),
        np.where(ended, ENDED, CUT_OFF),
    )


def _joined(steps: Any) -> np.ndarray:
    """A tuple's or a dict's parts side by side; a dict's go by sorted key."""
    if isinstance(steps, Mapping):
        steps = tuple(steps[key] for key in sorted(steps))
    if isinstance(steps, tuple):
        return np.hstack([part.reshape(len(part), -1) for part in map(_joined, steps)])
    return np.asarray(steps)


def read_imitation(source: object, folder: Path) -> Episodes:
    """Arrow streams with a row for each episode, which `state.json` lists in order."""
    _require_room(source, folder)
    try:
        files = [
            folder / entry["filename"] for entry in _json(folder / "state.json")["_data_files"]
        ]
        require(files, f"{source} holds no episodes")
        table = pa.concat_tables(
            pa.ipc.open_stream(pa.memory_map(str(file))).read_all() for file in files
        )
        table.validate(full=True)  # Arrow trusts a stream's offsets, and aborts on damaged ones.
        columns = [table[name] for name in ("obs", "acts", "terminal")]
    except (KeyError, TypeError) as error:
        raise InputError(f"{source} is not a data set that imitation saved: {error}") from error
    require(len(table), f"{source} holds no episodes")
    observations, actions = _flattened(source, columns[0]), _flattened(source, columns[1])
    endings = np.where(columns[2].to_numpy(), ENDED, CUT_OFF)
    return assemble(source, range(len(table)), *observations, *actions, endings)


def _flattened(source: object, episodes: pa.ChunkedArray) -> tuple[np.ndarray, np.ndarray]:
    """All steps one after another, and how many each episode has."""
    steps, shape = pc.list_flatten(episodes), [-1]
    while pa.types.is_nested(steps.type):
        widths = pc.list_value_length(steps).unique().to_pylist()
        require(len(widths) == 1, f"{source}: its vectors have the different sizes {widths[:5]}")
        steps, shape = pc.list_flatten(steps), shape + widths
    counts = pc.list_value_length(episodes).fill_null(0).to_numpy().astype(np.int64)
    return steps.to_numpy().reshape(shape), counts


def _json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def _require_room(source: object, folder: Path) -> None:
    size = sum(file.stat().st_size for file in folder.rglob("*"))
    require_memory(COPIES * size, f"reading {source}")
