"""`tail-report`: a sweep's folder as tables and figures."""

import argparse
import shlex
import sys
from collections.abc import Callable, Iterable
from pathlib import Path

from tail_torch.errors import InputError, import_extra, require
from tail_torch.report.layout import infer_panels
from tail_torch.report.series import Chart, measure
from tail_torch.report.sweep import Sweep, find_sweeps
from tail_torch.report.tables import Row, markdown, point_rows, run_rows, slope_rows, write_csv
from tail_torch.runs.console import outlive_closed_pipes

KEY = """\
Means are over seeds; low and high end a 95% bootstrap interval. A slope is that of log mean
against log x, through the points whose mean is above zero. A proven slope is a worst case of the
algorithm as published. The duality gap bounds how much nearer to its estimate of the expert a
policy could come: where it is small beside the mean, the estimate is wrong or leaves the policy
undecided, and more iterations need not help."""


def main() -> None:
    """Turn a sweep's folder into a tidy CSV, log-log slopes beside proven rates, and figures."""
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
    """Write the report of the sweeps in `folder`, and print its slopes and missing jobs."""
    import_extra("matplotlib", "report")
    from tail_torch.report.figures import save_figure

    sweeps, out = find_sweeps(folder), out or folder / "report"
    runs, missing = [row for sweep in sweeps for row in run_rows(sweep)], _missing(sweeps)
    require(runs, "\n".join([f"no job in {folder} has finished.", *missing]))
    charts = [chart for chart in _charts(sweeps, axis, metric) if chart.series]
    known = ", ".join(key for key, value in runs[0].items() if isinstance(value, float))
    require(charts, f"no run has {metric or 'a score'}; --y can be one of {known}")

    write_csv(out / "runs.csv", runs)
    write_csv(out / "points.csv", _of_all(charts, point_rows))
    write_csv(out / "slopes.csv", _of_all(charts, slope_rows))
    figures = list(dict.fromkeys(chart.panel.figure for chart in charts))
    for figure in figures:
        save_figure([chart for chart in charts if chart.panel.figure == figure], out / figure)

    sections = [_section(chart) for chart in charts]
    pictures = [f"![{figure}](<{figure}.png>)" for figure in figures]
    page = ["# Report", *missing, *pictures, KEY, *(part for own in sections for part in own)]
    (out / "report.md").write_text("\n\n".join(page) + "\n", encoding="utf-8")
    print(*(part for own in sections for part in own[:2]), *missing, sep="\n\n")
    print(f"\nWrote report.md, the CSV tables and the figures to {out}")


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
