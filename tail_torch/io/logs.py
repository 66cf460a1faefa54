"""The task that a log alone describes."""

from collections.abc import Sequence

import torch

from tail_torch.io.encoding import task_from_episodes
from tail_torch.io.episodes import Episodes
from tail_torch.protocols import Task


def task_of_log(
    episodes: Episodes,
    seeds: Sequence[int],
    device: torch.device | str,
    dtype: torch.dtype,
    states: int | Sequence[str] | None,
    actions: int | Sequence[str] | None,
    horizon: int | None,
) -> Task:
    return task_from_episodes(episodes, seeds, device, dtype, states, actions, horizon)
