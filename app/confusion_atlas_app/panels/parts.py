"""Components that panels share. assets/inputs.mjs acts on their data- attributes."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from dash import dcc, html

from confusion_atlas.figures.style import Figure

_PLOT = {"displayModeBar": False, "showSendToCloud": False, "showTips": False}


def link(children: Any, change: Mapping[str, Any] | str, **props: Any) -> html.Button:
    """A button that changes the view."""
    return html.Button(children, **{"data-go": change if isinstance(change, str) else json.dumps(change)}, **props)


def command(children: Any, name: str, given: Mapping[str, Any] | None = None, **props: Any) -> html.Button:
    """A button that runs one of the scripts' commands."""
    return html.Button(children, **{"data-do": name, "data-with": json.dumps(given or {})}, **props)


def choice(
    options: Mapping[Any, str] | Iterable[Any], chosen: Any, field: str | None = None, **props: Any
) -> html.Select:
    """With ``field`` it sets that field of the view; with a ``name`` it is read by a command in its form."""
    labels = options if isinstance(options, Mapping) else {option: str(option) for option in options}
    picked = chosen if isinstance(chosen, list) else [chosen]
    items = [
        html.Option(label, value="" if value is None else str(value), selected=value in picked)
        for value, label in labels.items()
    ]
    marks = {
        "aria-label": (field or props["name"]).replace("vs_", "other "),
        **({"data-field": field} if field else {}),
    }
    return html.Select(items, key=json.dumps([field, picked]), **marks, **props)


def plot(figure: Figure, height: str = "100%") -> dcc.Graph:
    return dcc.Graph(figure=figure, config=_PLOT, responsive=True, style={"height": height})


def plots(*figures: Figure, height: int = 300) -> html.Div:
    """Side by side, filling the room that is left."""
    return html.Div([plot(figure, "auto") for figure in figures], className="plots", style={"--height": f"{height}px"})


def bar(*children: Any) -> html.Div:
    return html.Div(list(children), className="bar")


def remark(*children: Any) -> html.P:
    return html.P(list(children), className="muted")


def grid(head: Sequence[str], rows: Iterable[Sequence[Any]]) -> html.Table:
    body = [html.Tr([html.Td(cell) for cell in row]) for row in rows]
    return html.Table([html.Thead(html.Tr([html.Th(title) for title in head])), html.Tbody(body)])


def heading(title: str) -> html.Div:
    close = link("×", {"node": None, "edge": None}, className="quiet", title="Back to the findings (Escape)")
    return html.Div([html.H3(title), close], className="heading")
