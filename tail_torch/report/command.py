"""`tail-report`: a sweep's folder as tables and figures."""

import argparse
import os
import shlex
import sys
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

from tail_torch.errors import InputError, import_extra, require
from tail_torch.io.archive import replacing
from tail_torch.report.curves import curve_rows, final_scores, learning_curves
from tail_torch.report.layout import infer_panels
from tail_torch.report.series import Chart, measure
from tail_torch.report.sweep import Sweep, find_sweeps
from tail_torch.report.tables import Row, markdown, point_rows, run_rows, slope_rows, write_csv
from tail_torch.runs.console import outlive_closed_pipes

PAGE, TITLE = "report.md", "# Report"
TABLES = "runs.csv", "points.csv", "slopes.csv"
KEY = """\
Means are over seeds; low and high end a 95% interval. A slope is that of log mean
against log x, through the points whose mean is above zero. A proven slope is a worst case of the
algorithm as published. The duality gap bounds how much nearer to its estimate of the expert a
policy could come: where it is small beside the mean, the estimate is wrong or leaves the policy
undecided, and more iterations need not help."""


def main() -> None:
    """Turn a folder of runs into tables, slopes beside proven rates, and learning curves."""
    outlive_closed_pipes()
    parser = argparse.ArgumentParser(prog="tail-report", description=main.__doc__)
    parser.add_argument("folder", type=Path, help="of a sweep, of experiments, or of any runs")
    parser.add_argument("--x", metavar="SETTING", help="the swept setting to plot against")
    parser.add_argument("--y", metavar="RESULT", help="what to plot, such as expert_distance")
    parser.add_argument("--out", type=Path, help="where to write (default: FOLDER/report)")
    arguments = parser.parse_args()
    try:
        report(arguments.folder, arguments.out, arguments.x, arguments.y)
    except (InputError, OSError) as error:
        sys.exit(f"Error: {error}")


def report(
    folder: Path, out: Path | None = None, axis: str | None = None, metric: str | None = None
) -> None:
    """Write the report of the sweeps in `folder`, and print its slopes, scores and missing jobs."""
    import_extra("matplotlib", "report")
    from tail_torch.report.figures import draw, draw_curves
    from tail_torch.report.sheet import save_figure

    sweeps, out = find_sweeps(folder), out or folder / "report"
    runs, missing = [row for sweep in sweeps for row in run_rows(sweep)], _missing(sweeps)
    require(runs, "\n".join([f"no job in {folder} has finished.", *missing]))
    charts = [chart for chart in _charts(sweeps, axis, metric) if chart.series]
    known = ", ".join(key for key, value in runs[0].items() if isinstance(value, float))
    require(charts, f"no run has {metric or 'a score'}; --y can be one of {known}")

    tables = dict(
        zip(TABLES, (runs, _of_all(charts, point_rows), _of_all(charts, slope_rows)), strict=True)
    )
    figures: dict[str, Callable[[], Any]] = {}
    sections = [_section(chart) for chart in charts]
    for sweep in sweeps:
        if curves := learning_curves(sweep):
            name = "curves" if len(sweeps) == 1 else f"curves-{sweep.folder.resolve().name}"
            figures[name], tables[f"{name}.csv"] = (
                partial(draw_curves, curves),
                [*curve_rows(curves)],
            )
            sections.append([f"## {name}: final scores", markdown(final_scores(curves))])
    for name in dict.fromkeys(chart.panel.figure for chart in charts):
        figures[name] = partial(draw, [chart for chart in charts if chart.panel.figure == name])

    _require_free(
        out, [*tables, *(f"{name}.{kind}" for name in figures for kind in ("png", "pdf"))]
    )
    pictures = [f"![{name}](<{name}.png>)" for name in figures]
    page = [TITLE, *missing, *pictures, KEY, *(part for own in sections for part in own)]
    with replacing(out / PAGE) as scratch:  # First, since it marks the other files as ours.
        scratch.write_text("\n\n".join(page) + "\n", encoding="utf-8")
    for name, rows in tables.items():
        write_csv(out / name, rows)
    for name, figure in figures.items():
        save_figure(figure, out / name)
    print(*(part for own in sections for part in own[:2]), *missing, sep="\n\n")
    print(f"\nWrote {PAGE}, the CSV tables and the figures to {out}")


def _require_free(out: Path, names: list[str]) -> None:
    """A report replaces only an earlier report: its page, its tables, and what the page shows."""
    page = (out / PAGE).read_text("utf-8", errors="replace") if (out / PAGE).is_file() else ""
    is_report = page.startswith(TITLE) and KEY.partition(";")[0] in page
    for name in [PAGE, *names]:
        require(Path(name).name == name, f"a figure's name cannot be a path, as {name} is")
        ours = is_report and (name in (PAGE, *TABLES) or f"(<{Path(name).stem}.png>)" in page)
        require(
            ours or not os.path.lexists(out / name),
            f"the report would write over your file {out / name}: choose another --out",
        )


def _charts(sweeps: list[Sweep], axis: str | None, metric: str | None) -> list[Chart]:
    charts = []
    for sweep in sweeps:
        require(not (axis and sweep.panel), "--x does not apply to an experiment")
        figure = "sweep" if len(sweeps) == 1 else sweep.folder.resolve().name
        panels = [sweep.panel] if sweep.panel else infer_panels(sweep.jobs, figure, axis)
        charts += [measure(sweep, panel, metric) for panel in panels]
    return sorted(charts, key=lambda chart: (chart.panel.figure, chart.panel.title))


def _of_all(charts: list[Chart], rows: Callable[[Chart], Iterable[Row]]) -> list[Row]:
    return [
        {"panel": chart.panel.name, "axis": chart.panel.axis} | row
        for chart in charts
        for row in rows(chart)
    ]


def _section(chart: Chart) -> list[str]:
    """A heading, then the slopes if there are any, then the points."""
    panel = chart.panel
    title = f"{panel.name}: {panel.title}" if panel.title not in ("", panel.name) else panel.name
    tables = [list(slope_rows(chart)), list(point_rows(chart))]
    return [f"## {title}, x = {panel.axis}", *(markdown(rows) for rows in tables if rows)]


def _missing(sweeps: list[Sweep]) -> list[str]:
    lines = [
        f"- `{shlex.join(job)}`: {reason}" for sweep in sweeps for job, reason in sweep.missing()
    ]
    total = sum(len(sweep.jobs) for sweep in sweeps)
    heading = f"## Missing: {len(lines)} of {total} jobs. Repeat the command to run them."
    return [heading, "\n".join(lines)] if lines else []
