"""Gymnasium tasks. Gymnasium is imported only when one is used."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import torch

from tail_torch.errors import InputError, import_extra, require, require_count
from tail_torch.task import Task, draw_task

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

        if self.id.startswith("seals/"):
            import_extra("seals", "seals")
        try:
            env = gymnasium.make(self.id, max_episode_steps=self.horizon, **self.kwargs)
        except (gymnasium.error.Error, ImportError, LookupError, TypeError, ValueError) as error:
            raise InputError(f"env.id={self.id} with env.kwargs={self.kwargs}: {error}") from error
        if env.spec and env.spec.max_episode_steps:
            return env
        own_horizon = getattr(env.unwrapped, "horizon", None)  # As seals states its limit.
        if own_horizon is None:
            raise InputError(f"{self.id} has no time limit: set env.horizon")
        return gymnasium.wrappers.TimeLimit(env, own_horizon)

    def task(self, seeds: Iterable[int], device: torch.device | str, dtype: torch.dtype) -> Task:
        """With known dynamics and an expert if the environment has a table, else only playable."""
        from tail_torch.envs.gym_player import played_task
        from tail_torch.envs.gym_tables import read_table

        env = self.make()
        assert env.spec and env.spec.max_episode_steps
        horizon = env.spec.max_episode_steps
        try:
            mdp = read_table(env, horizon)
            if mdp is None:
                return played_task(env, horizon, seeds, device, dtype)
        except InputError as error:
            raise InputError(f"{self.id}: {error}") from error
        return draw_task(mdp, seeds, device, dtype)
