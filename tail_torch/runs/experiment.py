"""One run, from built parts to a folder of results."""

import os
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

from filelock import FileLock, Timeout

from tail_torch import api
from tail_torch.errors import InputError, require
from tail_torch.io.policies import policy_file
from tail_torch.protocols import Learner, Policy, Task
from tail_torch.report.summary import LABELS
from tail_torch.result import Fit
from tail_torch.runs.console import say
from tail_torch.runs.folder import POLICY, RESULT, RunFolder, write_json
from tail_torch.runs.identity import NOT_LEARNING, Identity
from tail_torch.runs.inputs import Inputs
from tail_torch.runs.logger import RunMonitor
from tail_torch.tabular.policy import TabularPolicy
from tail_torch.tabular.task import TabularTask

STANDARD_KEYS = (
    "seed",
    "value",
    "expert_value",
    "value_gap",
    "expert_distance",
    "iterations",
    "duality_gap",
    "mixture_gap",
    "episodes",
    "steps",
)
EXPORT = "policy.csv"
NO_TABLE = "export=true needs a policy that is a table; apply this one with tail-apply"

Writers = dict[str, Callable[[Path], None]]


@dataclass(frozen=True)
class Experiment:
    learner: Learner
    inputs: Inputs
    export: bool = False
    checkpoint_seconds: float | None = None
    arrays: bool = True
    """Whether to write the policy and the other `.npz` files."""

    def run(
        self, path: Path, settings: dict[str, Any], overrides: Sequence[str] = ()
    ) -> dict[str, Any]:
        """Run in the folder `path`, or go on there. Returns the content of `result.json`."""
        identity = Identity(settings, input_files(self.inputs), overrides)
        for file in identity.inputs:
            require(
                not path.resolve().is_relative_to(file.resolve()),
                f"the run would write into its input {file}: choose another hydra.run.dir",
            )
        with _locked(path):
            folder = RunFolder(path)
            if result := folder.finished(identity):
                say(f"{path} already holds this run's result.")
                self._complete(folder, identity)
                return result
            _require_writable(path)
            folder.require_free([RESULT, POLICY, *self._tables()], identity.inputs)
            task, demos, groups = self.inputs.load(self.learner)
            require(isinstance(task, TabularTask) or not self.export, NO_TABLE)
            has_features = isinstance(task, TabularTask) and task.space.features is not None
            with folder.claimed(identity, has_features and bool(settings.get("algo.columns"))):
                fit = self._fit(folder, settings, task, demos, groups)
            files = {POLICY: fit.policy.save, **fit.files}
            files = {name: files[name] for name in files if self.arrays or name[-4:] != ".npz"}
            _write(folder, files | self._export(fit.policy) | self._demonstrations(task, demos))
            folder.record(identity)  # Learning may have loaded more of the user's code.
            runs = [dict.fromkeys(STANDARD_KEYS) | run for run in fit.runs]
            result = {"runs": runs, "notes": fit.notes, "settings": settings}
            result |= {"overrides": list(overrides)}
            _write(folder, {RESULT: partial(write_json, content=result)})  # It marks the end.
            return result

    def _fit(
        self, folder: RunFolder, settings: dict[str, Any], task: Task, demos: Any, groups: Any
    ) -> Fit:
        grid = task.grid if isinstance(task, TabularTask) else None
        with closing(RunMonitor(folder, self.checkpoint_seconds, grid)) as monitor:
            noise = self.inputs.demos.noise
            fit = api.fit(task, demos, self.learner, groups=groups, noise=noise, monitor=monitor)
            monitor.conclude(_hyperparameters(settings), _means(fit.runs))
        return fit

    def _complete(self, folder: RunFolder, identity: Identity) -> None:
        """Add to a finished run the tables that are asked for only now."""
        missing = [name for name in self._tables() if not folder.has(name)]
        if not missing:
            return
        _require_writable(folder.path)
        folder.require_free(missing, identity.inputs)
        files = self._export(Policy.load(folder.path / POLICY)) if EXPORT in missing else {}
        if missing != [EXPORT]:
            files |= self._demonstrations(*self.inputs.load(self.learner)[:2])
        folder.record(identity)
        _write(folder, {name: files[name] for name in missing})
        say(f"Added {', '.join(missing[:3])}{', …' * (len(missing) > 3)}.")

    def _tables(self) -> list[str]:
        return [EXPORT] * self.export + self._demonstration_names()

    def _demonstration_names(self) -> list[str]:
        demos, seeds = self.inputs.demos, self.inputs.seeds
        if not demos.save or demos.path is not None:
            return []
        return ["demos.csv"] if len(seeds) == 1 else [f"demos-{seed}.csv" for seed in seeds]

    def _export(self, policy: Policy) -> Writers:
        if not self.export:
            return {}
        from tail_torch.io.export import export_policy

        if not isinstance(policy, TabularPolicy):
            raise InputError(NO_TABLE)
        return {EXPORT: partial(export_policy, policy)}

    def _demonstrations(self, task: Task, demos: Any) -> Writers:
        def write(run: int, path: Path) -> None:
            from tail_torch.io.demonstrations import write_episodes

            write_episodes(path, task.decode(demos, run))

        return {name: partial(write, run) for run, name in enumerate(self._demonstration_names())}


def input_files(inputs: Inputs) -> list[Path]:
    """Where the user's files lie. Of an expert's folder, only the policy is read."""
    files = []
    for name in inputs.files():
        file = Path(name).expanduser()
        if name == str(inputs.demos.path) and not file.exists():
            from tail_torch.io.demonstrations import location

            file = location(name)
        files.append(policy_file(file) if name == inputs.demos.expert else file)
    return files


def _write(folder: RunFolder, files: Writers) -> None:
    """Which files a fit has is known only now, too late to refuse, so those give way."""
    places = {name: folder.free_name(name) for name in files}
    folder.reserve(*places.values())
    for name, place in places.items():
        files[name](folder.path / place)
        if place != name:
            say(f"{folder.path / name} is your own file, so the run wrote {place}.")


def _locked(path: Path) -> AbstractContextManager[Any]:
    if path.exists() and not os.access(path, os.W_OK):  # Its result can still be read.
        return nullcontext()
    try:
        return FileLock(path / ".lock").acquire(blocking=False)
    except Timeout:
        raise InputError(f"another run is writing to {path}") from None


def _require_writable(path: Path) -> None:
    require(os.access(path, os.W_OK), f"{path} is read-only: choose another hydra.run.dir")


def _hyperparameters(settings: dict[str, Any]) -> dict[str, Any]:
    return {
        key: value if type(value) in (int, float) else str(value)
        for key, value in settings.items()
        if value is not None
        and not NOT_LEARNING.fullmatch(key)
        and not key.endswith(("_target_", "_partial_"))
    }


def _means(runs: list[dict[str, Any]]) -> dict[str, float]:
    """The summary's figures, in its order, which is that of TensorBoard's columns too."""
    known = [key for key in LABELS if all(run.get(key) is not None for run in runs)]
    return {key: fmean(run[key] for run in runs) for key in known}
