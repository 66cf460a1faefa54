"""What a curve's jobs measured: a sample of seeds at each point, and the slope through them."""

from dataclasses import dataclass
from statistics import fmean
from typing import Any

from tail_torch.report.rates import Rate, proven_rate
from tail_torch.report.statistics import slope_interval
from tail_torch.report.sweep import Curve, Panel, Sweep, as_number, settings_of

METRICS = "value_gap", "normalised_value", "value", "held_out_agreement", "unseen_cell_share"
"""Best first: a curve shows the first that its runs have."""
GAPS = "value_gap", "mixture_gap"
SIGNED_GAP_TASKS = ("three_state",)
"""Their expert is not optimal, so gaps of either sign would cancel in a mean."""
ROUNDING = 1e-9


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

    def fitted(self, start: float) -> list[Point]:
        """The points from `start` on that a log-log line can pass through."""
        return [
            point
            for point in self.points
            if isinstance(point.x, float) and point.x >= start and point.x > 0 < fmean(point.values)
        ]

    def slope(self, start: float) -> tuple[float, float, float] | None:
        points = self.fitted(start)
        if len(points) < 2:
            return None
        return slope_interval([point.x for point in points], [point.values for point in points])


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
    settings, [example, *_] = results[0][1]["settings"], results[0][1]["runs"]
    metric = metric or next((key for key in METRICS if example.get(key) is not None), METRICS[0])
    absolute = metric in GAPS and settings["env"] in SIGNED_GAP_TASKS

    seeds_at: dict[Any, dict[int, dict[str, Any]]] = {}
    for job, result in results:
        # A job that does not name the setting has its default, if the setting applies at all.
        typed = settings_of(job).get(axis, result["settings"].get(axis))
        x = typed if as_number(typed) is None else as_number(typed)
        scored = [run for run in result["runs"] if isinstance(run.get(metric), int | float)]
        seeds_at.setdefault(x, {}).update({run["seed"]: run for run in scored})

    points = []
    for x in sorted(seeds_at, key=lambda x: x if isinstance(x, float) else float("inf")):
        runs = [run for _, run in sorted(seeds_at[x].items())]
        values = [run[metric] * (abs(run[metric]) > ROUNDING) + 0.0 for run in runs]
        if runs:
            points.append(Point(x, [abs(v) for v in values] if absolute else values, runs))
    rate = proven_rate(settings, axis) if metric in GAPS else None
    return Series(curve.label, settings["algo"], metric, absolute, rate, points) if points else None
