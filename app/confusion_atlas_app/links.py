"""The view that shows a finding, or a step of the plan."""

from typing import Any

from confusion_atlas.figures.style import go_to
from confusion_atlas.plan.results import Step
from confusion_atlas.views.finder import Finding

_UNFILTERED: dict[str, Any] = {
    "community": None,
    "only": [],
    "around": None,
    "matrix_zoom": None,
    "method": "louvain",
    "resolution": 1,
    "slice": None,
    "text": "",
    "subgroup": None,
    "label": None,
    "prediction": None,
    "confidence": [0, 1],
    "fitting": False,
}
"""Both speak of all samples, and of the default communities."""


def view_of(claim: Finding | Step) -> str:
    """The change of view that opens the claim's frame and selects its classes."""
    classes = [index for index in (claim.true, claim.predicted) if index is not None]
    selection = {"edge": classes if len(classes) == 2 else None, "node": classes[0] if len(classes) == 1 else None}
    return go_to(claim.key, **selection | _UNFILTERED | claim.view)
