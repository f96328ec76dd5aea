"""The sidebar's choice of a slice."""

from typing import Any

from dash import html

from confusion_atlas.findings.ranking import findings
from confusion_atlas.views.columns import slices_of
from confusion_atlas.views.viewed_run import Slice
from confusion_atlas_app.components import select, setting
from confusion_atlas_app.panel import Context, Panel


def _render(context: Context) -> list[Any]:
    run, chosen = context.plain_run, context.state.slice
    measured = "search" not in findings(run, computing=[]).pending  # the worker has measured the images
    columns = slices_of(run, context.state.split or run.find().split, measured).columns
    names = [str(Slice(each.column, value)) for each in columns for value in each.values]
    if chosen:
        names.append(chosen)
    if not names:
        return []
    look: dict[str, Any] = {
        "id": setting("slice", "sidebar-slices"),
        "w": "100%",
        "limit": 300,
        "comboboxProps": {"width": 280, "position": "bottom-start"},
    }
    widget = select({None: "All", **{name: str(name) for name in names}}, chosen, "Slice", **look)
    return [html.Div([html.Label("Samples"), widget], className="control", **{"data-choice": "slice"})]


PANEL = Panel(inputs=("run", "split", "slice"), news=("revision", "findings"), render=_render)
