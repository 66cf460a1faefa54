"""The task that a log alone describes: a table of its states, or columns."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch

from tail_torch.errors import require
from tail_torch.io.encoding import task_from_episodes
from tail_torch.io.episodes import Episodes
from tail_torch.io.labels import meaning
from tail_torch.protocols import Task
from tail_torch.tabular.task import TabularTask


def task_of_log(
    episodes: Episodes,
    seeds: Sequence[int],
    device: torch.device | str,
    dtype: torch.dtype,
    states: int | Sequence[str] | None,
    actions: int | Sequence[str] | None,
    horizon: int | None,
) -> Task:
    """Named columns and continuous vectors need no table. Rows of whole numbers keep theirs."""
    vectors = episodes.states.ndim > 1 and episodes.state_names is None
    if episodes.columns is None and not (vectors and _is_continuous(episodes.states)):
        task = task_from_episodes(episodes, seeds, device, dtype, states, actions, horizon)
        return _with_features(task) if vectors else task
    from tail_torch.columns.task import ColumnTask

    require(
        states is None,
        f"the states of {episodes.source} are columns, so env.states and abstraction do not apply",
    )
    return ColumnTask.of(episodes, seeds, actions, horizon)


def _is_continuous(states: np.ndarray) -> bool:
    return states.dtype.kind == "f" and bool((states != states.round()).any())


def _with_features(task: TabularTask) -> TabularTask:
    """The numbers in the states' names become their features."""
    space, rows = task.space, [meaning(name) for name in task.state_names or ()]
    widths = {len(row) if isinstance(row, tuple) else 0 for row in rows}
    if len(widths) != 1 or 0 in widths:
        return task
    features = torch.tensor(rows + rows[: space.absorbing], dtype=space.dtype, device=space.device)
    names = tuple(f"obs_{axis}" for axis in range(features.shape[1]))
    features = features.expand(space.batch, -1, -1)
    return replace(task, space=replace(space, features=features, feature_names=names))
