"""What all figures share: each algorithm's look, and a sheet of panels over one legend."""

import logging
import math
import zlib
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import cycle
from pathlib import Path
from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from tail_torch.io.archive import replacing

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
    "neural_mbtail": ("#332288", "*"),
    "gail": ("#E69F00", "^"),
    "dac": ("#56B4E9", "v"),
    "airl": ("#999933", "X"),
    "sqil": ("#D55E00", "P"),
    "opt_ail": ("#117733", "p"),
}
DASHES = "-", (0, (4, 2)), (0, (1, 1.5)), (0, (5, 1.5, 1, 1.5)), (0, (8, 2))
# Sizes and shapes differ so that the markers of curves that coincide show around one another.
MARKER_SIZES, HOLLOW_SIZE = {"s": 5.5, "P": 7, "*": 7}, 8
HOLLOW_MARKERS, HOLLOW_MARKERS_OF_STARS = "o^v<>sD", "Ds^v<>o"
COLUMNS, PANEL_INCHES = 3, (3.6, 3.3)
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

BAND: Any = {"alpha": 0.15, "linewidth": 0}

Styles = dict[tuple[str, str], dict[str, Any]]
"""By a series' algorithm and label."""


@mpl.rc_context(STYLE)
def save_figure(draw: Callable[[], Figure], stem: Path) -> None:
    logging.getLogger("fontTools").setLevel(logging.WARNING)  # Or Hydra prints each glyph.
    figure = draw()
    with replacing(f"{stem}.png") as picture, replacing(f"{stem}.pdf") as document:
        figure.savefig(picture, dpi=180)
        figure.savefig(document, metadata={"CreationDate": None})


def sheet(charts: Sequence[Any], draw_chart: Callable[[Axes, Any, Styles], None]) -> Figure:
    """The charts side by side, over one legend. Each has `series` with a label and an algo."""
    styles = _styles(charts)
    columns, rows = min(len(charts), COLUMNS), math.ceil(len(charts) / COLUMNS)
    width = max(PANEL_INCHES[0] * columns, 5)
    entry_width = 0.7 + 0.07 * max(len(label) for _, label in styles)
    legend_rows = math.ceil(len(styles) / max(int(width / entry_width), 1))
    size = max(width, entry_width), PANEL_INCHES[1] * rows + 0.2 * legend_rows
    figure = Figure(figsize=size, layout="constrained")
    for number, chart in enumerate(charts, 1):
        draw_chart(figure.add_subplot(rows, columns, number), chart, styles)
    figure.legend(
        [Line2D([], [], **style) for style in styles.values()],
        [label for _, label in styles],
        loc="outside lower center",
        ncols=math.ceil(len(styles) / legend_rows),
        handlelength=3,
    )
    return figure


def _styles(charts: Sequence[Any]) -> Styles:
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
