"""A frame's errors as a matrix, ordered by community."""

import base64
import io
from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image, ImageColor
from scipy import sparse

from confusion_atlas.figures.marks import HIGHLIGHT, INK, PAPER, RIGHT, colours_of
from confusion_atlas.figures.style import Figure, clipped, go_to, shades, styled, text, translucent
from confusion_atlas.values.frames import FrameKey
from confusion_atlas.views.viewed_run import FEW_CLASSES, ViewedRun

MOST_IN_A_GRID = 120
MOST_NAMED = 40
MOST_BLOCKS = 40
PIXELS = 400
LETTER_PIXELS = 6
MOST_POINTED_AT = 300
BAR_TITLE = {"text": "share of the true class", "side": "right"}


def matrix(
    run: ViewedRun, key: FrameKey, shown: Sequence[int] = (), marked: Sequence[int] = (), theme: str = "light"
) -> Figure:
    """Of all classes or of ``shown``. ``marked`` is a row and a column to point out."""
    if len(shown or run.classes) <= FEW_CLASSES:
        return _printed(run, key, list(shown or range(len(run.classes))), marked, theme)
    cells, partition = run.confusions(key), run.views.partition(key)
    rank = {found.id: place for place, found in enumerate(partition.communities)}
    ranks = np.array([rank.get(id_, len(rank)) for id_ in partition.community.tolist()])
    order = np.array(sorted(shown or range(cells.classes), key=lambda at: (ranks[at], at)))
    part, size = cells.adjacency[order][:, order].tocoo(), len(order)
    # A few large errors would leave all others pale, so the scale ends below them, and says so.
    top = float(np.quantile(part.data, 0.98, method="higher")) if part.nnz else 1.0
    ticks = np.linspace(0, top, 5).tolist()
    words = [f"{tick:.{1 if top < 0.2 else 0}%}" for tick in ticks]
    words[-1] += " or more" * bool(part.data.max(initial=0) > top)
    bar = {"thickness": 10, "outlinewidth": 0, "tickvals": ticks, "ticktext": words, "title": BAR_TITLE}
    scale = {"colorscale": shades(theme), "cmin": 0, "cmax": top, "colorbar": bar}

    gridded = size <= MOST_IN_A_GRID
    kept = np.argsort(-part.data, kind="stable")[: None if gridded else MOST_POINTED_AT]
    rows, columns, rates = part.row[kept], part.col[kept], part.data[kept].tolist()
    pairs = list(zip(order[rows].tolist(), order[columns].tolist(), strict=True))
    marks = {
        "text": [
            f"{text(run.labels[a])} → {text(run.labels[b])}: {r:.1%}" for (a, b), r in zip(pairs, rates, strict=True)
        ],
        "customdata": [go_to(edge=pair) for pair in pairs],
    }
    if gridded:
        grids = {name: np.full((size, size), None) for name in ("z", *marks)}
        for grid, values in zip(grids.values(), (rates, *marks.values()), strict=True):
            grid[rows, columns] = values
        trace = {"type": "heatmap", "hoverongaps": False, "coloraxis": "coloraxis"}
        trace |= {name: grid.tolist() for name, grid in grids.items()}
    else:
        marker = {"symbol": "square", "size": 3, "color": rates, "coloraxis": "coloraxis"}
        trace = {"x": columns.tolist(), "y": rows.tolist(), "mode": "markers", "marker": marker, **marks}

    starts = np.flatnonzero(np.diff(ranks[order], prepend=-1)).tolist()
    blocks, colours = list(zip(starts, [*starts[1:], size], strict=True)), colours_of(partition, theme)
    shapes = [_box((a, b), (a, b), line={"color": colours[order[a]], "width": 1.5}) for a, b in blocks[:MOST_BLOCKS]]
    band = {"fillcolor": translucent(HIGHLIGHT, 0.2), "line": {"width": 0}}
    for is_row, at in zip((True, False), marked, strict=False):
        for place in np.flatnonzero(order == at).tolist():
            own, whole = (place, place + 1), (0, size)
            shapes.append(_box(whole, own, **band) if is_row else _box(own, whole, **band))
    if size <= MOST_NAMED:
        named = {float(place): run.labels[at] for place, at in enumerate(order)}
    else:
        names = [*map(run.community_name, partition.communities), ""]
        named = {(a + b - 1) / 2: names[ranks[order[a]]] for a, b in blocks if b - a >= size / MOST_NAMED}
    axis = {"tickvals": list(named), "ticktext": list(map(clipped, named.values())), "showgrid": False}
    # Plotly draws everything again for each margin that it works out itself.
    axis["automargin"], room = False, LETTER_PIXELS * min(max(map(len, named.values()), default=0), 22)
    return styled(
        [{**trace, "hoverinfo": "text"}],
        theme,
        shapes=shapes,
        images=[] if gridded else [_picture(part, top, theme)],
        coloraxis=scale,
        margin={"l": room + 34, "r": 130, "t": 12, "b": 0.7 * room + 40, "autoexpand": False},
        xaxis={
            "title": {"text": "taken for", "standoff": 0.7 * room},
            "range": [-0.5, size - 0.5],
            "tickangle": -40,
            **axis,
        },
        yaxis={"title": {"text": "true class", "standoff": room}, "range": [size - 0.5, -0.5], **axis},
        hovermode="closest",
    )


def _printed(run: ViewedRun, key: FrameKey, order: list[int], marked: Sequence[int], theme: str) -> Figure:
    """Few classes, with every count written out. A cell is shaded by its share of the true class."""
    cells, size = run.confusions(key), len(order)
    counts = sparse.csr_matrix((cells.count, (cells.true, cells.predicted)), (cells.classes,) * 2)[order][:, order]
    rates = counts.toarray() / np.maximum(cells.support[order], 1e-9)[:, None]
    diagonal, words = np.eye(size, dtype=bool), []
    top = max(rates[~diagonal].max(initial=0), 0.2)
    for row, column in np.ndindex(size, size):
        share = f"{rates[row, column]:.1%}" if cells.support[order[row]] else ""
        dark = row != column and rates[row, column] > 0.55 * top
        count = f"<b>{counts[row, column]:,}</b><br>" * cells.counted
        font = {"size": 12 if size > 4 else 15, "color": (PAPER if dark else INK)[theme]}
        words.append({"x": column, "y": row, "text": count + share, "showarrow": False, "font": font})
    clicks = [[go_to(node=a) if a == b else go_to(edge=(a, b)) for b in order] for a in order]
    look = {"type": "heatmap", "customdata": clicks, "hoverinfo": "none", "hoverongaps": False, "showscale": False}
    look |= {"xgap": 2, "ygap": 2, "zmin": 0}
    greens = [[0, translucent(RIGHT, 0.04)], [1, translucent(RIGHT, 0.45)]]
    traces = [
        {**look, "z": np.ma.masked_array(rates, diagonal).tolist(), "zmax": top, "colorscale": shades(theme)},
        {**look, "z": np.ma.masked_array(rates, ~diagonal).tolist(), "zmax": 1, "colorscale": greens},
    ]
    places = [(order.index(at), order.index(at) + 1) for at in marked[::-1] if at in order]
    axis = {"tickvals": list(range(size)), "ticktext": [clipped(run.labels[at]) for at in order], "showgrid": False}
    axis |= {"tickfont": {"size": 12}, "constrain": "domain"}
    return styled(
        traces,
        theme,
        annotations=words,
        shapes=[_box(*places, line={"color": HIGHLIGHT, "width": 3})] if len(places) == 2 else [],
        xaxis={"title": {"text": "taken for"}, "range": [-0.5, size - 0.5], **axis},
        yaxis={
            "title": {"text": "true class"},
            "range": [size - 0.5, -0.5],
            "scaleanchor": "x",
            "scaleratio": 0.7,
            **axis,
        },
    )


def _box(across: tuple[int, int], down: tuple[int, int], **look: Any) -> dict[str, Any]:
    edges = {"x0": across[0], "x1": across[1], "y0": down[0], "y1": down[1]}
    return {"type": "rect", **{name: edge - 0.5 for name, edge in edges.items()}, **look}


def _picture(part: sparse.coo_matrix, top: float, theme: str) -> dict[str, Any]:
    """Every cell, each pixel showing its largest. Thousands of separate marks would block the page."""
    size = part.shape[0]
    side = min(size, PIXELS)
    shares = np.zeros((side, side))
    np.maximum.at(shares, (part.row * side // size, part.col * side // size), part.data / top)
    stops, colours = zip(*shades(theme), strict=True)
    channels = [np.interp(shares, stops, channel) for channel in zip(*map(ImageColor.getrgb, colours), strict=True)]
    file = io.BytesIO()
    Image.fromarray(np.dstack([*channels, 255 * (shares > 0)]).astype(np.uint8)).save(file, "PNG")
    place = {"xref": "x", "yref": "y", "x": -0.5, "y": -0.5, "sizex": size, "sizey": size, "sizing": "stretch"}
    return {"source": f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}", "layer": "below", **place}
