"""The ranked findings. Each opens the view that supports it."""

from typing import Any

from dash import html

from confusion_atlas.figures.style import go_to
from confusion_atlas.findings.ranking import findings, title_of
from confusion_atlas.views.finder import Finding
from confusion_atlas_app.components import link, remark, warning
from confusion_atlas_app.panel import Context, Panel
from confusion_atlas_app.panels import causes

MOST_PROBLEMS = 3
PENDING = {
    "search": "Searching for slices that do worse…",
    "resampling": "Testing the communities against chance…",
}


def view_of(finding: Finding) -> str:
    """The change of view that shows a finding. Findings speak of the default communities."""
    classes = [index for index in (finding.true, finding.predicted) if index is not None]
    selection = {"edge": classes if len(classes) == 2 else None, "node": classes[0] if len(classes) == 1 else None}
    whole: dict[str, Any] = {
        "community": None,
        "only": [],
        "around": None,
        "matrix_zoom": None,
        "method": "louvain",
        "resolution": 1,
        "slice": None,
        "text": "",
        "subgroup": None,
    }
    return go_to(finding.key, **selection | whole | {"confidence": [0, 1], "fitting": False} | finding.view)


def _render(context: Context) -> list[Any]:
    run = context.plain_run
    listed = findings(run, computing=["quick"])
    items = [link([html.Small(title_of(each)), each.text], view_of(each), className="finding") for each in listed.found]
    more = run.problems[MOST_PROBLEMS:]
    summary = causes.summary(context)
    explains = causes.any_is_known(run)
    if listed.obstacle:
        items = [warning(listed.obstacle)]
    elif not items and not listed.pending:
        items = [remark("Nothing stands out from chance in this run.")]
    return [
        *map(warning, run.problems[:MOST_PROBLEMS]),
        *([html.Details([html.Summary(f"and {len(more)} more"), *map(warning, more)])] if more else []),
        *(summary if explains else []),
        html.H2("Findings"),
        remark("Of the model's last output on all samples, unless they say otherwise. Click one for its evidence."),
        html.Div(items, className="findings"),
        *(html.P(PENDING[cost], className="muted pending") for cost in listed.pending),
        *([] if explains else summary),
        *map(remark, [*listed.unable, *run.notes]),
    ]


PANEL = Panel(inputs=("run", "theme"), news=("revision", "finished", "findings", "audit", "review"), render=_render)
