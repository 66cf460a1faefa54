"""The report's tables as rows, and their forms: CSV and Markdown."""

import csv
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa

from tail_torch.io.archive import replacing
from tail_torch.io.cells import guarded
from tail_torch.report.series import Chart
from tail_torch.report.statistics import mean_interval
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
            mean, low, high = mean_interval(point.values)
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
    for series in chart.series:
        if sum(isinstance(point.x, float) and point.x > 0 for point in series.points) < 2:
            continue
        fitted = series.fitted(chart.panel.fit_from)
        slope, low, high = series.slope(chart.panel.fit_from) or (None, None, None)
        has_interval = all(len(point.values) > 1 for point in fitted)
        yield {
            "curve": series.label,
            "slope": slope,
            "low": low if has_interval else None,
            "high": high if has_interval else None,
            "from": fitted[0].x if fitted else None,
            "to": fitted[-1].x if fitted else None,
            "zero_points": sum(not any(point.values) for point in series.points),
            "proven_slope": series.rate and series.rate.slope(chart.panel.axis),
            "proven_rate": series.rate and series.rate.formula,
        }


def write_csv(path: Path, rows: Sequence[Row]) -> None:
    """Text stays text in a spreadsheet, whatever it starts with."""
    columns = list(dict.fromkeys(key for row in rows for key in row))
    texts = list({*columns, *(v for row in rows for v in row.values() if isinstance(v, str))})
    safe = dict(zip(texts, guarded(pa.array(texts, pa.string())).to_pylist(), strict=True))
    lines = [columns, *([row.get(column) for column in columns] for row in rows)]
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
