"""A frame's errors as a matrix that is ordered by community, whole or zoomed in."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from confusion_atlas.figures.marks import HIGHLIGHT, INK, PAPER, RIGHT, colours_of
from confusion_atlas.figures.style import Figure, clipped, go_to, shades, styled, text, translucent
from confusion_atlas.values.frames import FrameKey
from confusion_atlas.views.viewed_run import FEW_CLASSES, ViewedRun

MOST_NAMED = 36
"""The rows whose names fit under each other on a laptop's screen."""
MOST_TILES = 120
"""Along each side. A tile is then still three pixels high; with more classes it stands for several cells."""
MOST_OUTLINED = 40
"""Plotly draws each community's outline by itself, and more would hold up the page."""
LONGEST_NAME = 32
LETTER_PIXELS = 6


class Zoom(NamedTuple):
    """``size`` rows and columns, around the row of the class ``true`` and the column of the class ``predicted``.

    It names classes and not places, so that it stays on them when another frame has another order.
    """

    true: int
    predicted: int
    size: int


@dataclass(frozen=True)
class Window:
    """The square part of the matrix that is shown. ``order`` has all classes in view, by community."""

    order: list[int]
    top: int
    left: int
    size: int

    @property
    def rows(self) -> list[int]:
        return self.order[self.top : self.top + self.size]

    @property
    def columns(self) -> list[int]:
        return self.order[self.left : self.left + self.size]

    @property
    def is_whole(self) -> bool:
        return self.size == len(self.order)

    @property
    def cells_per_tile(self) -> int:
        """Along each side of a tile."""
        return math.ceil(self.size / MOST_TILES)

    def zoom(self, size: int, down: int = 0, across: int = 0) -> Zoom | None:
        """The zoom of that size around this window's middle, moved by so many classes. ``None`` is the whole."""
        if size >= len(self.order):
            return None
        row, column = np.clip([self.top + down + self.size // 2, self.left + across + self.size // 2], 0, None)
        last = len(self.order) - 1
        return Zoom(self.order[min(row, last)], self.order[min(column, last)], size)


def window_of(run: ViewedRun, key: FrameKey, shown: Sequence[int] = (), zoom: Zoom | None = None) -> Window:
    """The part that the zoom asks for, of all classes or of ``shown``. Whole if its classes are not among those."""
    order = list(shown or range(len(run.classes)))
    if len(order) <= FEW_CLASSES:
        return Window(order, 0, 0, len(order))
    partition = run.views.partition(key)
    rank_of = {community.id: rank for rank, community in enumerate(partition.communities)}
    ranks = [rank_of.get(id_, len(rank_of)) for id_ in partition.community.tolist()]
    order.sort(key=lambda index: (ranks[index], index))
    if zoom is None or zoom.true not in order or zoom.predicted not in order:
        return Window(order, 0, 0, len(order))
    size = min(max(zoom.size, MOST_NAMED), len(order))

    def start(middle: int) -> int:
        return int(np.clip(order.index(middle) - size // 2, 0, len(order) - size))

    return Window(order, start(zoom.true), start(zoom.predicted), size)


def matrix(
    run: ViewedRun, key: FrameKey, window: Window | None = None, marked: Sequence[int] = (), theme: str = "light"
) -> Figure:
    """The error rates in the window, by default of all classes. ``marked`` is a row and a column to point out.

    The layout's ``meta`` tells assets/shell/matrix.mjs what lies under a click, and how far a click zooms in.
    """
    window = window or window_of(run, key)
    if len(window.order) <= FEW_CLASSES:
        return _printed(run, key, window.order, marked, theme)
    adjacency = run.confusions(key).adjacency
    rates = adjacency[window.rows][:, window.columns].tocoo()
    row_names = _axis_names(run, key, window.rows)
    column_names = _axis_names(run, key, window.columns)
    longest = max(map(len, [*row_names.values(), *column_names.values()]), default=0)
    name_pixels = LETTER_PIXELS * min(longest, LONGEST_NAME)
    slanted_pixels = 0.72 * name_pixels
    three_tiles = max(3 * window.cells_per_tile, MOST_NAMED)
    return styled(
        [_tiles(run, window, rates)],
        theme,
        shapes=_outlines(run, key, window, theme) + _bands(window, marked),
        coloraxis=_colour_scale(adjacency[window.order][:, window.order].data, theme),
        # Plotly draws everything again for each margin that it works out itself.
        margin={"l": name_pixels + 34, "r": 128, "t": 6, "b": slanted_pixels + 40, "autoexpand": False},
        xaxis={
            **_axis(column_names),
            "title": {"text": "taken for", "standoff": slanted_pixels},
            "range": [-0.5, window.size - 0.5],
            "tickangle": -50,
        },
        yaxis={
            **_axis(row_names),
            "title": {"text": "true class", "standoff": name_pixels},
            "range": [window.size - 0.5, -0.5],
        },
        hovermode="closest",
        dragmode=False,
        meta={
            "rows": window.rows,
            "columns": window.columns,
            "opens": window.cells_per_tile == 1,
            "zoom": three_tiles if window.size > MOST_NAMED else None,
        },
    )


def _tiles(run: ViewedRun, window: Window, rates: sparse.coo_matrix) -> dict[str, Any]:
    """A heat map in which each tile shows the largest of its cells. Its axes count classes."""
    step = window.cells_per_tile
    side = math.ceil(window.size / step)
    cells = zip(rates.data.tolist(), rates.row.tolist(), rates.col.tolist(), strict=True)
    largest = {(row // step, column // step): (rate, row, column) for rate, row, column in sorted(cells)}
    row_labels = [text(run.labels[index]) for index in window.rows]
    column_labels = [text(run.labels[index]) for index in window.columns]
    lead = "Largest here: " if step > 1 else ""
    shade = np.full((side, side), None)
    tips = np.full((side, side), None)
    for tile, (rate, row, column) in largest.items():
        shade[tile] = rate
        tips[tile] = f"{lead}{row_labels[row]} → {column_labels[column]}: {rate:.1%}"
    first_middle = (step - 1) / 2
    return {
        "type": "heatmap",
        "z": shade.tolist(),
        "text": tips.tolist(),
        "x0": first_middle,
        "y0": first_middle,
        "dx": step,
        "dy": step,
        "coloraxis": "coloraxis",
        "hoverinfo": "text",
        "hoverongaps": False,
    }


def _colour_scale(rates: np.ndarray, theme: str) -> dict[str, Any]:
    """A few large errors would leave all others pale, so the scale ends below them, and says so."""
    top = float(np.quantile(rates, 0.98, method="higher")) if len(rates) else 1.0
    ticks = np.linspace(0, top, 5).tolist()
    labels = [f"{tick:.1%}" if top < 0.2 else f"{tick:.0%}" for tick in ticks]
    if rates.max(initial=0) > top:
        labels[-1] += " or more"
    title = {"text": "share of the true class", "side": "right"}
    bar = {"thickness": 10, "outlinewidth": 0, "tickvals": ticks, "ticktext": labels, "title": title}
    return {"colorscale": shades(theme), "cmin": 0, "cmax": top, "colorbar": bar}


def _spans(run: ViewedRun, key: FrameKey, classes: list[int]) -> dict[int, tuple[int, int]]:
    """By its id, where each community starts and ends along an axis that has those classes."""
    spans: dict[int, tuple[int, int]] = {}
    for position, id_ in enumerate(run.views.partition(key).community[classes].tolist()):
        start = spans[id_][0] if id_ in spans else position
        spans[id_] = start, position + 1
    return spans


def _axis_names(run: ViewedRun, key: FrameKey, classes: list[int]) -> dict[float, str]:
    """By their place on the axis: the classes' names where all fit, or else those of the larger communities."""
    if len(classes) <= MOST_NAMED:
        return {position: run.labels[index] for position, index in enumerate(classes)}
    spans = _spans(run, key, classes)
    names = {}
    for community in run.views.partition(key).communities:
        start, end = spans.get(community.id, (0, 0))
        if end - start >= len(classes) / MOST_NAMED:
            names[(start + end - 1) / 2] = run.community_name(community)
    return names


def _axis(names: dict[float, str]) -> dict[str, Any]:
    labels = [clipped(name, LONGEST_NAME) for name in names.values()]
    return {"tickvals": list(names), "ticktext": labels, "showgrid": False, "automargin": False}


def _outlines(run: ViewedRun, key: FrameKey, window: Window, theme: str) -> list[dict[str, Any]]:
    """A box around the errors within each community."""
    colours = colours_of(run.views.partition(key), theme)
    across = _spans(run, key, window.columns)
    rows = window.rows
    boxes = [
        _box(across[id_], down, line={"color": colours[rows[down[0]]], "width": 1.5})
        for id_, down in _spans(run, key, rows).items()
        if id_ in across
    ]
    return boxes[:MOST_OUTLINED]


def _bands(window: Window, marked: Sequence[int]) -> list[dict[str, Any]]:
    """The marked row and column, as far as they lie in the window."""
    if not marked:
        return []
    true, predicted = marked
    look = {"fillcolor": translucent(HIGHLIGHT, 0.2), "line": {"width": 0}}
    whole = (0, window.size)
    bands = []
    if true in window.rows:
        bands.append(_box(whole, _span_of(true, window.rows), **look))
    if predicted in window.columns:
        bands.append(_box(_span_of(predicted, window.columns), whole, **look))
    return bands


def _printed(run: ViewedRun, key: FrameKey, order: list[int], marked: Sequence[int], theme: str) -> Figure:
    """Few classes, with every count written out. A cell is shaded by its share of the true class."""
    cells = run.confusions(key)
    size = len(order)
    all_counts = sparse.csr_matrix((cells.count, (cells.true, cells.predicted)), (cells.classes, cells.classes))
    counts = all_counts[order][:, order].toarray()
    rates = counts / np.maximum(cells.support[order], 1e-9)[:, None]
    diagonal = np.eye(size, dtype=bool)
    top = max(rates[~diagonal].max(initial=0), 0.2)  # so that a rare error is never drawn in the darkest shade
    numbers = []
    for row, column in np.ndindex(size, size):
        count = f"<b>{counts[row, column]:,}</b><br>" if cells.counted else ""
        share = f"{rates[row, column]:.1%}" if cells.support[order[row]] else ""
        is_dark = row != column and rates[row, column] > 0.55 * top
        font = {"size": 12 if size > 4 else 15, "color": PAPER[theme] if is_dark else INK[theme]}
        numbers.append({"x": column, "y": row, "text": count + share, "showarrow": False, "font": font})

    look = {
        "type": "heatmap",
        "customdata": [[_opening(true, predicted) for predicted in order] for true in order],
        "hoverinfo": "none",
        "hoverongaps": False,
        "showscale": False,
        "xgap": 2,
        "ygap": 2,
        "zmin": 0,
    }
    greens = [[0, translucent(RIGHT, 0.04)], [1, translucent(RIGHT, 0.45)]]
    errors = {**look, "z": np.ma.masked_array(rates, diagonal).tolist(), "zmax": top, "colorscale": shades(theme)}
    correct = {**look, "z": np.ma.masked_array(rates, ~diagonal).tolist(), "zmax": 1, "colorscale": greens}
    shapes = []
    if marked and set(marked) <= set(order):
        true, predicted = marked
        shapes.append(_box(_span_of(predicted, order), _span_of(true, order), line={"color": HIGHLIGHT, "width": 3}))
    axis = {
        "tickvals": list(range(size)),
        "ticktext": [clipped(run.labels[index], LONGEST_NAME) for index in order],
        "tickfont": {"size": 12},
        "showgrid": False,
        "constrain": "domain",
    }
    return styled(
        [errors, correct],
        theme,
        annotations=numbers,
        shapes=shapes,
        xaxis={"title": {"text": "taken for"}, "range": [-0.5, size - 0.5], **axis},
        yaxis={
            "title": {"text": "true class"},
            "range": [size - 0.5, -0.5],
            "scaleanchor": "x",
            "scaleratio": 0.7,
            **axis,
        },
    )


def _opening(true: int, predicted: int) -> str:
    return go_to(node=true) if true == predicted else go_to(edge=(true, predicted))


def _span_of(index: int, classes: list[int]) -> tuple[int, int]:
    position = classes.index(index)
    return position, position + 1


def _box(across: tuple[int, int], down: tuple[int, int], **look: Any) -> dict[str, Any]:
    """A rectangle around those spans of cells. A cell reaches half a unit to each side of its position."""
    edges = {"x0": across[0], "x1": across[1], "y0": down[0], "y1": down[1]}
    return {"type": "rect", **{name: edge - 0.5 for name, edge in edges.items()}, **look}
