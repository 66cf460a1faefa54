"""What Hydra needs for sweeps: folder names, a record of the jobs, and the experiments' launch."""

import hashlib
import re
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from hydra._internal.callbacks import Callbacks
from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.core.plugins import Plugins
from hydra.core.utils import JobReturn, JobStatus
from hydra.experimental.callback import Callback
from hydra.types import HydraContext
from omegaconf import DictConfig, OmegaConf

from tail_torch.errors import InputError, import_extra, require
from tail_torch.report.plan import Plan
from tail_torch.report.sweep import FAILURE, Job, Sweep, distinct, settings_of
from tail_torch.runs.folder import RunFolder, write_json
from tail_torch.runs.launchers import isolate_jobs

LONGEST_NAME = 160
Train = Callable[..., None]


def folder_name(overrides: Job) -> str:
    """The overrides as one safe name. Where that loses something, a digest keeps it unique."""
    text = ",".join(f"{key}={value}" for key, value in sorted(settings_of(overrides).items()))
    name = re.sub(r"[^\w.,=-]", "_", text, flags=re.ASCII)[:LONGEST_NAME]
    if name != text or not name.islower():  # Some file systems ignore case.
        name += "-" + hashlib.sha256(text.encode()).hexdigest()[:8]
    return name if text else "defaults"


def register_resolvers() -> None:
    OmegaConf.register_new_resolver("job_name", folder_name, replace=True)
    # Hydra hands a resolver's cache to the jobs, so they keep the name of the whole command.
    OmegaConf.register_new_resolver("sweep_name", folder_name, replace=True, use_cache=True)


class SweepRecord(Callback):
    """Notes which jobs a sweep expects and why any failed, so that the report can name them."""

    def on_run_start(self, config: DictConfig, **kwargs: Any) -> None:
        _make_folder(config.hydra.run.dir, "hydra.run.dir")

    def on_multirun_start(self, config: DictConfig, **kwargs: Any) -> None:
        _make_folder(config.hydra.sweep.dir, "hydra.sweep.dir")
        isolate_jobs(config.hydra.launcher._target_)
        sweeper = config.hydra.sweeper
        if "experiment" in config or not sweeper._target_.endswith(BasicSweeper.__name__):
            return
        listed = [f"{key}={value}" for key, value in (sweeper.params or {}).items()]
        parser = OverridesParser.create(GlobalHydra.instance().config_loader())
        overrides = parser.parse_overrides(listed + typed_overrides(config.hydra))
        [jobs] = BasicSweeper.split_arguments(overrides, None)
        try:
            Sweep(Path(config.hydra.sweep.dir), jobs).write()
        except (InputError, OSError) as error:
            sys.exit(f"Error: {error}. Choose another hydra.sweep.dir")

    def on_multirun_end(self, config: DictConfig, **kwargs: Any) -> None:
        print(f"Report: tail-report {config.hydra.sweep.dir}")

    def on_job_end(self, config: DictConfig, job_return: JobReturn, **kwargs: Any) -> None:
        if OmegaConf.is_missing(config.hydra.job, "num") or "experiment" in config:
            return  # Not a job of a sweep.
        folder = Path(config.hydra.runtime.output_dir)
        if job_return.status == JobStatus.FAILED:
            error = job_return._return_value
            reason = str(error).removeprefix("Error: ") or repr(error)
            write_json(folder / FAILURE, {"overrides": job_return.overrides, "error": reason})
        else:
            (folder / FAILURE).unlink(missing_ok=True)
            finished = RunFolder(folder)
            finished.remove(finished.checkpoints())


def _make_folder(path: str, key: str) -> None:
    """Before Hydra does, with a traceback. It turns a callback's errors into warnings, so exit."""
    try:
        Path(str(path)).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        sys.exit(
            f"Error: the folder {path} cannot be made ({error.strerror}): choose another {key}"
        )


def run_experiment(config: DictConfig, train: Train) -> None:
    """Launch the jobs of `config.experiment` that have no result yet, then write the report.

    Hydra's sweeper knows only full grids, so the jobs go straight to the chosen launcher.
    """
    from tail_torch.report.command import report  # Too slow to import for every run.

    import_extra("matplotlib", "report")  # Say so before the work, not after it.
    plan: Any = OmegaConf.to_object(OmegaConf.merge(Plan, config.experiment))
    hydra = HydraConfig.get()
    folder = Path(hydra.runtime.output_dir)
    extra = [item for item in typed_overrides(hydra) if not re.match(r"[+~]*experiment\b", item)]
    jobs = [job for name in plan.panels for job in _unfinished(plan, name, extra, folder / name)]
    train = partial(train, arrays=plan.keep_policies)
    statuses = [job.status for job in _launch(jobs, train)] if jobs else []
    report(folder)
    failed = statuses.count(JobStatus.FAILED)
    require(not failed, f"{failed} of {len(jobs)} jobs failed; the same command tries them again")


def _unfinished(plan: Plan, name: str, extra: Job, folder: Path) -> list[Job]:
    """Record a panel's jobs in `folder`. Returns those to run now, each told where to write."""
    panel = plan.panel(name, extra)
    Sweep(folder, distinct(job for curve in panel.curves for job in curve.jobs), panel).write()
    sweep = Sweep.read(folder)
    keys = [key for key in plan.panels[name].curves if key in plan.only or not plan.only]
    jobs = distinct(job for key in keys for job in plan.jobs(name, key, extra))
    where = f"hydra.sweep.dir={QuotedString(str(folder), Quote.single).with_quotes()}"
    return [[*job, where] for job in jobs if sweep.result(job) is None]


def _launch(jobs: list[Job], train: Train) -> list[JobReturn]:
    config: Any = HydraConfig.instance().cfg
    isolate_jobs(config.hydra.launcher._target_)
    context = HydraContext(GlobalHydra.instance().config_loader(), Callbacks(config))
    launcher = Plugins.instance().instantiate_launcher(context, train, config)
    return list(launcher.launch(jobs, initial_job_idx=0))


def typed_overrides(hydra: Any) -> Job:
    """The command's overrides, with their interpolations as they were typed."""
    overrides: Any = OmegaConf.to_container(hydra.overrides.task, resolve=False)
    return overrides
