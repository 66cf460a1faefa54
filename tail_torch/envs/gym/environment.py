"""Gymnasium tasks. Gymnasium is imported only when one is used."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import torch

from tail_torch.errors import InputError, import_extra, require, require_count
from tail_torch.protocols import Task
from tail_torch.tabular.task import draw_task

if TYPE_CHECKING:
    import gymnasium


@dataclass(frozen=True)
class Gym:
    id: str
    """A registered task. `module:Name-v0` imports the module that registers it."""
    kwargs: Mapping[str, Any] = field(default_factory=dict)
    horizon: int | None = None
    """The task's own time limit if left out."""

    def __post_init__(self) -> None:
        require(isinstance(self.id, str), f"id must name a Gymnasium task, not {self.id!r}")
        require(isinstance(self.kwargs, Mapping), f"kwargs must be a mapping, not {self.kwargs!r}")
        if self.horizon is not None:
            require_count("horizon", self.horizon)

    def make(self) -> "gymnasium.Env":
        """The environment, cut off at the horizon."""
        import gymnasium

        from tail_torch.envs.gym.stepping import time_limit

        if self.id.startswith("seals/"):
            import_extra("seals", "seals")
        try:
            env = gymnasium.make(self.id, max_episode_steps=self.horizon, **self.kwargs)
        except (gymnasium.error.Error, ImportError, LookupError, TypeError, ValueError) as error:
            raise InputError(f"env.id={self.id} with env.kwargs={self.kwargs}: {error}") from error
        require(time_limit(env) < math.inf, f"{self.id} has no time limit: set env.horizon")
        return env

    def task(self, seeds: Iterable[int], device: torch.device | str, dtype: torch.dtype) -> Task:
        """With known dynamics and an expert if the environment has a table, else only playable."""
        from tail_torch.envs.gym.played import played_task
        from tail_torch.envs.gym.stepping import time_limit
        from tail_torch.envs.gym.tables import read_table

        env = self.make()
        horizon = int(time_limit(env))
        try:
            mdp = read_table(env, horizon)
            if mdp is None:
                return replace(played_task(env, horizon, seeds, device, dtype), gym=self)
        except InputError as error:
            raise InputError(f"{self.id}: {error}") from error
        return replace(draw_task(mdp, seeds, device, dtype), gym=self)
