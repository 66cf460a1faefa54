"""A learned tabular policy, in the user's own numbering and names."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from tail_torch.errors import InputError, require, require_count
from tail_torch.io.archive import open_arrays, save_arrays
from tail_torch.task import Task

NAME_LISTS = "state_names", "action_names"


@dataclass(frozen=True)
class Policy:
    probabilities: np.ndarray
    """[seeds, H, S, A]"""
    seeds: Sequence[int]
    state_names: Sequence[str] | None = None
    action_names: Sequence[str] | None = None

    @classmethod
    def from_table(cls, task: Task, table: Tensor) -> "Policy":
        own = table[:, :, : task.space.own_states].numpy(force=True)
        return cls(own, task.seeds, task.state_names, task.action_names)

    def table(self, task: Task) -> Tensor:
        """The policy on `task`, with its absorbing state. One seed's policy serves any batch."""
        space = task.space
        batch, *sizes = self.probabilities.shape
        needed = [space.horizon, space.own_states, space.actions]
        require(sizes == needed, f"the policy's [H, S, A] is {sizes}, but the task's is {needed}")
        require(batch in (1, space.batch), f"the policy has {batch} seeds, the task {space.batch}")
        for names in NAME_LISTS:
            ours, theirs = getattr(self, names), getattr(task, names)
            agree = ours is None or theirs is None or list(ours) == list(theirs)
            require(agree, f"the policy and the task have different {names}")
        table = space.table(space.uniform)
        table[:, :, : space.own_states] = torch.from_numpy(self.probabilities)
        return table

    def act(
        self, state: int | str, step: int, stream: np.random.Generator | None = None, run: int = 0
    ) -> int | str:
        """The likeliest action at `step` (from 0), or one drawn from `stream`.

        `run` is the seed's place in the batch. Named states and actions go by their names.
        """
        runs, horizon, states, actions = self.probabilities.shape
        require_count("step", step, least=0, most=horizon - 1)
        require_count("run", run, least=0, most=runs - 1)
        if isinstance(state, str):
            if state not in self._state_numbers:
                raise InputError(f"the policy knows no state {state!r}")
            state = self._state_numbers[state]
        require_count("state", state, least=0, most=states - 1)
        row = self.probabilities[run, step, state]
        action = int(row.argmax() if stream is None else stream.choice(actions, p=row))
        return action if self.action_names is None else self.action_names[action]

    @cached_property
    def _state_numbers(self) -> dict[str, int]:
        return {name: number for number, name in enumerate(self.state_names or ())}

    def save(self, path: Path | str) -> None:
        names = {key: getattr(self, key) for key in NAME_LISTS if getattr(self, key) is not None}
        probabilities = np.ascontiguousarray(self.probabilities)
        save_arrays(path, {"policy": probabilities, "seeds": self.seeds, **names})

    @classmethod
    def load(cls, path: Path | str) -> "Policy":
        with open_arrays(path) as arrays:
            table = arrays["policy"]
            require(
                table.ndim == 4 and (table >= 0).all() and np.allclose(table.sum(-1), 1, atol=1e-4),
                f"{path}: policy must hold probabilities [seeds, H, S, A]",
            )
            seeds = arrays.get("seeds", np.arange(len(table))).tolist()
            names = {key: arrays[key].tolist() for key in NAME_LISTS if key in arrays}
            return cls(table, seeds, **names)
