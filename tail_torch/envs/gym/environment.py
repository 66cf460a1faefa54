"""A Gymnasium task by its name, as a tabular task if it can be one."""

import logging
import math
import pkgutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import TYPE_CHECKING, Any

import torch

from tail_torch.errors import InputError, import_extra, require, require_count
from tail_torch.protocols import Task
from tail_torch.tabular.task import draw_task

if TYPE_CHECKING:
    from tail_torch.envs.gym.stepping import Env
    from tail_torch.neural.task import VectorTask


@dataclass(frozen=True)
class Gym:
    id: str
    """A registered task. `module:Name-v0` imports the module that registers it."""
    kwargs: Mapping[str, Any] = field(default_factory=dict)
    horizon: int | None = None
    """The task's own time limit if left out."""
    wrappers: Sequence[Callable[["Env"], "Env"] | str] = ()
    """From the inside out: each takes the environment, or is named as `module:Name`."""

    def __post_init__(self) -> None:
        require(isinstance(self.id, str), f"id must name a Gymnasium task, not {self.id!r}")
        require(isinstance(self.kwargs, Mapping), f"kwargs must be a mapping, not {self.kwargs!r}")
        if self.horizon is not None:
            require_count("horizon", self.horizon)
        require(
            isinstance(self.wrappers, list | tuple)
            and all(callable(wrapper) or isinstance(wrapper, str) for wrapper in self.wrappers),
            f"wrappers must be a list of wrappers or of their names, not {self.wrappers!r}",
        )

    def make(self) -> "Env":
        """The environment in its wrappers, cut off at the horizon."""
        import gymnasium

        from tail_torch.envs.gym.stepping import time_limit

        if self.id.startswith("seals/"):
            import_extra("seals", "seals")
        spec = gymnasium.registry.get(self.id)
        if spec and "mujoco" in str(spec.entry_point):
            # It would print each warning for every copy, and into a file in the current folder.
            import_extra("mujoco", "mujoco").set_mju_user_warning(_warn_once)
        try:
            env = gymnasium.make(self.id, max_episode_steps=self.horizon, **self.kwargs)
        except (gymnasium.error.Error, ImportError, LookupError, TypeError, ValueError) as error:
            raise InputError(f"env.id={self.id} with env.kwargs={self.kwargs}: {error}") from error
        require(time_limit(env) < math.inf, f"{self.id} has no time limit: set env.horizon")
        for wrapper in self.wrappers:
            wrap = imported("env.wrappers", wrapper) if isinstance(wrapper, str) else wrapper
            try:
                env = wrap(env)
            except (AssertionError, TypeError, ValueError) as error:
                raise InputError(
                    f"env.wrappers: {wrapper} cannot wrap {self.id}: {error}"
                ) from error
            require(isinstance(env, gymnasium.Env), f"env.wrappers: {wrapper} gives no environment")
        return env

    def task(self, seeds: Sequence[int], device: torch.device | str, dtype: torch.dtype) -> Task:
        """With known dynamics if it has a table; else only playable, by a table if one fits."""
        from tail_torch.envs.gym.played import played_task
        from tail_torch.envs.gym.stepping import time_limit
        from tail_torch.envs.gym.tables import read_table

        env = self.make()
        horizon = int(time_limit(env))
        try:
            mdp = read_table(env, horizon)
        except InputError as error:
            raise InputError(f"{self.id}: {error}") from error
        if mdp is not None:
            return replace(draw_task(mdp, seeds, device, dtype), gym=self)
        try:
            return replace(played_task(env, horizon, seeds, device, dtype), gym=self)
        except InputError as error:
            env.close()
            return replace(self.vector_task(seeds, device), why_no_table=f"{error!s:.300}")

    def vector_task(self, seeds: Sequence[int], device: torch.device | str) -> "VectorTask":
        from tail_torch.neural.experts import built_in
        from tail_torch.neural.task import VectorTask

        # A wrapper may change what the built-in expert sees, or what its actions mean.
        expert = None if self.wrappers else built_in(self.id)
        name = f"{self.id} in wrappers" if self.wrappers else self.id
        return VectorTask(self.make, seeds, device, name, expert=expert)


@cache
def _warn_once(message: str) -> None:
    logging.getLogger("mujoco").warning("MuJoCo: %s", message)


def imported(setting: str, name: str) -> Any:
    """What the user's `module:name` stands for."""
    try:
        return pkgutil.resolve_name(name)
    except (AttributeError, ImportError, ValueError) as error:
        raise InputError(f"{setting}: cannot import {name}: {error}") from error
