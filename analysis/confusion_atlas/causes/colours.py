"""The colours of the causes, in the graph and in the panel."""

from confusion_atlas.causes.results import TITLES
from confusion_atlas.figures.marks import COMMUNITIES

CAUSE_COLOURS = {
    theme: {**dict(zip(TITLES, (own[at] for at in (3, 5, 1, 2, 0, 6)), strict=False)), "unknown": "#7c8594"}
    for theme, own in COMMUNITIES.items()
}
UNEXAMINED = {"light": "#e1e5eb", "dark": "#2a3240"}
BY_CAUSE = "(cause)"
"""The view's ``colour`` that colours the edges. Any other is the name of a grouping."""
