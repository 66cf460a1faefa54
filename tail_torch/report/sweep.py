"""A sweep's folder: the jobs that it should hold, and what became of each."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from tail_torch.errors import InputError, require
from tail_torch.runs.folder import RESULT, read_json, write_json

MANIFEST, FAILURE = "sweep.json", "failure.json"
UNNAMED = "threads", "checkpoint_seconds", "export", "demos.save"
"""Settings that tell no two jobs apart."""

Job = list[str]
"""The overrides of one run, such as ["algo=bc", "env.horizon=10"]."""


@dataclass
class Curve:
    label: str
    jobs: list[Job]
    metric: str | None = None
    """A key of a run's result; the value gap, or the best that the runs have, if left out."""


@dataclass
class Panel:
    """Curves against the setting `axis`. A curve whose jobs do not set it is a level line."""

    name: str
    figure: str
    axis: str
    curves: list[Curve]
    title: str = ""
    note: str = ""
    fit_from: float = 0
    """Slopes are fitted to the points from here on."""


def settings_of(job: Iterable[str]) -> dict[str, str]:
    """The settings that a job names and that bear on its result, as they were typed."""
    pairs = (override.lstrip("+").partition("=") for override in job)
    return {key: value for key, _, value in pairs if key not in UNNAMED}


def as_number(value: object) -> float | None:
    try:
        number = float(str(value))
    except ValueError:
        return None
    return number if math.isfinite(number) else None


def identity(job: Job) -> frozenset[tuple[str, str]]:
    return frozenset(settings_of(job).items())


def distinct(jobs: Iterable[Job]) -> list[Job]:
    return list({identity(job): job for job in jobs}.values())


@dataclass
class Sweep:
    """Results are matched to jobs by their overrides, so the jobs' folders may have any name."""

    folder: Path
    jobs: list[Job]
    panel: Panel | None = None
    """How an experiment is to be drawn. Other sweeps have none."""
    _results: dict[Any, dict[str, Any]] = field(default_factory=dict)
    _failures: dict[Any, dict[str, Any]] = field(default_factory=dict)

    @classmethod
    def read(cls, folder: Path) -> "Sweep":
        manifest = read_json(folder / MANIFEST) if (folder / MANIFEST).exists() else {}
        try:
            results, failures = dict(_records(folder, RESULT)), dict(_records(folder, FAILURE))
            jobs, panel = manifest.get("jobs", []), manifest.get("panel")
            if panel:
                panel = Panel(**panel | {"curves": [Curve(**curve) for curve in panel["curves"]]})
            else:  # Earlier commands may have filled the same folder.
                jobs += [record["overrides"] for record in (failures | results).values()]
        except (KeyError, TypeError) as error:
            raise InputError(f"{folder} holds files that tail-torch did not write") from error
        return cls(folder, distinct(jobs), panel, results, failures)

    def write(self) -> None:
        if (self.folder / MANIFEST).exists():
            read_json(self.folder / MANIFEST, "jobs")  # It must not be a file of the user's.
        panel = self.panel and asdict(self.panel)
        write_json(self.folder / MANIFEST, {"jobs": self.jobs, "panel": panel})

    def result(self, job: Job) -> dict[str, Any] | None:
        return self._results.get(identity(job))

    def home(self, job: Job) -> Path:
        """The folder of a job that has a result."""
        return self._results[identity(job)]["home"]

    def missing(self) -> list[tuple[Job, str]]:
        """The jobs without a result, each with the reason."""
        return [
            (job, self._failures.get(identity(job), {}).get("error", "not run, or stopped"))
            for job in self.jobs
            if self.result(job) is None
        ]


def find_sweeps(folder: Path) -> list[Sweep]:
    """The sweeps in or under `folder`. Runs that were started one by one count as a sweep."""
    require(folder.is_dir(), f"{folder}: no such folder")
    homes = [manifest.parent for manifest in sorted(folder.rglob(MANIFEST))]
    sweeps = [Sweep.read(home) for home in homes or [folder]]
    require(any(sweep.jobs for sweep in sweeps), f"{folder} holds no runs")
    return sweeps


def _records(folder: Path, name: str) -> Iterator[tuple[Any, dict[str, Any]]]:
    for path in sorted(folder.rglob(name)):
        if path.parent == folder or not path.parent.name.startswith("earlier-"):
            record = read_json(path)
            yield identity(record["overrides"]), record | {"home": path.parent}
