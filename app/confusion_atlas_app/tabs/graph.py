"""The graph. The scripts in assets/ draw it, so that scrubbing needs no server."""

import pandas as pd

from confusion_atlas.exporters.graph_files import DrawnGraph, drawn_digraph
from confusion_atlas.exporters.tables import KEY_COLUMNS, edges
from confusion_atlas_app.panel import Context, Tab, caption_with_classes
from confusion_atlas_app.state import CLASSES_IN_VIEW, DETECTION, FRAME

DRAWING = ("prune", "top", "share", "weight", "colour", "collapsed")


def drawn_edges(context: Context, drawn: DrawnGraph) -> pd.DataFrame:
    """The drawn edges, with the columns of the table ``edges``. One of a collapsed community has no test."""
    graph = drawn_digraph(context.run, context.key, drawn)
    rows = [[true, predicted, edge["count"], edge["weight"]] for true, predicted, edge in graph.edges(data=True)]
    table = pd.DataFrame(rows, columns=["true", "predicted", "count", "rate"])
    of_classes = edges(context.run, [context.key])
    tested = table.merge(of_classes.drop(columns=[*KEY_COLUMNS, "rate"]), how="left", on=["true", "predicted"])
    return tested.assign(**dict(zip(KEY_COLUMNS, context.key, strict=True)))[[*of_classes.columns, "count"]]


TAB = Tab(
    name="graph",
    title="Graph",
    inputs=(*FRAME, *DETECTION, *CLASSES_IN_VIEW, *DRAWING),
    render=lambda context: [],
    caption=caption_with_classes,
    stage={},
    timelines=True,
)
