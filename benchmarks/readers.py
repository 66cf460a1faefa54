#!/usr/bin/env python3
"""CPU time and peak memory of loading a log: `read_episodes`, then `encode`.

    python benchmarks/readers.py [--rows 10000 10000000] [--only csv npz]

Each file is made, and then loaded, in a process of its own. The time leaves out importing
tail_torch; the memory is the whole process's.
"""

import argparse
import json
import resource
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from harness import RSS_BYTES, header, in_new_process, row
from yardstick import yardstick

STATES, ACTIONS, HORIZON = 1000, 5, 100


def steps(rows: int, horizon: int = HORIZON) -> tuple[np.ndarray, np.ndarray]:
    """States [m, H + 1] and actions [m, H]."""
    stream, count = np.random.default_rng(0), rows // horizon
    return stream.integers(STATES, size=(count, horizon + 1)), stream.integers(
        ACTIONS, size=(count, horizon)
    )


def table(
    path: Path, rows: int, horizon: int = HORIZON, shuffled: bool = False, cells: str = "numbers"
) -> None:
    import pyarrow as pa
    from pyarrow import csv, parquet

    stream = np.random.default_rng(1)
    states, actions = steps(rows, horizon)
    order = stream.permutation(actions.size) if shuffled else np.arange(actions.size)
    episode, step = np.divmod(order, horizon)
    columns = {"episode": episode, "step": step, "state": states[episode, step]}
    columns |= {"action": actions[episode, step], "terminated": np.zeros(len(order), bool)}
    if cells == "names":
        for key in "episode", "state", "action":
            names = [f"{key}-{number:07d}" for number in range(columns[key].max() + 1)]
            columns[key] = pa.DictionaryArray.from_arrays(columns[key], names)
    if cells == "vectors":
        del columns["state"]
        columns |= {f"obs_{axis}": stream.random(len(order), np.float32) for axis in range(4)}
    write = parquet.write_table if path.suffix == ".parquet" else csv.write_csv
    write(pa.table(columns), path)


def arrays(path: Path, rows: int) -> None:
    states, actions = steps(rows)
    np.savez(path, states=states, actions=actions)


def imitation_arrays(path: Path, rows: int) -> None:
    states, actions = steps(rows)
    splits, terminal = np.arange(HORIZON, actions.size, HORIZON), np.zeros(len(states), bool)
    np.savez_compressed(
        path, obs=states.ravel(), acts=actions.ravel(), indices=splits, terminal=terminal
    )


def imitation_folder(path: Path, rows: int) -> None:
    import pyarrow as pa

    states, actions = steps(rows)
    data = pa.table({"obs": list(states), "acts": list(actions), "terminal": [False] * len(states)})
    path.mkdir()
    (path / "state.json").write_text(json.dumps({"_data_files": [{"filename": "data.arrow"}]}))
    with pa.ipc.new_stream(path / "data.arrow", data.schema) as writer:
        writer.write_table(data, max_chunksize=1000)


def minari_folder(path: Path, rows: int, data_format: str = "hdf5") -> None:
    from gymnasium.spaces import Discrete
    from minari import __version__
    from minari.data_collector import EpisodeBuffer
    from minari.dataset.minari_storage import MinariStorage

    storage = MinariStorage.new(path, Discrete(STATES), Discrete(ACTIONS), data_format=data_format)
    storage.update_metadata({"dataset_id": "benchmark-v0", "minari_version": __version__})
    no = np.zeros(HORIZON, bool)
    storage.update_episodes(
        EpisodeBuffer(None, None, None, states, actions, no * 0.0, no, no)
        for states, actions in zip(*steps(rows), strict=True)
    )


CASES: dict[str, tuple[str, Callable[..., None], dict[str, object]]] = {
    "csv": ("log.csv", table, {}),
    "csv-shuffled": ("log.csv", table, {"shuffled": True}),
    "csv-shuffled-names": ("log.csv", table, {"shuffled": True, "cells": "names"}),
    "csv-shuffled-names-H10": (
        "log.csv",
        table,
        {"shuffled": True, "cells": "names", "horizon": 10},
    ),
    "csv-vectors": ("log.csv", table, {"cells": "vectors"}),
    "parquet-shuffled-names": ("log.parquet", table, {"shuffled": True, "cells": "names"}),
    "npz": ("log.npz", arrays, {}),
    "imitation-npz": ("log.npz", imitation_arrays, {}),
    "imitation-folder": ("log", imitation_folder, {}),
    # Minari itself takes minutes to write 100,000 episodes.
    "minari": ("log", minari_folder, {}),
    "minari-arrow": ("log", minari_folder, {"data_format": "arrow"}),
}


def load(path: Path) -> tuple[float, float, float]:
    """CPU seconds, yardstick units and peak bytes."""
    from tail_torch.io.demonstrations import read_episodes
    from tail_torch.io.encoding import encode, task_from_episodes

    before, start = yardstick(), time.process_time()
    episodes = read_episodes(path)
    if episodes.states.ndim == 1:  # Vectors go to the neural learners as they are.
        encode(episodes, task_from_episodes(episodes))
    seconds = time.process_time() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return seconds, 2 * seconds / (before + yardstick()), peak * RSS_BYTES


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, nargs="+", default=[10_000, 10_000_000])
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES))
    arguments = parser.parse_args()
    header("file", "rows", "CPU s", "units", "peak GB")
    for case in arguments.only:
        name, write, options = CASES[case]
        for rows in arguments.rows:
            with tempfile.TemporaryDirectory() as folder:
                in_new_process(partial(write, **options), Path(folder, name), rows)
                seconds, units, peak = in_new_process(load, Path(folder, name))
            row(case, f"{rows:,}", seconds, units, peak / 1e9)


if __name__ == "__main__":
    main()
