"""Figures with a mark for each class."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from confusion_atlas.figures.palette import COMMUNITIES, colours_of
from confusion_atlas.figures.style import (
    INK,
    Figure,
    clipped,
    go_to,
    shades,
    styled,
    text,
    translucent,
)
from confusion_atlas.graphs.metrics import degrees
from confusion_atlas.graphs.pruning import strongest_per_class
from confusion_atlas.graphs.views import View
from confusion_atlas.results.viewed_run import ViewedRun
from confusion_atlas.values.frames import Confusions, FrameKey

MOST_MATRIX_CLASSES = 200
MOST_LABELS = 110
EXTREMES = 5


def matrix(
    run: ViewedRun,
    key: FrameKey,
    view: View,
    shown: Sequence[int] = (),
    marked: Sequence[int] = (),
    theme: str = "light",
) -> Figure:
    """Errors by community, of all classes or of ``shown``. Many classes are drawn as points, not as a grid."""
    cells, colours = run.confusions(key), colours_of(view, theme)
    order = np.array(
        sorted(shown or range(cells.classes), key=lambda at: (view.community[at] < 0, view.community[at], at))
    )
    part, size = cells.adjacency[order][:, order].tocoo(), len(order)
    look = {
        "colorscale": shades(theme),
        "colorbar": {"thickness": 10, "outlinewidth": 0, "tickformat": ".0%"},
    }
    most = float(np.quantile(part.data, 0.98)) if part.nnz else 1
    links = [
        go_to(edge=[int(order[row]), int(order[column])], node=None)
        for row, column in zip(part.row, part.col, strict=True)
    ]
    tips = [
        f"{text(run.labels[order[row]])} → {text(run.labels[order[column]])}: {rate:.1%}"
        for row, column, rate in zip(part.row, part.col, part.data, strict=True)
    ]
    trace: dict[str, Any] = {
        "x": part.col.tolist(),
        "y": part.row.tolist(),
        "text": tips,
        "customdata": links,
        "hoverinfo": "text",
    }
    if size <= MOST_MATRIX_CLASSES:
        grids = {name: np.full((size, size), None) for name in ("z", "text", "customdata")}
        for grid, values in zip(grids.values(), (part.data.tolist(), tips, links), strict=True):
            grid[part.row, part.col] = values
        trace = {
            "type": "heatmap",
            "hoverinfo": "text",
            "hoverongaps": False,
            "zmin": 0,
            "zmax": most,
            **look,
            **{name: grid.tolist() for name, grid in grids.items()},
        }
    else:
        trace |= {
            "mode": "markers",
            "marker": {
                "symbol": "square",
                "size": 3,
                "color": part.data.tolist(),
                "cmin": -most / 2,
                "cmax": most,
                **look,
            },
        }
    starts = np.flatnonzero(np.diff(view.community[order], prepend=-2))
    blocks = [
        {
            "type": "rect",
            "x0": a - 0.5,
            "y0": a - 0.5,
            "x1": b - 0.5,
            "y1": b - 0.5,
            "line": {"color": colours[order[a]], "width": 1.5},
        }
        for a, b in list(zip(starts.tolist(), [*starts[1:].tolist(), size], strict=True))[:100]
    ]
    for axis, other, at in zip("yx", "xy", marked, strict=False):
        for place in np.flatnonzero(order == at).tolist():
            band = {
                f"{axis}0": place - 0.5,
                f"{axis}1": place + 0.5,
                f"{other}0": -0.5,
                f"{other}1": size - 0.5,
            }
            blocks.append({"type": "rect", "fillcolor": translucent("#e69f00", 0.2), "line": {"width": 0}, **band})
    if size <= 45:
        ticks = {"tickvals": list(range(size)), "ticktext": [clipped(run.labels[at]) for at in order]}
    else:
        names = {found.id: clipped(run.community_name(found)) for found in view.communities}
        wide = [(a, b) for a, b in zip(starts, [*starts[1:], size], strict=True) if b - a >= size / 45]
        ticks = {
            "tickvals": [float(a + b - 1) / 2 for a, b in wide],
            "ticktext": [names.get(view.community[order[a]], "") for a, _ in wide],
        }
    x_axis = {"title": {"text": "taken for"}, "range": [-0.5, size - 0.5], "showgrid": False, **ticks}
    y_axis = {"title": {"text": "true class"}, "range": [size - 0.5, -0.5], "showgrid": False, **ticks}
    return styled([trace], theme, shapes=blocks, xaxis=x_axis, yaxis=y_axis, hovermode="closest")


def difficulty(
    run: ViewedRun,
    key: FrameKey,
    shown: Sequence[int] = (),
    selected: int | None = None,
    theme: str = "light",
) -> Figure:
    """The frame's hardest and easiest classes, followed through the epochs if there are several."""
    keys = run.keys_of(key.series)
    rates = np.stack([np.where((cells := run.confusions(own)).support > 0, degrees(cells)[1], np.nan) for own in keys])
    now = rates[keys.index(key)]
    ranked = sorted((at for at in shown or range(len(now)) if not np.isnan(now[at])), key=lambda at: -now[at])
    chosen = dict.fromkeys(ranked[:EXTREMES] + [selected] * (selected in ranked) + ranked[-EXTREMES:])
    if len(keys) == 1:
        return _error_bars(run, {at: now[at] for at in chosen if at is not None}, selected, theme)
    traces = [
        {
            "x": [own.epoch for own in keys],
            "y": rates[:, at].tolist(),
            "name": f"{clipped(run.labels[at])} {now[at]:.0%}",
            "mode": "lines+markers",
            "marker": {"size": 4},
            "line": {
                "color": INK[theme] if at == selected else COMMUNITIES[theme][rank],
                "dash": "solid" if at in ranked[:EXTREMES] else "dot",
            },
            "customdata": [go_to(epoch=own.epoch, node=at, edge=None) for own in keys],
        }
        for rank, at in enumerate(chosen)
        if at is not None
    ]
    axes = {
        "xaxis": {"title": {"text": "epoch"}},
        "yaxis": {"title": {"text": "error rate"}, "tickformat": ".0%", "range": [-0.02, 1.02]},
    }
    return styled(traces, theme, f"The hardest (solid) and easiest (dotted) classes of epoch {key.epoch}", **axes)


def _error_bars(run: ViewedRun, rates: Mapping[int, float], selected: int | None, theme: str) -> Figure:
    rows = list(range(len(rates)))
    bars = {
        "type": "bar",
        "orientation": "h",
        "x": list(map(float, rates.values())),
        "y": rows,
        "texttemplate": "%{x:.1%}",
        "hoverinfo": "none",
        "marker": {"color": [INK[theme] if at == selected else COMMUNITIES[theme][0] for at in rates]},
        "customdata": [go_to(node=at, edge=None) for at in rates],
    }
    names = {"tickvals": rows, "ticktext": [clipped(run.labels[at]) for at in rates], "showgrid": False}
    x_axis = {"title": {"text": "error rate"}, "tickformat": ".0%"}
    title = "The hardest and easiest classes"
    return styled([bars], theme, title, xaxis=x_axis, yaxis={**names, "autorange": "reversed"})


def network(
    position: np.ndarray,
    labels: Sequence[str],
    colours: Sequence[str],
    sizes: np.ndarray,
    edges: Sequence[tuple[int, int, float, str]],
    theme: str,
    title: str,
    labelled: int = MOST_LABELS,
) -> Figure:
    """``edges`` are (from, to, rate, colour). The ``labelled`` largest classes show their names."""
    (x, y), small = position.T.astype(float).tolist(), labelled < MOST_LABELS
    strokes: dict[tuple[str, float], tuple[list[float | None], list[float | None]]] = {}
    for true, predicted, rate, colour in edges:
        xs, ys = strokes.setdefault((colour, round(1 + 12 * min(rate, 0.4))), ([], []))
        xs += [x[true], x[predicted], None]
        ys += [y[true], y[predicted], None]
    traces: list[dict[str, Any]] = [
        {
            "x": xs,
            "y": ys,
            "mode": "lines+markers",
            "hoverinfo": "skip",
            "opacity": 0.6,
            "line": {"color": colour, "width": width * 0.7},
            "marker": {
                "symbol": "arrow-wide",
                "angleref": "previous",
                "standoff": 4 if small else 7,
                "line": {"width": 0},
                "size": [0, (3 if small else 5) + width, 0] * (len(xs) // 3),
            },
        }
        for (colour, width), (xs, ys) in strokes.items()
    ]
    named = _spread_out(position, sizes, labelled)
    traces.append(
        {
            "x": x,
            "y": y,
            "mode": "markers+text",
            "text": [clipped(label) if at in named else "" for at, label in enumerate(labels)],
            "hovertext": [text(label) for label in labels],
            "hoverinfo": "text",
            "textposition": "bottom center",
            "textfont": {"size": 9, "color": INK[theme], "shadow": "auto"},
            "marker": {
                "color": list(colours),
                "opacity": 1,
                "size": ((5 + 9 * np.sqrt(sizes / max(sizes.max(), 1e-9))) * (0.6 if small else 1)).tolist(),
            },
        }
    )
    margin = {"l": 4, "r": 4, "t": 46, "b": 4}
    return styled(
        traces,
        theme,
        title,
        showlegend=False,
        margin=margin,
        xaxis={"visible": False},
        yaxis={"visible": False, "autorange": "reversed"},
    )


def _spread_out(position: np.ndarray, sizes: np.ndarray, most: int) -> list[int]:
    """The largest classes whose labels leave each other room."""
    named: list[int] = []
    room = np.ptp(position, axis=0) * [0.65, 0.25] / np.sqrt(max(most, 1))
    for at in np.argsort(-sizes, kind="stable")[:most].tolist():
        if (abs(position[named] - position[at]) >= room).any(1).all():
            named.append(at)
    return named


def drawn_edges(cells: Confusions, colours: Sequence[str]) -> list[tuple[int, int, float, str]]:
    kept = strongest_per_class(cells)
    true, predicted = cells.true[kept].tolist(), cells.predicted[kept].tolist()
    return [
        (a, b, float(count / cells.support[a]), colours[a])
        for a, b, count in zip(true, predicted, cells.count[kept], strict=True)
    ]


def graph(run: ViewedRun, key: FrameKey, theme: str = "light") -> Figure:
    cells, view = run.confusions(key), run.views[key]
    colours = colours_of(view, theme)
    return network(
        view.position,
        run.labels,
        colours,
        degrees(cells)[0],
        drawn_edges(cells, colours),
        theme,
        text(str(key)),
    )
