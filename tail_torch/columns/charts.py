"""HTML and inline SVG in which a user's text can only be text."""

from collections.abc import Sequence
from html import escape

import numpy as np

WIDTH, HEIGHT, LEFT, BOTTOM, MARGIN = 215, 120, 40, 22, 8
COLOURS = "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555"
THIN = "#e69f00"


class Markup(str):
    """Text that is HTML already."""


def tag(name: str, *content: object, **attributes: object) -> Markup:
    """An element. Its content is escaped unless it is `Markup`; `text_anchor` is `text-anchor`."""
    listed = "".join(
        f' {key.strip("_").replace("_", "-")}="{escape(_short(value))}"'
        for key, value in attributes.items()
    )
    inner = "".join(part if isinstance(part, Markup) else escape(str(part)) for part in content)
    return Markup(f"<{name}{listed}>{inner}</{name}>")


def table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> Markup:
    body = (tag("tr", *(tag("td", cell) for cell in row)) for row in rows)
    return tag("table", tag("tr", *(tag("th", title) for title in header)), *body)


def percent(share: float) -> str:
    """Never 0% or 100% unless it is so."""
    if 0 < share < 0.001 or 0.999 < share < 1:
        return "under 0.1%" if share < 0.5 else "over 99.9%"
    return f"{share:.1%}" if 0 < min(share, 1 - share) < 0.095 else f"{share:.0%}"


def bar(share: float) -> Markup:
    filled = tag("span", style=f"width:{100 * share:.1f}%")
    return tag("span", tag("span", filled, class_="bar"), percent(share), class_="measure")


def histogram(title: str, labels: Sequence[str], counts: np.ndarray, thin: np.ndarray) -> Markup:
    """A bar for each count. The `thin` ones have a colour of their own."""
    width, top = (WIDTH - LEFT - MARGIN) / len(counts), max(counts.max(), 1)
    floor, shapes = HEIGHT - BOTTOM, []
    for place, count in enumerate(counts):
        frame = {"x": LEFT + place * width, "width": 0.9 * width}
        height, colour = (floor - MARGIN) * count / top, THIN if thin[place] else COLOURS[0]
        tip = tag("title", f"{labels[place]}: {count:,}")
        height += 5 * thin[place]  # It reaches below the axis, so that an empty one shows.
        shapes.append(
            tag(
                "rect", tip, y=floor + 5 * thin[place] - height, height=height, fill=colour, **frame
            )
        )
    centres = LEFT + (np.arange(len(counts)) + 0.45) * width
    return _figure(title, shapes, centres, labels, "0", f"{top:,}")


def curves(
    title: str,
    places: np.ndarray,
    labels: Sequence[str],
    heights: np.ndarray,
    low: float,
    high: float,
) -> Markup:
    """A line for each row of `heights` [K, n] over `places` [n], between `low` and `high`."""
    low, high = np.floor(low), np.ceil(high)
    xs = np.interp(places, places[[0, -1]], [LEFT + MARGIN, WIDTH - 2 * MARGIN])
    shapes = []
    for row, colour in zip(heights, COLOURS, strict=False):
        ys = np.interp(row, [low, high], [HEIGHT - BOTTOM, MARGIN])
        points = " ".join(f"{x:.1f},{y:.1f}" for x, y in zip(xs, ys, strict=True))
        shapes.append(tag("polyline", points=points, fill="none", stroke=colour, stroke_width=2))
    return _figure(title, shapes, xs, labels, f"{low:z,.0f}", f"{high:z,.0f}")


def legend(names: Sequence[str]) -> Markup:
    keys = zip(names, COLOURS, strict=False)
    return tag("p", *(tag("b", f"━ {name} ", style=f"color:{colour}") for name, colour in keys))


def _figure(
    title: str, shapes: list[Markup], xs: np.ndarray, labels: Sequence[str], low: str, high: str
) -> Markup:
    floor = HEIGHT - BOTTOM
    fitting = (WIDTH - LEFT) // (6 * min(max(map(len, labels)), 10) + 2)
    shown = range(len(xs)) if len(xs) <= fitting else np.linspace(0, len(xs) - 1, 3).round()
    texts = [
        tag("text", labels[int(at)][:10], x=xs[int(at)], y=HEIGHT - 6, text_anchor="middle")
        for at in shown
    ]
    for text, y in (low, floor), (high, MARGIN + 8):
        texts.append(tag("text", text, x=LEFT - 4, y=y, text_anchor="end"))
    axis = tag("path", d=f"M{LEFT} {MARGIN}V{floor}H{WIDTH - MARGIN}", fill="none", stroke="#888")
    drawing = tag("svg", *shapes, axis, *texts, viewBox=f"0 0 {WIDTH} {HEIGHT}", role="img")
    return tag("figure", tag("figcaption", title), drawing)


def _short(value: object) -> str:
    return f"{value:.1f}" if isinstance(value, float) else str(value)
