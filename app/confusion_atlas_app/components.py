"""Components that panels share. assets/shell/inputs.mjs acts on their data- attributes."""

import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import dash_mantine_components as dmc
from dash import dcc, html

from confusion_atlas.figures.style import Figure
from confusion_atlas.values.digests import digest
from confusion_atlas_app.terms import EXPLANATIONS

SEARCHABLE_ABOVE = 12
_DROPDOWN = {"withinPortal": False, "width": "max-content", "position": "bottom-start"}
_PLOT = {"displayModeBar": False, "showSendToCloud": False, "showTips": False}

Options = Mapping[Any, str] | Iterable[Any]


def link(children: Any, change: Mapping[str, Any] | str, **props: Any) -> html.Button:
    """A button that changes the view."""
    return html.Button(children, **{"data-go": change if isinstance(change, str) else json.dumps(change)}, **props)


def command(children: Any, name: str, given: Mapping[str, Any] | None = None, **props: Any) -> html.Button:
    """A button that runs one of the scripts' commands."""
    return html.Button(children, **{"data-do": name, "data-with": json.dumps(given or {})}, **props)


def term(children: Any, name: str, **props: Any) -> dmc.Tooltip:
    """A technical term, which shows its explanation on hover and on focus."""
    return dmc.Tooltip(
        html.Span(children, className="term", tabIndex=0, **props),
        label=EXPLANATIONS[name],
        events={"hover": True, "focus": True, "touch": True},
        multiline=True,
        w=300,
        position="bottom-start",
        withArrow=True,
        boxWrapperProps={"component": "span"},
        classNames={"tooltip": "explanation"},
    )


def sign(text: str, meaning: str) -> dict[str, Any]:
    """The properties of a button that shows only a sign."""
    return {"children": text, "title": meaning, "aria-label": meaning}


def as_text(value: Any) -> str:
    """A value as the scripts write it in a URL or a control."""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "" if value is None else json.dumps(value) if isinstance(value, bool) else str(value)


def setting(field: str, place: str) -> dict[str, str]:
    """The id of a component whose value sets that field of the view."""
    return {"field": field, "place": place}


def select(options: Options, chosen: Any, label: str, disabled_options: Collection[Any] = (), **props: Any) -> Any:
    """A list for ``chosen`` allows several."""
    labels = options if isinstance(options, Mapping) else {option: str(option) for option in options}
    data = [{"value": as_text(key), "label": text, "disabled": key in disabled_options} for key, text in labels.items()]
    shared = {
        "data": data,
        "size": "xs",
        "searchable": len(data) > SEARCHABLE_ABOVE,
        "aria-label": label,
    }
    # Options are built only when the list opens: a thousand of them would hold up each panel.
    props["comboboxProps"] = {"keepMounted": False, **props.get("comboboxProps", _DROPDOWN)}
    if isinstance(chosen, list):
        return dmc.MultiSelect(value=list(map(as_text, chosen)), **shared | props)
    longest = min(max(map(len, labels.values()), default=0), 30)
    return dmc.Select(value=as_text(chosen), allowDeselect=False, **{"w": 46 + 7 * longest, **shared, **props})


def choice(options: Options, chosen: Any, field: str, label: str, **props: Any) -> html.Div:
    """A select in a panel that sets a field of the view."""
    return html.Div(select(options, chosen, label, id=setting(field, "panel"), **props), **{"data-choice": field})


def form_choice(options: Options, chosen: Any, name: str, **props: Any) -> html.Div:
    """A select that the commands in its ``form`` read."""
    return html.Div(select(options, chosen, name, name=name, **props), **{"data-choice": f"form-{name}"})


def form(*children: Any) -> html.Div:
    return html.Div(list(children), className="form")


def plot(figure: Figure, height: str = "100%") -> dcc.Graph:
    return dcc.Graph(figure=figure, config=_PLOT, responsive=True, style={"height": height})


def plots(*figures: Figure, height: int = 260) -> html.Div:
    """Side by side where they fit, filling the room that is left."""
    # Plotly fails at turning one kind of figure into another, so React is told when the kind changes.
    kinds = digest([[sorted(figure["layout"]), *map(sorted, figure["data"][:1])] for figure in figures])
    look = {"className": "plots", "style": {"--height": f"{height}px"}}
    return html.Div([plot(figure, "auto") for figure in figures], key=kinds, **look)


def bar(*children: Any) -> html.Div:
    return html.Div(list(children), className="bar")


def remark(*children: Any) -> html.P:
    return html.P(list(children), className="muted")


def warning(text: str) -> html.P:
    return html.P(text, className="warning")


def grid(head: Sequence[Any], rows: Iterable[Sequence[Any]]) -> html.Table:
    """A few rows that need no sorting."""
    body = [html.Tr([html.Td(cell) for cell in row]) for row in rows]
    return html.Table(
        [html.Thead(html.Tr([html.Td() if title == "" else html.Th(title) for title in head])), html.Tbody(body)]
    )


def heading(title: str, where: str, back: Mapping[str, Any] | None = None) -> html.Div:
    """Of the side panel: what is selected, and in which frame."""
    close = link(change=back or {"node": None, "edge": None}, className="quiet", **sign("×", "Back (Escape)"))
    return html.Div([html.Div([html.H3(title), html.Small(where, className="frame")]), close], className="heading")
