"""The frame as a matrix, which zooms from its communities down to named rows."""

from typing import Any

import pandas as pd
from dash import html

from confusion_atlas.exporters.tables import edges
from confusion_atlas.figures.matrix import MOST_NAMED, Window, Zoom, matrix, window_of
from confusion_atlas.figures.style import Figure
from confusion_atlas.views.viewed_run import FEW_CLASSES
from confusion_atlas_app.components import bar, command, link, plots, remark, sign
from confusion_atlas_app.panel import Context, Tab, caption_with_classes
from confusion_atlas_app.state import CLASSES_IN_VIEW, DETECTION, FRAME, SELECTION

ZOOM_STEP = 3
"""Three steps then lead from a thousand classes to named rows."""


def _window(context: Context) -> Window:
    zoom = context.state.matrix_zoom
    return window_of(context.run, context.key, context.in_view.classes, None if zoom is None else Zoom(*zoom))


def _figures(context: Context) -> list[Figure]:
    selection = context.selection
    row_and_column = [selection[0], selection[-1]] if selection else []
    return [matrix(context.run, context.key, _window(context), row_and_column, context.theme)]


def _table(context: Context) -> pd.DataFrame:
    """The errors in the window."""
    run = context.run
    window = _window(context)
    table = edges(run, [context.key])
    in_rows = table["true"].isin([run.classes[index] for index in window.rows])
    in_columns = table["predicted"].isin([run.classes[index] for index in window.columns])
    return table[in_rows & in_columns]


def _extent(window: Window) -> str:
    rows = f"{window.top + 1:,} to {window.top + window.size:,}"
    columns = f"{window.left + 1:,} to {window.left + window.size:,}"
    return f"rows {rows}, columns {columns} of {len(window.order):,}"


def _caption(context: Context) -> str:
    window = _window(context)
    return caption_with_classes(context) + ("" if window.is_whole else f" · {_extent(window)}")


def _navigation(window: Window) -> list[html.Button]:
    size = window.size
    stride = size // 2
    last_start = len(window.order) - size
    moves = [
        ("left", "←", "Move left", window.zoom(size, across=-stride), window.left > 0),
        ("up", "↑", "Move up", window.zoom(size, down=-stride), window.top > 0),
        ("down", "↓", "Move down", window.zoom(size, down=stride), window.top < last_start),
        ("right", "→", "Move right", window.zoom(size, across=stride), window.left < last_start),
        ("out", "−", "Zoom out", window.zoom(size * ZOOM_STEP), not window.is_whole),
        ("in", "+", "Zoom in", window.zoom(max(size // ZOOM_STEP, MOST_NAMED)), size > MOST_NAMED),
        ("all", "All", "Show all rows and columns", None, not window.is_whole),
    ]
    return [
        link(change={"matrix_zoom": zoom}, id=f"matrix-{name}", disabled=not possible, **sign(text, meaning))
        for name, text, meaning, zoom, possible in moves
    ]


def _render(context: Context) -> list[Any]:
    window = _window(context)
    which = context.in_view.words or "All classes"
    if not window.is_whole:
        which += f", {_extent(window)}"
    advice = "Click a cell for its samples." if window.size <= MOST_NAMED else "Click to zoom in to the names."
    words = remark(f"{which}. {advice}")
    if len(window.order) <= FEW_CLASSES:
        return [words, plots(*_figures(context))]
    if len(window.order) > MOST_NAMED:
        search = command("Find a class", "search", id="matrix-search")
        words = bar(words, html.Span(className="spacer"), html.Div([search, *_navigation(window)], className="steps"))
    return [words, html.Div(plots(*_figures(context), height=480), id="matrix")]


TAB = Tab(
    name="matrix",
    title="Matrix",
    inputs=(*FRAME, *DETECTION, *CLASSES_IN_VIEW, *SELECTION, "matrix_zoom", "theme"),
    render=_render,
    figures=_figures,
    table=_table,
    caption=_caption,
)
