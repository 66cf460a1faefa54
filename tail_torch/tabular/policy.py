"""A learned tabular policy, in the user's own numbering and names."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from tail_torch.errors import InputError, require, require_count
from tail_torch.io.archive import save_arrays
from tail_torch.io.labels import Vocabulary
from tail_torch.protocols import Policy
from tail_torch.tabular.task import TabularTask

LISTS = {"seeds": 0, "state_names": 2, "action_names": 3}  # The axis that each one labels.


@dataclass(frozen=True, eq=False)
class TabularPolicy(Policy):
    probabilities: np.ndarray
    """[seeds, H, S, A]"""
    seeds: Sequence[int]
    state_names: Sequence[str] | None = None
    action_names: Sequence[str] | None = None

    @classmethod
    def from_table(cls, task: TabularTask, table: Tensor) -> "TabularPolicy":
        own = table[:, :, : task.space.own_states].numpy(force=True)
        return cls(own, task.seeds, task.state_names, task.action_names)

    def table(self, task: TabularTask) -> Tensor:
        """The policy on `task`, with its absorbing state. One seed's policy serves any batch.

        Names are matched, since a log shows only some of a task's. In other states it is uniform.
        """
        space = task.space
        batch, horizon, *sizes = self.probabilities.shape
        require(batch in (1, space.batch), f"the policy has {batch} seeds, the task {space.batch}")
        states = _places("state", self.state_names, task.state_names, sizes[0], space.own_states)
        actions = _places("action", self.action_names, task.action_names, sizes[1], space.actions)
        if horizon != space.horizon or states is None or actions is None:
            needed = [space.horizon, space.own_states, space.actions]
            raise InputError(
                f"the policy's [H, S, A] is {[horizon, *sizes]}, but the task's is {needed}"
            )
        table = space.table(space.uniform)
        table[:, :, states] = 0
        table[:, :, states[:, None], actions] = torch.from_numpy(self.probabilities).to(table)
        return table

    def act(
        self, state: ArrayLike, step: int, stream: np.random.Generator | None = None, run: int = 0
    ) -> int | str:
        """The likeliest action at `step` (from 0), or one drawn from `stream`.

        `state` is a number, a name or a tuple, as in a log. `run` is the seed's place in the batch.
        """
        runs, horizon, _, actions = self.probabilities.shape
        require_count("step", step, least=0, most=horizon - 1)
        require_count("run", run, least=0, most=runs - 1)
        number = self._states.look_up(np.asarray(state).tolist())
        require(number >= 0, f"the policy knows no state {state!r}")
        row = self.probabilities[run, step, number].astype(float)
        action = int(row.argmax() if stream is None else stream.choice(actions, p=row / row.sum()))
        return action if self.action_names is None else self.action_names[action]

    @cached_property
    def _states(self) -> Vocabulary:
        return Vocabulary(self.probabilities.shape[2], self.state_names)

    def save(self, path: Path | str) -> None:
        lists = {key: getattr(self, key) for key in LISTS if getattr(self, key) is not None}
        save_arrays(path, {"policy": np.ascontiguousarray(self.probabilities), **lists})

    @classmethod
    def restore(cls, arrays: Mapping[str, np.ndarray], path: Path) -> "TabularPolicy":
        table = arrays["policy"]
        require(
            table.ndim == 4
            and table.dtype.kind in "fiu"
            and (table >= 0).all()
            and np.allclose(table.sum(-1), 1, atol=1e-4),
            f"{path}: policy must hold probabilities [seeds, H, S, A]",
        )
        lists: dict[str, Any] = {"seeds": list(range(len(table)))}
        for key, axis in LISTS.items():
            if key in arrays:
                size = table.shape[axis]
                require(arrays[key].shape == (size,), f"{path}: {key} must list {size} items")
                lists[key] = arrays[key].tolist()
        return cls(table, **lists)


def _places(
    kind: str, ours: Sequence[str] | None, theirs: Sequence[str] | None, count: int, total: int
) -> np.ndarray | None:
    """Where a policy's `count` states or actions lie among a task's `total`; None if unclear."""
    if ours is None or theirs is None:
        return np.arange(count) if count == total else None
    vocabulary = Vocabulary(total, theirs)
    places = np.array([vocabulary.look_up(name) for name in ours])
    for place in np.flatnonzero(places < 0)[:1]:
        raise InputError(f"the policy's {kind} {ours[place]!r} is not one of the task's")
    return places if len(set(places)) == count else None
