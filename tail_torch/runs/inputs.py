"""A run's task, demonstrations and abstraction, from its settings and the user's files."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from tail_torch import api
from tail_torch.envs import File
from tail_torch.errors import InputError, require
from tail_torch.protocols import Learner, Policy, Task, needs_table
from tail_torch.runs.settings import DemoSettings, EvaluationSettings


@dataclass(frozen=True)
class Inputs:
    environment: Any
    demos: DemoSettings
    seeds: Sequence[int]
    device: torch.device
    dtype: torch.dtype
    abstraction: str | None = None
    evaluation: EvaluationSettings = EvaluationSettings()
    workers: int = 0

    def files(self) -> list[str]:
        """The user's files that the run reads, as they were named."""
        expert = self.demos.expert
        saved = expert if expert and Path(expert).expanduser().exists() else None
        named = getattr(self.environment, "path", None), self.demos.path, self.abstraction, saved
        return [str(name) for name in named if name]

    def load(self, learner: Learner) -> tuple[Task, Any, Any]:
        """The task, the demonstrations, and each state's group or None."""
        settings, tabular = self.demos, needs_table(learner)
        require(
            not tabular
            or (settings.length is None and settings.stride == 1 and not settings.expert),
            "demos.length, demos.stride and demos.expert apply only to the neural algorithms",
        )
        require(
            tabular or not self.abstraction, "abstraction applies only to the tabular algorithms"
        )
        require(not (tabular and self.workers), "workers apply only to the neural algorithms")
        task, demos = self._log_alone(learner) if self._has_no_task() else self._in_task(learner)
        if settings.path is not None and settings.sample:
            demos = self._sample(task, demos)
        if not tabular:
            demos = demos.thinned(length=settings.length, stride=settings.stride)
        if not self.abstraction:
            return task, demos, None
        from tail_torch.io.groups import read_groups

        return task, demos, read_groups(self.abstraction, task)

    def task(self, user: Learner | Policy | None = None) -> Task:
        """The task that scores the policy or the learner `user`, against whoever demonstrated."""
        task = self._task(user)
        if self.demos.path is None or needs_table(user):
            return task
        from tail_torch.io.demonstrations import location

        try:
            location(self.demos.path)
        except InputError:  # The log has moved, but the policy still has its value.
            return replace(task, expert=None)
        return task.shown_by(api.load_demos(self.demos.path, task, **self.demos.layout))

    def _has_no_task(self) -> bool:
        return isinstance(self.environment, File) and self.environment.path is None

    def _task(self, user: Learner | Policy | None) -> Any:
        task = api.make_task(self.environment, self.seeds, self.device, self.dtype)
        if needs_table(user):
            return task
        from tail_torch.neural.experts import named_expert

        untabled: Any = api.suited_task(task, user)
        if self.demos.expert:
            with untabled.make_env() as env:
                untabled = replace(untabled, expert=named_expert(self.demos.expert, env))
        return replace(untabled, workers=self.workers, **asdict(self.evaluation))

    def _in_task(self, learner: Learner) -> tuple[Any, Any]:
        task, settings = self._task(learner), self.demos
        if hasattr(task, "admit"):  # Before its demonstrations can fail for the same cause.
            task.admit(learner)
        if settings.path is None:
            return task, task.demonstrate(settings.count, settings.noise)
        checked = learner.transitions in ("known", "auto")
        return task, api.load_demos(settings.path, task, checked, **settings.layout)

    def _log_alone(self, learner: Learner) -> tuple[Any, Any]:
        if self.demos.path is None:
            raise InputError("env=file needs env.path, or demos.path for a log alone")
        require(needs_table(learner), "the neural algorithms need a task: set env=gym")
        sizes: dict[str, Any] = {
            name: getattr(self.environment, name) for name in ("states", "actions", "horizon")
        }
        if self.abstraction and self.environment.states is None:
            from tail_torch.io.groups import mapped_states

            sizes["states"] = mapped_states(self.abstraction)
        sizes |= self.demos.layout
        return api.load_log(self.demos.path, self.seeds, self.device, self.dtype, **sizes)

    def _sample(self, task: Task, demos: Any) -> Any:
        count, held = self.demos.count, len(demos)
        require(
            count <= held, f"demos.count is {count:,}, but {self.demos.path} has {held:,} episodes"
        )
        streams = task.streams("demonstrations")
        return demos.select(
            streams.draw(lambda stream: np.sort(stream.choice(held, count, replace=False)))
        )
