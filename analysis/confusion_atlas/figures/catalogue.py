"""The figures that ``Run.figure`` offers by name."""

from collections.abc import Callable

from plotly import graph_objects

from confusion_atlas.figures import timelines
from confusion_atlas.figures.captions import caption
from confusion_atlas.figures.classes import difficulty
from confusion_atlas.figures.drawing import draw
from confusion_atlas.figures.flow import flow, flow_keys
from confusion_atlas.figures.graph import graph
from confusion_atlas.figures.matrix import matrix
from confusion_atlas.figures.style import Figure
from confusion_atlas.values.errors import unknown
from confusion_atlas.values.frames import FrameKey
from confusion_atlas.views.viewed_run import ViewedRun


def _flow(run: ViewedRun, key: FrameKey, lam: float | None) -> Figure:
    """Over the epochs, or through the layers of a run that has one epoch."""
    epochs = flow_keys(run, key, lam, "epochs")
    return flow(run, key, epochs if len(epochs) > 1 else flow_keys(run, key, lam, "layers"))


FIGURES: dict[str, Callable[[ViewedRun, FrameKey, float | None], Figure]] = {
    "graph": lambda run, key, lam: graph(draw(run, key), caption(run, key)),
    "matrix": lambda run, key, lam: matrix(run, key),
    "flow": _flow,
    "difficulty": lambda run, key, lam: difficulty(run, key),
    "probes": timelines.probe_losses,
    "modularity_accuracy": timelines.modularity_accuracy,
}


def figure(run: ViewedRun, name: str, key: FrameKey, lam: float | None = None) -> graph_objects.Figure:
    """The figure or the metric's timeline of that name.

    ``lam`` is that of the probed layers beside a ``key`` of the output.
    """
    lam = run.lambda_beside(key, lam)
    if name in FIGURES:
        return graph_objects.Figure(FIGURES[name](run, key, lam))
    if name not in run.metrics:
        raise unknown("figure", name, [*FIGURES, *run.metrics])
    return graph_objects.Figure(timelines.timeline(run, key, lam, run.metrics[name]))
