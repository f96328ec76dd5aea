"""Going through what the audit lists. assets/shell/review.mjs draws it, so that a key is answered at once."""

from dash import html

from confusion_atlas.results import audit_tables, audits
from confusion_atlas_app.panel import Tab

TAB = Tab(
    name="review",
    title="Review",
    section="Samples",
    inputs=("run",),
    news=(),
    render=lambda context: [html.Div(id="review")],
    lacks=lambda run: None if audits.auditable(run) else audits.label_obstacle(run),
    table=lambda context: audit_tables.labels(context.plain_run, []),
    caption=lambda context: context.plain_run.path.name,
)
