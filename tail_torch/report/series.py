"""What a curve's jobs measured: a sample of seeds at each point."""

import math
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from tail_torch.report.rates import Rate, proven_rate
from tail_torch.report.sweep import Curve, Panel, Sweep, as_number, settings_of

METRICS = "normalised_value", "value_gap", "value", "held_out_agreement", "unseen_cell_share"
"""Best first: a curve shows the first that its runs have."""
GAPS = "value_gap", "mixture_gap"
SIGNED_GAPS = ("three_state",)
"""Tasks whose expert is not optimal, so gaps of either sign would cancel in a mean."""
ROUNDING = 1e-9
"""Anything smaller is the rounding of a zero."""


@dataclass(frozen=True)
class Point:
    x: float | str | None
    """None on a level line."""
    values: list[float]
    runs: list[dict[str, Any]]

    def mean_of(self, key: str) -> float | None:
        known = [run[key] for run in self.runs if run.get(key) is not None]
        return fmean(known) if known else None


@dataclass(frozen=True)
class Series:
    label: str
    algo: str
    metric: str
    absolute: bool
    rate: Rate | None
    points: list[Point]

    @property
    def is_level(self) -> bool:
        return all(point.x is None for point in self.points)


@dataclass(frozen=True)
class Chart:
    panel: Panel
    series: list[Series]


def measure(sweep: Sweep, panel: Panel, metric: str | None = None) -> Chart:
    """The panel's curves that have results; of `metric` if given, else each of its own."""
    series = [_series(sweep, curve, panel.axis, metric or curve.metric) for curve in panel.curves]
    return Chart(panel, [own for own in series if own])


def _series(sweep: Sweep, curve: Curve, axis: str, metric: str | None) -> Series | None:
    results = [(job, result) for job in curve.jobs if (result := sweep.result(job))]
    if not results:
        return None
    _, first = results[0]
    known = [key for key in METRICS if first["runs"][0].get(key) is not None]
    metric = metric or (known or METRICS)[0]
    absolute = metric in GAPS and any(own["settings"]["env"] in SIGNED_GAPS for _, own in results)

    runs_at: dict[Any, dict[int, dict[str, Any]]] = {}
    for job, result in results:
        # A job that does not name the setting has its default, if the setting applies at all.
        x = _position(settings_of(job).get(axis, result["settings"].get(axis)))
        for run in result["runs"]:
            if isinstance(run.get(metric), int | float):
                runs_at.setdefault(x, {})[run["seed"]] = run

    points = []
    for x in sorted(runs_at, key=lambda x: x if isinstance(x, float) else math.inf):
        runs = [run for _, run in sorted(runs_at[x].items())]
        values = [run[metric] if abs(run[metric]) > ROUNDING else 0.0 for run in runs]
        points.append(Point(x, [abs(value) for value in values] if absolute else values, runs))
    algo = first["settings"]["algo"]
    rate = proven_rate(first["settings"], axis) if metric in GAPS else None
    return Series(curve.label or algo, algo, metric, absolute, rate, points) if points else None


def _position(setting: object) -> float | str | None:
    number = as_number(setting)
    return str(setting) if number is None and setting is not None else number
