"""The graph. The scripts in assets/ draw it, so that scrubbing needs no server."""

import pandas as pd

from confusion_atlas.exporters.tables import edges
from confusion_atlas_app.panel import Context, Tab, caption_with_classes
from confusion_atlas_app.state import CLASSES_IN_VIEW, DETECTION, FRAME

DRAWING = ("prune", "top", "share", "weight", "colour", "collapsed")


def edges_in_view(context: Context) -> pd.DataFrame:
    table, shown = edges(context.run, [context.key]), [context.run.classes[at] for at in context.in_view.classes]
    return table[table["true"].isin(shown) & table["predicted"].isin(shown)] if shown else table


TAB = Tab(
    name="graph",
    title="Graph",
    inputs=(*FRAME, *DETECTION, *CLASSES_IN_VIEW, *DRAWING),
    render=lambda context: [],
    table=edges_in_view,
    caption=caption_with_classes,
    stage={},
    timelines=True,
)
