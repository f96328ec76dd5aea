"""The figures that ``Run.figure`` offers by name."""

from collections.abc import Callable

from plotly import graph_objects

from confusion_atlas.figures import classes, timelines
from confusion_atlas.figures.flow import flow
from confusion_atlas.figures.style import Figure
from confusion_atlas.results.tables import metric_names
from confusion_atlas.results.viewed_run import ViewedRun
from confusion_atlas.values.errors import unknown
from confusion_atlas.values.frames import FrameKey

FIGURES: dict[str, Callable[[ViewedRun, FrameKey], Figure]] = {
    "graph": classes.graph,
    "matrix": lambda run, key: classes.matrix(run, key, run.views[key]),
    "flow": flow,
    "difficulty": classes.difficulty,
    "probes": timelines.probe_losses,
    "modularity_accuracy": timelines.modularity_accuracy,
}


def figure(run: ViewedRun, name: str, key: FrameKey) -> graph_objects.Figure:
    if name in FIGURES:
        return graph_objects.Figure(FIGURES[name](run, key))
    if name not in metric_names(run):
        raise unknown("figure", name, [*FIGURES, *metric_names(run)])
    return graph_objects.Figure(timelines.timeline(run, key, name))
