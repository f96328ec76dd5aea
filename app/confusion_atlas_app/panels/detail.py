"""The right-hand panel: the evidence for what is selected, and otherwise the findings."""

from typing import Any

from confusion_atlas_app.library import Library
from confusion_atlas_app.panels import edge, findings, node
from confusion_atlas_app.state import View


def panel(library: Library, view: View) -> list[Any]:
    run = library.open(view.run)
    selection = view.selection(run)
    if len(selection) == 2:
        return edge.panel(library, run, view, *selection)
    return node.panel(run, view, *selection) if selection else findings.panel(run)
