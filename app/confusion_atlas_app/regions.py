"""The regions of the page that the server fills, and the panels that each can show."""

from confusion_atlas_app.panel import Panel
from confusion_atlas_app.panels import changes, controls, edge, findings, images, jobs, node, sample, slices, timelines
from confusion_atlas_app.tabs import TABS

REGIONS: dict[str, dict[str, Panel]] = {
    "controls": {"controls": controls.PANEL},
    "slices": {"slices": slices.PANEL},
    "sheet": dict(TABS),
    "detail": {
        "sample": sample.PANEL,
        "changes": changes.PANEL,
        "edge": edge.PANEL,
        "node": node.PANEL,
        "findings": findings.PANEL,
    },
    "images": {"images": images.PANEL},
    "timelines": {"timelines": timelines.PANEL},
    "jobs-title": {"title": jobs.TITLE},
    "job-list": {"jobs": jobs.LIST},
    "more-work": {"more": jobs.MORE},
}
