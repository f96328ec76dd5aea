"""Going through what the audit lists. assets/shell/review.mjs draws it, so that a key is answered at once."""

from dash import html

from confusion_atlas.audit.stored import AUDIT
from confusion_atlas.review.tables import labels
from confusion_atlas_app.panel import Tab

TAB = Tab(
    name="review",
    title="Review",
    section="Samples",
    inputs=("run",),
    news=(),
    render=lambda context: [html.Div(id="review")],
    lacks=AUDIT.obstacle,
    table=lambda context: labels(context.plain_run, []),
    caption=lambda context: context.plain_run.path.name,
)
