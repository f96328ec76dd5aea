"""A frame at the default pruning as an SVG, for the command line. The page exports its own view."""

from html import escape

import numpy as np

from confusion_atlas.exporters.graph_files import xml_text
from confusion_atlas.figures.palette import colours_of
from confusion_atlas.graphs.metrics import degrees
from confusion_atlas.graphs.pruning import strongest_per_class
from confusion_atlas.results.viewed_run import ViewedRun
from confusion_atlas.values.frames import FrameKey

UNIT = 48
MARGIN = 70
FONT_SIZE = 11
LONGEST_LABEL = 24
BEND = 0.14
MUTUAL = 1 / 3


def svg_bytes(run: ViewedRun, key: FrameKey) -> bytes:
    cells, view = run.confusions(key), run.views[key]
    colours, received = colours_of(view), degrees(cells)[0]
    points = (view.position - view.position.min(0)) * UNIT + MARGIN
    radii = 5 + 9 * np.sqrt(received / max(received.max(), 1))
    width, height = points.max(0) + MARGIN
    marks = []
    for at in strongest_per_class(cells):
        true, predicted = cells.true[at], cells.predicted[at]
        rate = cells.adjacency[true, predicted]
        bend = BEND * (cells.adjacency[predicted, true] >= MUTUAL * rate)
        opacity = 0.75 if view.community[true] == view.community[predicted] else 0.3
        arrow = _arrow(points[true], points[predicted], radii[predicted], rate, bend, colours[true])
        marks.append(f'<g opacity="{opacity}">{arrow}</g>')
    for (x, y), radius, colour, name in zip(points, radii, colours, run.classes, strict=True):
        marks.append(
            f'<circle cx="{x:.1f}" cy="{y:.1f}" r="{radius:.1f}" fill="{colour}" stroke="#fff">'
            f"<title>{_text(name)}</title></circle>"
        )
    taken = np.empty((0, 3))
    for index in np.argsort(-received, kind="stable"):
        label = (
            run.labels[index]
            if len(run.labels[index]) <= LONGEST_LABEL
            else run.labels[index][: LONGEST_LABEL - 1] + "…"
        )
        x, y, half = (
            points[index, 0],
            points[index, 1] + radii[index] + FONT_SIZE,
            0.29 * FONT_SIZE * len(label),
        )
        if not ((abs(taken[:, 0] - x) < taken[:, 2] + half) & (abs(taken[:, 1] - y) < FONT_SIZE)).any():
            taken = np.vstack([taken, (x, y, half)])
            marks.append(f'<text x="{x:.1f}" y="{y:.1f}">{_text(label)}</text>')
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width:.0f} {height:.0f}" text-anchor="middle" '
        f'font-family="Helvetica, Arial, sans-serif" font-size="{FONT_SIZE}"><title>{_text(str(key))}</title>\n'
        + "\n".join(marks)
        + "\n</svg>\n"
    ).encode()


def _text(text: str) -> str:
    return escape(xml_text(text))


def _arrow(start: np.ndarray, end: np.ndarray, radius: float, rate: float, bend: float, colour: str) -> str:
    width, across = 0.6 + 7 * min(rate, 0.4) ** 0.75, np.array([[0, 1], [-1, 0]])
    control = (start + end) / 2 + bend * (end - start) @ across
    heading = (end - control) / max(np.linalg.norm(end - control), 1e-6)
    tip = end - heading * (radius + 1)
    base, wing = tip - heading * (4 + 1.8 * width), heading @ across * (1.8 + width)
    a, b, c, d, e, f = (f"{x:.1f} {y:.1f}" for x, y in (start, control, base, tip, base + wing, base - wing))
    line = f'<path d="M{a}Q{b} {c}" fill="none" stroke="{colour}" stroke-width="{width:.2f}"/>'
    return f'{line}<path d="M{d}L{e}L{f}Z" fill="{colour}"/>'
