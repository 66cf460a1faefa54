"""A run's task, demonstrations and abstraction, from its settings and the user's files."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch

from tail_torch import api
from tail_torch.envs import File
from tail_torch.errors import InputError, require
from tail_torch.protocols import Learner, Task
from tail_torch.runs.settings import DemoSettings


@dataclass(frozen=True)
class Inputs:
    environment: Any
    demos: DemoSettings
    seeds: Sequence[int]
    device: torch.device
    dtype: torch.dtype
    abstraction: str | None = None

    def files(self) -> list[str]:
        """The user's files that the run reads, as they were named."""
        named = getattr(self.environment, "path", None), self.demos.path, self.abstraction
        return [str(name) for name in named if name]

    def load(self, learner: Learner) -> tuple[Task, Any, Any]:
        """The task, the demonstrations, and each state's group or None."""
        require(
            self.demos.length is None and self.demos.stride == 1,
            "demos.length and demos.stride apply only to the neural algorithms",
        )
        task, demos = self._task_and_demos(learner)
        if not self.abstraction:
            return task, demos, None
        from tail_torch.io.groups import read_groups

        return task, demos, read_groups(self.abstraction, task)

    def _task_and_demos(self, learner: Learner) -> tuple[Any, Any]:
        batch = self.seeds, self.device, self.dtype
        environment, path, layout = self.environment, self.demos.path, self.demos.layout
        if isinstance(environment, File) and environment.path is None:
            if path is None:
                raise InputError("env=file needs env.path, or demos.path for a log alone")
            sizes = {name: getattr(environment, name) for name in ("states", "actions", "horizon")}
            if self.abstraction and environment.states is None:
                from tail_torch.io.groups import mapped_states

                sizes["states"] = mapped_states(self.abstraction)
            return api.load_log(path, *batch, **sizes, **layout)
        task = api.make_task(environment, *batch)
        if path is None:
            return task, task.demonstrate(self.demos.count, self.demos.noise)
        return task, api.load_demos(path, task, learner.transitions in ("known", "auto"), **layout)
