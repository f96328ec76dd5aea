"""The frame as a matrix."""

from typing import Any

from confusion_atlas.figures.matrix import matrix
from confusion_atlas.figures.style import Figure
from confusion_atlas_app.components import plots, remark
from confusion_atlas_app.panel import Context, Tab, caption_with_classes
from confusion_atlas_app.state import CLASSES_IN_VIEW, DETECTION, FRAME, SELECTION
from confusion_atlas_app.tabs.graph import edges_in_view


def _figures(context: Context) -> list[Figure]:
    row_and_column = (context.selection * 2)[:2]
    return [matrix(context.run, context.key, context.in_view.classes, row_and_column, context.theme)]


def _render(context: Context) -> list[Any]:
    return [
        remark(f"{context.in_view.words or 'All classes'}. Click a cell for its samples."),
        plots(*_figures(context)),
    ]


TAB = Tab(
    name="matrix",
    title="Matrix",
    inputs=(*FRAME, *DETECTION, *CLASSES_IN_VIEW, *SELECTION, "theme"),
    render=_render,
    figures=_figures,
    table=edges_in_view,
    caption=caption_with_classes,
    timelines=True,
)
