"""One run, from built parts to a folder of results."""

import sys
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

from filelock import FileLock, Timeout

from tail_torch import api
from tail_torch.errors import InputError
from tail_torch.protocols import Learner, Task
from tail_torch.report.summary import LABELS
from tail_torch.result import Fit
from tail_torch.runs.folder import NOT_LEARNING, RunFolder
from tail_torch.runs.inputs import Inputs
from tail_torch.runs.logger import RunMonitor


@dataclass(frozen=True)
class Experiment:
    learner: Learner
    inputs: Inputs
    export: bool = False
    checkpoint_seconds: float | None = None

    def run(self, path: Path, settings: dict[str, Any], **about: Any) -> dict[str, Any]:
        """Run in the folder `path`, or go on there. Returns the content of `result.json`."""
        try:
            lock = FileLock(path / ".lock").acquire(blocking=False)
        except Timeout:
            raise InputError(f"another run is writing to {path}") from None
        with lock:
            files = [Path(file).expanduser() for file in self.inputs.files()]
            folder = RunFolder(path, settings, files)
            if result := folder.finished():
                print(f"{path} already holds this run's result.", file=sys.stderr)
                return result
            # Bad input is refused before the folder is touched.
            task, demos, groups = self.inputs.load(self.learner)
            rate_needs_total = settings.get("solver.step_size") == "theory"
            if aside := folder.claim(iterations_can_grow=not rate_needs_total):
                print(f"Moved the folder's earlier run to {aside}.", file=sys.stderr)
            with closing(RunMonitor(path, self.checkpoint_seconds)) as monitor:
                monitor.grid, noise = getattr(task, "grid", None), self.inputs.demos.noise
                fit = api.fit(
                    task, demos, self.learner, groups=groups, noise=noise, monitor=monitor
                )
                monitor.conclude(_hyperparameters(settings), _means(fit.runs))
            self._save(path, fit, task, demos)
            return folder.finish(fit.runs, notes=fit.notes, settings=settings, **about)

    def _save(self, folder: Path, fit: Fit, task: Task, demos: Any) -> None:
        fit.policy.save(folder / "policy.npz")
        for name, write in fit.files.items():
            write(folder / name)
        if self.export:
            from tail_torch.io.export import export_policy

            export_policy(fit.policy, folder / "policy.csv")
        if self.inputs.demos.save and self.inputs.demos.path is None:
            from tail_torch.io.demonstrations import write_episodes

            for run, seed in enumerate(task.seeds):
                name = "demos.csv" if len(task.seeds) == 1 else f"demos-{seed}.csv"
                write_episodes(folder / name, task.decode(demos, run))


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
