"""The report's tables as rows, and their forms: CSV and Markdown."""

import csv
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa

from tail_torch.io.archive import replacing
from tail_torch.io.readers.cells import guarded
from tail_torch.report.series import Chart
from tail_torch.report.statistics import mean_interval, slope_interval
from tail_torch.report.sweep import Sweep, settings_of

Row = dict[str, Any]


def run_rows(sweep: Sweep) -> Iterator[Row]:
    """A row for each seed of each job: the settings that any job names, then the results."""
    named = ["algo", "env", *(key for job in sweep.jobs for key in settings_of(job))]
    keys = [key for key in dict.fromkeys(named) if key not in ("seed", "seeds")]
    for job in sweep.jobs:
        if result := sweep.result(job):
            known = settings_of(job) | result["settings"]
            settings = {"sweep": sweep.folder.resolve().name} | {
                key: known.get(key) for key in keys
            }
            for run in result["runs"]:
                yield settings | {key: run[key] for key in run if not isinstance(run[key], list)}


def point_rows(chart: Chart) -> Iterator[Row]:
    for series in chart.series:
        for point in series.points:
            mean, *ends = mean_interval(point.values)
            low, high = ends if len(point.values) > 1 else (None, None)
            yield {
                "curve": series.label,
                "x": point.x,
                "metric": f"abs({series.metric})" if series.absolute else series.metric,
                "seeds": len(point.values),
                "mean": mean,
                "low": low,
                "high": high,
                "duality_gap": point.mean_of("duality_gap"),
                "iterations": point.mean_of("iterations"),
            }


def slope_rows(chart: Chart) -> Iterator[Row]:
    """For each curve with an axis of positive numbers; `from` and `to` span the points fitted."""
    for series in chart.series:
        samples = {p.x: p.values for p in series.points if isinstance(p.x, float) and p.x > 0}
        if len(samples) < 2:
            continue
        fitted = {
            x: own for x, own in samples.items() if x >= chart.panel.fit_from and sum(own) > 0
        }
        slope = low = high = None
        if len(fitted) > 1:
            slope, low, high = slope_interval(list(fitted), list(fitted.values()))
        if any(len(own) == 1 for own in fitted.values()):
            low = high = None  # One seed shows no spread.
        yield {
            "curve": series.label,
            "slope": slope,
            "low": low,
            "high": high,
            "from": min(fitted, default=None),
            "to": max(fitted, default=None),
            "zero_points": sum(not any(point.values) for point in series.points),
            "proven_slope": series.rate and series.rate.slope(chart.panel.axis),
            "proven_rate": series.rate and series.rate.formula,
        }


def write_csv(path: Path, rows: Sequence[Row]) -> None:
    """Text stays text in a spreadsheet, whatever it starts with. No rows, no file."""
    if not rows:
        path.unlink(missing_ok=True)
        return
    columns = list(dict.fromkeys(key for row in rows for key in row))
    texts = list({*columns, *(v for row in rows for v in row.values() if isinstance(v, str))})
    safe = dict(zip(texts, guarded(pa.array(texts, pa.string())).to_pylist(), strict=True))
    lines: list[list[Any]] = [columns, *([row.get(column) for column in columns] for row in rows)]
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(
            [safe[cell] if isinstance(cell, str) else cell for cell in line] for line in lines
        )


def markdown(rows: Sequence[Row]) -> str:
    """Padded so that it reads in a terminal too, and without the columns that are empty."""
    keys = [key for key in rows[0] if any(row[key] is not None for row in rows)]
    header = [key.replace("_", " ") for key in keys]
    body = [[_cell(row[key]) for key in keys] for row in rows]
    widths = [max(map(len, column)) for column in zip(header, *body, strict=True)]
    return "\n".join(
        f"| {' | '.join(map(str.ljust, line, widths))} |"
        for line in [header, ["-" * width for width in widths], *body]
    )


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.0f}" if abs(value) >= 100 else f"{value:.3g}"
    return "" if value is None else str(value).replace("|", "\\|")
