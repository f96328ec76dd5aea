"""A graph as plain shapes, in pixels. SVG, PNG and Plotly all start from one: the page's own, or a frame's default."""

from typing import Annotated, Literal

import numpy as np
from pydantic import BaseModel, Field

from confusion_atlas.figures.marks import COMMUNITIES, MARKS, colours_of
from confusion_atlas.figures.style import shortened
from confusion_atlas.graphs.metrics import degrees
from confusion_atlas.graphs.pruning import strongest_per_class
from confusion_atlas.values.frames import Confusions, FrameKey
from confusion_atlas.views.statistics import stabilities
from confusion_atlas.views.viewed_run import ViewedRun

MARGIN = 70
LETTER_WIDTH = 0.58
"""A letter's mean width as a share of the font's size, where there is no browser to measure a text."""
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
    cells = run.confusions(key)
    view = run.views[key]
    colours = colours_of(view)
    in_degree, _ = degrees(cells)
    stability = stabilities(run, key, wait=False)
    size = MARKS.crowded_size if cells.classes > MARKS.crowded_above else 1
    points = (view.position - view.position.min(0)).astype(float) * MARKS.unit + MARGIN
    radii = size * MARKS.radius(in_degree / max(in_degree.max(), 1))
    hollow = np.zeros(cells.classes, bool) if stability is None else stability < MARKS.hollow_below
    nodes = [
        Node(name=run.classes[index], x=x, y=y, radius=radii[index], colour=colours[index], hollow=bool(hollow[index]))
        for index, (x, y) in enumerate(points.tolist())
    ]
    arrows = _arrows(cells, view.community, nodes, size)
    memberships = [view.members(community.id) for community in view.communities]
    width, height = points.max(0) + MARGIN
    return Drawing(
        width=width,
        height=height,
        hulls=[_hull(points[members], colours[members[0]]) for members in memberships if len(members) > 1],
        arrows=arrows,
        nodes=nodes,
        labels=_labels([(nodes[index], run.labels[index]) for index in np.argsort(-in_degree, kind="stable")]),
        legend=[
            Entry(name=run.community_name(community), colour=COMMUNITIES["light"][community.colour])
            for community in view.communities[:MOST_IN_LEGEND]
        ],
        note=f"{len(arrows):,} of {cells.errors.sum():,} edges drawn: each class's commonest errors",
    )


def _arrows(cells: Confusions, community: np.ndarray, nodes: list[Node], size: float) -> list[Arrow]:
    """Each class's commonest errors, from the strongest. ``size`` is the factor on their widths."""
    rates = cells.count / cells.support[cells.true]
    pairs = list(zip(cells.true.tolist(), cells.predicted.tolist(), strict=True))
    rate_of = dict(zip(pairs, rates.tolist(), strict=True))
    kept = strongest_per_class(cells)
    arrows = []
    for cell in kept[np.argsort(-rates[kept], kind="stable")]:
        true, predicted = pairs[cell]
        rate = rates[cell]
        opacity = MARKS.opacity_within if community[true] == community[predicted] else MARKS.opacity_between
        mutual = rate_of.get((predicted, true), 0) >= MARKS.mutual * rate
        arrows.append(_arrow(nodes[true], nodes[predicted], size * MARKS.width(rate), opacity(rate), mutual))
    return arrows


def _arrow(source: Node, target: Node, width: float, opacity: float, mutual: bool) -> Arrow:
    """Points are complex numbers here, so that a product with 1j is a quarter turn."""
    begin = complex(source.x, source.y)
    end = complex(target.x, target.y)
    bend = MARKS.bend if mutual else 0
    control = (begin + end) / 2 + 1j * bend * (end - begin)
    arriving = _direction(end - control)
    head_length = MARKS.head(width)
    tip = end - arriving * (target.radius + 1)
    base = tip - arriving * head_length
    wing = 0.5j * arriving * head_length
    return Arrow(
        start=_point(begin + _direction(control - begin) * source.radius),
        control=_point(control),
        base=_point(base),
        head=(_point(tip), _point(base + wing), _point(base - wing)),
        width=width,
        colour=source.colour,
        opacity=opacity,
    )


def _direction(vector: complex) -> complex:
    return vector / max(abs(vector), 1e-6)


def _point(number: complex) -> Point:
    return number.real, number.imag


def _hull(points: np.ndarray, colour: str) -> Hull:
    """A rounded outline around the points: how far they reach in each of several directions."""
    angles = np.linspace(0, 2 * np.pi, MARKS.hull_corners, endpoint=False)
    directions = np.stack([np.cos(angles), np.sin(angles)], 1)
    outermost = points[(points @ directions.T).argmax(0)]
    return Hull(corners=(outermost + MARKS.hull_margin * directions).tolist(), colour=colour)


def _labels(named: list[tuple[Node, str]]) -> list[Label]:
    """A label under each node, in the given order, wherever no earlier one is in the way."""
    boxes = np.empty((len(named), 3))
    labels: list[Label] = []
    for node, name in named:
        text = shortened(name, MARKS.longest_label)
        y = node.y + node.radius + MARKS.font_size / 2 + 1
        half_width = LETTER_WIDTH * MARKS.font_size * len(text) / 2
        other_x, other_y, other_half_width = boxes[: len(labels)].T
        overlaps = (abs(other_x - node.x) < other_half_width + half_width) & (abs(other_y - y) < MARKS.font_size)
        if not overlaps.any():
            boxes[len(labels)] = node.x, y, half_width
            labels.append(Label(text=text, x=node.x, y=y))
    return labels
