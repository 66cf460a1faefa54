"""One run, from built parts to a folder of results."""

import sys
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

import torch
from filelock import FileLock, Timeout
from PIL import Image

from tail_torch import api
from tail_torch.envs import File, Gym
from tail_torch.errors import InputError, require
from tail_torch.io.archive import replacing
from tail_torch.report.pictures import grid_picture
from tail_torch.report.summary import LABELS
from tail_torch.run_folder import NOT_LEARNING, RunFolder
from tail_torch.run_monitor import RunMonitor
from tail_torch.settings import DemoSettings, Outcome
from tail_torch.task import Task
from tail_torch.trajectories import Trajectories


@dataclass(frozen=True)
class Experiment:
    algorithm: Any
    environment: Any
    demos: DemoSettings
    seeds: list[int]
    device: torch.device
    dtype: torch.dtype
    abstraction: str | None = None
    export: bool = False
    checkpoint_seconds: float | None = None

    def run(self, path: Path, settings: dict[str, Any], **about: Any) -> dict[str, Any]:
        """Run in the folder `path`, or go on there. Returns the content of `result.json`."""
        try:
            lock = FileLock(path / ".lock").acquire(blocking=False)
        except Timeout:
            raise InputError(f"another run is writing to {path}") from None
        with lock:
            files = getattr(self.environment, "path", None), self.demos.path, self.abstraction
            folder = RunFolder(path, settings, [Path(file).expanduser() for file in files if file])
            if result := folder.finished():
                print(f"{path} already holds this run's result.", file=sys.stderr)
                return result
            learn = self._prepare()  # Bad input is refused before the folder is touched.
            rate_needs_total = settings.get("solver.step_size") == "theory"
            if aside := folder.claim(iterations_can_grow=not rate_needs_total):
                print(f"Moved the folder's earlier run to {aside}.", file=sys.stderr)
            with closing(RunMonitor(path, self.checkpoint_seconds)) as monitor:
                outcome = learn(monitor)
                monitor.conclude(_hyperparameters(settings), _means(outcome.runs))
            outcome.save(path)
            return folder.finish(outcome.runs, notes=outcome.notes, settings=settings, **about)

    def task_and_demos(self) -> tuple[Task, Trajectories]:
        batch = self.seeds, self.device, self.dtype
        environment, path = self.environment, self.demos.path
        if isinstance(environment, File) and environment.path is None:
            if path is None:
                raise InputError("env=file needs env.path, or demos.path for a log alone")
            sizes = {name: getattr(environment, name) for name in ("states", "actions", "horizon")}
            if self.abstraction and environment.states is None:
                from tail_torch.io.groups import mapped_states

                sizes["states"] = mapped_states(self.abstraction)
            return api.load_log(path, *batch, **sizes)
        task = api.make_task(environment, *batch)
        if path is None:
            return task, task.demonstrate(self.demos.count, self.demos.noise)
        return task, api.load_demos(path, task, self.algorithm.transitions in ("known", "auto"))

    def _prepare(self) -> Callable[[RunMonitor], Outcome]:
        if hasattr(self.algorithm, "run_without_table"):
            require(isinstance(self.environment, Gym), "the neural algorithms need env=gym")
            require(not self.abstraction, "abstraction applies only to the tabular algorithms")
            require(not self.export, "export applies only to the tabular algorithms")
            arguments = self.environment, self.demos, self.seeds, self.device
            return partial(self.algorithm.run_without_table, *arguments)
        require(
            self.demos.length is None and self.demos.stride == 1,
            "demos.length and demos.stride apply only to the neural algorithms",
        )
        task, demos = self.task_and_demos()
        groups = None
        if self.abstraction:
            from tail_torch.io.groups import read_groups

            groups = read_groups(self.abstraction, task)
        return partial(self._learn_table, task, demos, groups)

    def _learn_table(
        self, task: Task, demos: Trajectories, groups: Any, monitor: RunMonitor
    ) -> Outcome:
        monitor.grid = task.grid
        fit = api.fit(
            task, demos, self.algorithm, groups=groups, noise=self.demos.noise, monitor=monitor
        )
        picture = None
        if task.grid is not None:
            picture = grid_picture(task.grid, fit.policy.probabilities[0, 0])
            monitor.image("grid", picture)

        def save(folder: Path) -> None:
            fit.policy.save(folder / "policy.npz")
            if picture is not None:
                with replacing(folder / "policy.png") as scratch:
                    Image.fromarray(picture).save(scratch)
            if self.export:
                from tail_torch.io.export import export_policy

                export_policy(fit.policy, folder / "policy.csv")
            if self.demos.save and self.demos.path is None:
                from tail_torch.io.demonstrations import write_episodes
                from tail_torch.io.encoding import decode

                for run, seed in enumerate(task.seeds):
                    name = "demos.csv" if len(task.seeds) == 1 else f"demos-{seed}.csv"
                    write_episodes(folder / name, decode(demos, task, run))

        return Outcome(fit.runs, save, fit.notes)


def _hyperparameters(settings: dict[str, Any]) -> dict[str, Any]:
    return {
        key: value if type(value) in (int, float) else str(value)
        for key, value in settings.items()
        if value is not None
        and key not in NOT_LEARNING
        and not key.endswith(("_target_", "_partial_"))
    }


def _means(runs: list[dict[str, Any]]) -> dict[str, float]:
    """The summary's figures, in its order, which is that of TensorBoard's columns too."""
    known = [key for key in LABELS if all(run.get(key) is not None for run in runs)]
    return {key: fmean(run[key] for run in runs) for key in known}
