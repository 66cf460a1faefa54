"""Learning curves: the runs' `curve.csv` by task and variant, and their middle over the tasks."""

import csv
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from tail_torch.errors import InputError, require
from tail_torch.report.layout import TASK, swept
from tail_torch.report.statistics import Interval, interquartile_mean, mean_interval
from tail_torch.report.sweep import Job, Sweep, identity, settings_of

CURVE = "curve.csv"
METRICS = "normalised_value", "value"
OVERALL = "Interquartile mean over tasks"

Samples = dict[int, np.ndarray]
"""By seed, a row (steps, *METRICS) for each point."""


@dataclass(frozen=True)
class Progress:
    """A variant's score against steps. The interval's ends are NaN with only one seed."""

    label: str
    algo: str
    seeds: int
    steps: np.ndarray
    score: Interval

    @property
    def is_level(self) -> bool:
        """Whether it learns without the environment."""
        return not self.steps.any()


@dataclass(frozen=True)
class TaskCurves:
    title: str
    metric: str
    series: list[Progress]


def learning_curves(sweep: Sweep) -> list[TaskCurves]:
    """One for each task whose runs have curves, and one over all that have an expert's score."""
    samples: dict[str, dict[tuple[str, str], Samples]] = {}
    for job, task, variant in _variants(sweep):
        own = samples.setdefault(task, {}).setdefault(variant, {})
        own |= _read(sweep.home(job) / CURVE)
    charts, scored = [], []
    for task, variants in samples.items():
        points = np.concatenate([rows for own in variants.values() for rows in own.values()])
        metric = METRICS[0] if np.isfinite(points[:, 1]).all() else METRICS[1]
        series = [_progress(*variant, [own], metric) for variant, own in variants.items()]
        charts.append(TaskCurves(task, metric, series))
        scored += [variants] if metric == METRICS[0] else []
    if len(scored) > 1:
        # Means over different tasks could not be compared.
        everywhere = [variant for variant in scored[0] if all(variant in own for own in scored)]
        series = [_progress(*key, [own[key] for own in scored], METRICS[0]) for key in everywhere]
        charts += [TaskCurves(OVERALL, METRICS[0], series)] if series else []
    return charts


def _variants(sweep: Sweep) -> Iterator[tuple[Job, str, tuple[str, str]]]:
    """Each job that has a curve, with its task, and its variant's label and algorithm.

    A variant is told by the settings that vary for one algorithm on one task. So those that only
    go with the task, such as its demonstrations' file, do not split it.
    """
    groups: dict[tuple[str, str], list[Job]] = {}
    for job in sweep.jobs:
        if (result := sweep.result(job)) and (sweep.home(job) / CURVE).exists():
            settings = result["settings"]
            task = settings.get("env.id") or settings["env"]
            groups.setdefault((task, settings["algo"]), []).append(job)
    curves = sweep.panel.curves if sweep.panel else []
    planned = {identity(job): curve.label for curve in curves for job in curve.jobs}
    varied = {(algo, key) for (_, algo), jobs in groups.items() for key in swept(jobs)}
    for (task, algo), jobs in groups.items():
        for job in jobs:
            named = [
                f"{key}={value}"
                for key, value in sorted(settings_of(job).items())
                if (algo, key) in varied and key not in TASK
            ]
            yield job, task, (planned.get(identity(job)) or " ".join([algo, *named]), algo)


def _read(path: Path) -> Samples:
    points: dict[int, list[list[float]]] = {}
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            for row in csv.DictReader(file):
                scores = [float(row[metric] or math.nan) for metric in METRICS]
                points.setdefault(int(row["seed"]), []).append([int(row["steps"]), *scores])
    except (KeyError, TypeError, ValueError, csv.Error) as error:
        raise InputError(f"{path} is not a curve that tail-torch wrote: {error!r}") from error
    require(points, f"{path} holds no points")
    return {seed: np.array(sorted(rows)) for seed, rows in points.items()}


def _progress(label: str, algo: str, tasks: Sequence[Samples], metric: str) -> Progress:
    """Runs may have been scored at different steps, so they are interpolated where all have run."""
    runs = [rows for task in tasks for rows in task.values()]
    first, last = max(rows[0, 0] for rows in runs), min(rows[-1, 0] for rows in runs)
    steps = np.unique(np.concatenate([rows[:, 0] for rows in runs]).clip(first, last))
    column = 1 + METRICS.index(metric)
    scores = [
        np.array([np.interp(steps, rows[:, 0], rows[:, column]) for rows in task.values()])
        for task in tasks
    ]
    middle, *ends = interquartile_mean(scores) if len(tasks) > 1 else mean_interval(scores[0].T)
    seeds = min(map(len, tasks))
    low, high = ends if seeds > 1 else np.full((2, len(steps)), np.nan)
    return Progress(label, algo, seeds, steps, (middle, low, high))


def curve_rows(charts: Sequence[TaskCurves], final: bool = False) -> Iterator[dict[str, Any]]:
    for chart in charts:
        for own in chart.series:
            for steps, *score in np.c_[own.steps, *own.score][-1 if final else 0 :].tolist():
                known = [None if math.isnan(number) else number for number in score]
                yield {
                    "task": chart.title,
                    "curve": own.label,
                    "metric": chart.metric,
                    "seeds": own.seeds,
                    "steps": int(steps),
                } | dict(zip(("score", "low", "high"), known, strict=True))


def final_scores(charts: Sequence[TaskCurves]) -> list[dict[str, Any]]:
    """A row for each variant, with a column for each task."""
    rows: dict[str, dict[str, Any]] = {}
    titles = {c.title: c.title + " (return)" * (c.metric == "value") for c in charts}
    for point in curve_rows(charts, final=True):
        row = rows.setdefault(point["curve"], dict.fromkeys(["curve", *titles.values()]))
        score, low, high = (point[key] for key in ("score", "low", "high"))
        digits = 2 if abs(score) < 100 else 0
        interval = "" if low is None else f" [{low:.{digits}f}, {high:.{digits}f}]"
        row |= {"curve": point["curve"], titles[point["task"]]: f"{score:.{digits}f}{interval}"}
    return list(rows.values())
