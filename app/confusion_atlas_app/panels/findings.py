"""The plan, the causes and the ranked findings. Each opens the view that supports it."""

from typing import Any

from dash import html

from confusion_atlas.findings.ranking import findings, title_of
from confusion_atlas.plan.results import points
from confusion_atlas.views.finder import Finding
from confusion_atlas_app.components import link, remark, warning
from confusion_atlas_app.links import view_of
from confusion_atlas_app.panel import Context, Panel
from confusion_atlas_app.panels import causes, plan

MOST_PROBLEMS = 3
LEAST_SHOWN = 0.0001
"""A smaller stake would read as 0.00 points."""
PENDING = {
    "search": "Searching for slices that do worse…",
    "resampling": "Testing the communities against chance…",
}


def heading_of(finding: Finding) -> list[Any]:
    """The finding's title, and beside it the points at stake."""
    stake = html.Span(f"{points(finding.score)} points at stake", className="stake")
    return [html.Small(title_of(finding)), *([stake] if finding.score >= LEAST_SHOWN else [])]


def _render(context: Context) -> list[Any]:
    run = context.plain_run
    listed = findings(run, computing=["quick"])
    items = [link([*heading_of(each), each.text], view_of(each), className="finding") for each in listed.found]
    more = run.problems[MOST_PROBLEMS:]
    if listed.obstacle:
        items = [warning(listed.obstacle)]
    elif not items and not listed.pending:
        items = [remark("Nothing stands out from chance in this run.")]
    return [
        *map(warning, run.problems[:MOST_PROBLEMS]),
        *([html.Details([html.Summary(f"and {len(more)} more"), *map(warning, more)])] if more else []),
        *plan.section(context),
        *causes.summary(context),
        html.H2("Findings"),
        remark("Of the model's last output on all samples, unless they say otherwise."),
        html.Div(items, className="findings"),
        *(html.P(PENDING[cost], className="muted pending") for cost in listed.pending),
        *map(remark, [*listed.unable, *run.notes]),
    ]


PANEL = Panel(
    inputs=("run", "theme", "rank_by"), news=("revision", "finished", "findings", "audit", "review"), render=_render
)
