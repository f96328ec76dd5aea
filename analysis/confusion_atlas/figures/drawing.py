"""A graph as plain shapes, in pixels. SVG, PNG and Plotly all start from one: the page's own, or a frame's default."""

from typing import Annotated, Literal

import numpy as np
from pydantic import BaseModel, Field

from confusion_atlas.figures.marks import COMMUNITIES, MARKS, colours_of
from confusion_atlas.graphs.metrics import degrees
from confusion_atlas.graphs.pruning import strongest_per_class
from confusion_atlas.values.frames import FrameKey
from confusion_atlas.views.statistics import stabilities
from confusion_atlas.views.viewed_run import ViewedRun

MARGIN = 70
LETTER_WIDTH = 0.58
MOST_IN_LEGEND = 40

Point = tuple[float, float]
Colour = Annotated[str, Field(pattern=r"^#[0-9a-f]{6}$")]
Shape = Literal["ellipse", "rectangle", "diamond"]


class Hull(BaseModel):
    corners: list[Point]
    colour: Colour


class Arrow(BaseModel):
    """A quadratic curve from ``start`` to the ``base`` of its head, whose tip is the first corner."""

    start: Point
    control: Point
    base: Point
    head: tuple[Point, Point, Point]
    width: float
    colour: Colour
    opacity: float


class Node(BaseModel):
    name: str
    x: float
    y: float
    radius: float
    colour: Colour
    shape: Shape = "ellipse"
    opacity: float = 1
    hollow: bool = False
    ringed: bool = False


class Label(BaseModel):
    text: str
    x: float
    y: float
    strong: bool = False
    opacity: float = 1


class Entry(BaseModel):
    name: str
    colour: Colour
    shape: Shape = "ellipse"


class Drawing(BaseModel):
    """Arrows come from the strongest to the weakest. ``note`` says what is left out."""

    width: float
    height: float
    theme: Literal["light", "dark"] = "light"
    hulls: list[Hull]
    arrows: list[Arrow]
    nodes: list[Node]
    labels: list[Label]
    legend: list[Entry]
    note: str


def draw(run: ViewedRun, key: FrameKey) -> Drawing:
    """What the page shows of a frame before any control is touched."""
    cells, view = run.confusions(key), run.views[key]
    colours, received, shares = colours_of(view), degrees(cells)[0], stabilities(run, key, wait=False)
    size = MARKS.crowded_size if cells.classes > MARKS.crowded_above else 1
    points = (view.position - view.position.min(0)).astype(float) * MARKS.unit + MARGIN
    radii = size * MARKS.radius(received / max(received.max(), 1))
    hollow = np.zeros(cells.classes, bool) if shares is None else shares < MARKS.hollow_below
    nodes = [
        Node(name=run.classes[at], x=x, y=y, radius=radii[at], colour=colours[at], hollow=bool(hollow[at]))
        for at, (x, y) in enumerate(points.tolist())
    ]
    kept, rates = strongest_per_class(cells), cells.count / cells.support[cells.true]
    rate_of = dict(zip(zip(cells.true.tolist(), cells.predicted.tolist(), strict=True), rates.tolist(), strict=True))
    arrows = []
    for at in kept[np.argsort(-rates[kept], kind="stable")]:
        true, predicted, rate = int(cells.true[at]), int(cells.predicted[at]), rates[at]
        opacity = MARKS.opacity_within if view.community[true] == view.community[predicted] else MARKS.opacity_between
        mutual = rate_of.get((predicted, true), 0) >= MARKS.mutual * rate
        arrows.append(_arrow(nodes[true], nodes[predicted], size * MARKS.width(rate), opacity(rate), mutual))
    groups = [(found, view.members(found.id)) for found in view.communities]
    width, height = points.max(0) + MARGIN
    return Drawing(
        width=width,
        height=height,
        hulls=[_hull(points[members], colours[members[0]]) for _, members in groups if len(members) > 1],
        arrows=arrows,
        nodes=nodes,
        labels=_labels([(nodes[at], run.labels[at]) for at in np.argsort(-received, kind="stable")]),
        legend=[
            Entry(name=run.community_name(found), colour=COMMUNITIES["light"][found.colour])
            for found in view.communities[:MOST_IN_LEGEND]
        ],
        note=f"{len(kept):,} of {cells.errors.sum():,} edges drawn: each class's commonest errors",
    )


def _arrow(source: Node, target: Node, width: float, opacity: float, mutual: bool) -> Arrow:
    begin, end = complex(source.x, source.y), complex(target.x, target.y)
    control = (begin + end) / 2 + 1j * MARKS.bend * mutual * (end - begin)
    leaving, arriving = (way / max(abs(way), 1e-6) for way in (control - begin, end - control))
    tip, length = end - arriving * (target.radius + 1), MARKS.head(width)
    base, wing = tip - arriving * length, 0.5j * arriving * length
    a, b, c, d, e, f = (
        (point.real, point.imag)
        for point in (begin + leaving * source.radius, control, base, tip, base + wing, base - wing)
    )
    return Arrow(start=a, control=b, base=c, head=(d, e, f), width=width, colour=source.colour, opacity=opacity)


def _hull(points: np.ndarray, colour: str) -> Hull:
    angles = np.linspace(0, 2 * np.pi, MARKS.hull_corners, endpoint=False)
    ways = np.stack([np.cos(angles), np.sin(angles)], 1)
    return Hull(corners=(points[(points @ ways.T).argmax(0)] + MARKS.hull_margin * ways).tolist(), colour=colour)


def _labels(named: list[tuple[Node, str]]) -> list[Label]:
    """Under each node, in the given order, wherever no earlier label is in the way."""
    taken, labels = np.empty((len(named), 3)), list[Label]()
    for node, name in named:
        text = name if len(name) <= MARKS.longest_label else name[: MARKS.longest_label - 1] + "…"
        y, half = node.y + node.radius + MARKS.font_size / 2 + 1, LETTER_WIDTH * MARKS.font_size * len(text) / 2
        across, down, reach = taken[: len(labels)].T
        if not ((abs(across - node.x) < reach + half) & (abs(down - y) < MARKS.font_size)).any():
            taken[len(labels)] = node.x, y, half
            labels.append(Label(text=text, x=node.x, y=y))
    return labels
