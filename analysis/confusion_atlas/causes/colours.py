"""The colours of the causes, in the graph and in the panel."""

from confusion_atlas.causes.results import TITLES
from confusion_atlas.figures.marks import COMMUNITIES

_PLACES = (3, 5, 1, 2, 0, 6, 4, 7)
"""Each cause's place among the communities' colours."""
CAUSE_COLOURS = {
    theme: {**{cause: colours[place] for cause, place in zip(TITLES, _PLACES, strict=False)}, "unknown": "#7c8594"}
    for theme, colours in COMMUNITIES.items()
}
BY_CAUSE = "(cause)"
"""The view's ``colour`` that colours the edges. Any other is the name of a grouping."""
