"""The sidebar's controls as Mantine components. assets/shell/controls.mjs keeps their values in step."""

import json
from typing import Any

import dash_mantine_components as dmc
from dash import html

from confusion_atlas_app.components import as_text, select, setting, term
from confusion_atlas_app.controls import Control, controls_of
from confusion_atlas_app.panel import Context, Panel

LONGEST_SWITCH = 22
"""Options of so many letters in all fit side by side."""
_SLIDER_NAMES = {
    "top": "Edges of each class",
    "share": "Share of edges to hide",
    "weight": "Least rate of an edge",
    "resolution": "Resolution",
}


def _widget(control: Control) -> Any:
    id_ = setting(control.field, "sidebar")
    if control.span:
        least, most, step = control.span
        look = {"size": "sm", "label": None, "thumbLabel": _SLIDER_NAMES[control.field], "updatemode": "drag"}
        return dmc.Slider(id=id_, min=least, max=most, step=step, value=least, **look)
    if sum(map(len, control.options.values())) <= LONGEST_SWITCH and control.field != "colour":
        data = [{"value": as_text(value), "label": text} for value, text in control.options.items()]
        return dmc.SegmentedControl(
            id=id_, data=data, size="xs", fullWidth=True, transitionDuration=0, **{"aria-label": control.label}
        )
    return select(control.options, None, control.label, control.disabled, id=id_, w="100%", comboboxProps={})


def _label(control: Control) -> html.Div:
    """The scripts write its text, which may hold the control's value."""
    text = html.Span(className="control-label")
    return html.Div(text if control.term is None else term(text, control.term))


def _render(context: Context) -> list[Any]:
    return [
        html.Div(
            [_label(control), _widget(control)],
            className="control",
            **{"data-choice": control.field, "data-when": json.dumps(control.when), "data-label": control.label},
        )
        for control in controls_of(context.plain_run)
    ]


PANEL = Panel(inputs=("run",), news=("options",), render=_render)
