"""Charts as figures for a paper. Only this module imports matplotlib."""

import logging
import math
import zlib
from collections import Counter
from collections.abc import Sequence
from itertools import cycle
from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, NullLocator

from tail_torch.report.series import GAPS, Chart
from tail_torch.report.statistics import mean_interval

# Okabe and Ito's colours, which colour-blind readers can tell apart, and a few of Paul Tol's.
LOOKS = {
    "bc": ("#000000", "s"),
    "fem": ("#E69F00", "^"),
    "gtal": ("#56B4E9", "v"),
    "mimic_md": ("#CC79A7", "P"),
    "vail": ("#009E73", "D"),
    "tail": ("#0072B2", "o"),
    "tail_plus": ("#D55E00", "*"),
    "oal": ("#999933", "X"),
    "mbtail": ("#332288", "o"),
    "mbtail_plus": ("#AA2255", "*"),
    "mce_irl": ("#888888", "p"),
    "neural_bc": ("#555555", "s"),
    "neural_ail": ("#44AA99", "D"),
    "neural_tail": ("#AA4499", "o"),
}
DASHES = "-", (0, (4, 2)), (0, (1, 1.5)), (0, (5, 1.5, 1, 1.5)), (0, (8, 2))
# Sizes and shapes differ so that the markers of curves that coincide show around one another.
MARKER_SIZES, HOLLOW_SIZE = {"s": 5.5, "P": 7, "*": 7}, 8
HOLLOW_MARKERS, HOLLOW_MARKERS_OF_STARS = "o^v<>sD", "Ds^v<>o"
AXES = {"env.horizon": "Horizon H", "demos.count": "Demonstrations m", "algo.episodes": "Episodes"}
COLUMNS, PANEL_INCHES = 3, (3.6, 3.3)
MARGIN = 1.5
STYLE: Any = {
    "font.size": 9,
    "axes.titlesize": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "0.92",
    "lines.linewidth": 1.3,
    "legend.frameon": False,
    "pdf.fonttype": 42,  # Publishers refuse the default, Type 3.
    "text.parse_math": False,  # Labels hold users' text.
}

Styles = dict[tuple[str, str], dict[str, Any]]
"""By a series' algorithm and label."""


@mpl.rc_context(STYLE)
def save_figure(charts: Sequence[Chart], stem: Path) -> None:
    logging.getLogger("fontTools").setLevel(logging.WARNING)  # Or Hydra prints each glyph.
    figure = draw(charts)
    figure.savefig(f"{stem}.png", dpi=180)
    figure.savefig(f"{stem}.pdf", metadata={"CreationDate": None})


def draw(charts: Sequence[Chart]) -> Figure:
    """The charts side by side, over one legend."""
    styles = _styles(charts)
    columns, rows = min(len(charts), COLUMNS), math.ceil(len(charts) / COLUMNS)
    width = max(PANEL_INCHES[0] * columns, 5)
    entry_width = 0.7 + 0.07 * max(len(label) for _, label in styles)
    legend_rows = math.ceil(len(styles) / max(int(width / entry_width), 1))
    size = max(width, entry_width), PANEL_INCHES[1] * rows + 0.2 * legend_rows
    figure = Figure(figsize=size, layout="constrained")
    for number, chart in enumerate(charts, 1):
        _draw_chart(figure.add_subplot(rows, columns, number), chart, styles)
    figure.legend(
        [Line2D([], [], **style) for style in styles.values()],
        [label for _, label in styles],
        loc="outside lower center",
        ncols=math.ceil(len(styles) / legend_rows),
        handlelength=3,
    )
    return figure


def _styles(charts: Sequence[Chart]) -> Styles:
    """An algorithm has one colour everywhere. Its later variants are dashed and hollow."""
    styles: Styles = {}
    variants: Counter[str] = Counter()
    level_dashes = cycle(DASHES)  # So that lines which coincide all show.
    for series in (series for chart in charts for series in chart.series):
        if (series.algo, series.label) in styles:
            continue
        colour, marker = LOOKS.get(series.algo, (f"C{zlib.crc32(series.algo.encode()) % 10}", "h"))
        style: dict[str, Any] = {"marker": marker, "markersize": MARKER_SIZES.get(marker, 5)}
        if series.is_level:
            style = {"linestyle": next(level_dashes)}
        elif variant := variants[series.algo]:
            style = {"linestyle": DASHES[variant % len(DASHES)], "markerfacecolor": "none"}
            hollow = HOLLOW_MARKERS_OF_STARS if marker == "*" else HOLLOW_MARKERS
            marker = hollow[(variant - 1) % len(hollow)]
            style |= {"marker": marker, "markersize": HOLLOW_SIZE, "markeredgewidth": 0.8}
        variants[series.algo] += 1
        styles[series.algo, series.label] = style | {"color": colour}
    return styles


def _draw_chart(axes: Axes, chart: Chart, styles: Styles) -> None:
    sharing = Counter(p.x for series in chart.series if not series.is_level for p in series.points)
    numeric = all(isinstance(x, float) for x in sharing)
    slots = {  # Names have no order, so their points stand side by side and no line joins them.
        x: iter(place + 0.6 * ((np.arange(count) + 0.5) / count - 0.5))
        for place, (x, count) in enumerate(sharing.items())
    }
    means: list[float] = []
    for series in chart.series:
        style = styles[series.algo, series.label]
        band: Any = {"color": style["color"], "alpha": 0.15, "linewidth": 0}
        mean, low, high = np.transpose([mean_interval(point.values) for point in series.points])
        means.extend(mean)
        at: Any = [point.x for point in series.points]
        if series.is_level:
            axes.axhline(mean[0], **style)
            axes.axhspan(low[0], high[0], **band)
        elif numeric:
            axes.plot(at, mean, **style)
            axes.fill_between(at, low, high, **band)
        else:
            at = [next(slots[x]) for x in at]
            axes.plot(at, mean, **style)[0].set_linestyle("")
            axes.vlines(at, low, high, color=style["color"])

    _mark_x(axes, list(sharing), numeric)
    first = chart.series[0]
    if first.metric.endswith(("_gap", "_distance")):
        _log_scale_with_zero(axes, means)
    name = "value gap" if first.metric in GAPS else first.metric.replace("_", " ")
    axes.set_ylabel(f"{'absolute ' * first.absolute}{name}".capitalize())
    note = f" ({chart.panel.note})" if chart.panel.note else ""
    axes.set_xlabel(AXES.get(chart.panel.axis, chart.panel.axis) + note)
    axes.set_title(chart.panel.title, loc="left")


def _mark_x(axes: Axes, xs: list[Any], numeric: bool) -> None:
    if not numeric:
        names = [f"{x:g}" if isinstance(x, float) else str(x) for x in xs]
        axes.set_xticks(range(len(xs)), names, rotation=30, ha="right", rotation_mode="anchor")
        axes.set_xlim(-0.5, len(xs) - 0.5)
        return
    if xs and min(xs) > 0:
        axes.set_xscale("log")
    axes.set_xticks(sorted(xs)[:: len(xs) // 8 + 1])
    axes.xaxis.set_major_formatter("{x:,g}")
    axes.xaxis.set_minor_locator(NullLocator())


def _log_scale_with_zero(axes: Axes, means: list[float]) -> None:
    """Logarithmic, but linear below the least gap's decade if a mean is zero or negative."""
    least = min((abs(mean) for mean in means if mean), default=1)
    top = MARGIN * max(*means, least)
    if min(means) > 0:
        axes.set_yscale("log")
        axes.set_ylim(least / MARGIN, top)
        axes.yaxis.set_major_locator(LogLocator(subs=[1, 2, 5] if top < 50 * least else [1]))
    else:
        linear = 10.0 ** math.floor(math.log10(least))
        axes.set_yscale("symlog", linthresh=linear, linscale=0.7)
        axes.set_ylim(min(MARGIN * min(means), -0.4 * linear), top)
        axes.axhspan(-linear, linear, color="0.95", zorder=0)  # Shows where the scale changes.
    axes.yaxis.set_major_formatter("{x:g}")
    axes.yaxis.set_minor_formatter("")
