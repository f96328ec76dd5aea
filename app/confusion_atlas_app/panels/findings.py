"""The ranked findings. Each opens the view that supports it."""

from typing import Any

from dash import html

from confusion_atlas.figures.style import go_to
from confusion_atlas.graphs.findings import Finding
from confusion_atlas.results.findings import findings, title_of
from confusion_atlas_app.components import link, remark, warning
from confusion_atlas_app.panel import Context, Panel

PENDING = {
    "search": "Searching for slices that do worse…",
    "resampling": "Testing the communities against chance… This gives way to other work on the machine.",
}


def view_of(finding: Finding) -> str:
    """The change of view that shows a finding. Findings speak of the default communities."""
    classes = [index for index in (finding.true, finding.predicted) if index is not None]
    selection = {"edge": classes if len(classes) == 2 else None, "node": classes[0] if len(classes) == 1 else None}
    return go_to(finding.key, **selection, community=None, only=[], method="louvain", resolution=1)


def _render(context: Context) -> list[Any]:
    run = context.plain_run
    listed = findings(run, computing=["quick"])
    items = [link([html.Small(title_of(each)), each.text], view_of(each), className="finding") for each in listed.found]
    if listed.obstacle:
        items = [warning(listed.obstacle)]
    elif not items and not listed.pending:
        items = [remark("Nothing stands out from chance in this run.")]
    return [
        *map(warning, run.problems),
        html.H2("Findings"),
        remark(
            "Of the model's last output, unless they say otherwise. Click one, or any class or arrow, for its evidence."
        ),
        *items,
        *(html.P(PENDING[cost], className="muted pending") for cost in listed.pending),
        *map(remark, run.manifest.notes),
    ]


PANEL = Panel(inputs=("run",), news=("revision", "findings"), render=_render)
