"""The tabs that take the graph's place. They show the same frame, and share its selection."""

from collections.abc import Callable
from typing import Any

from confusion_atlas.figures import classes, timelines
from confusion_atlas.figures.flow import flow
from confusion_atlas.results.tables import metric_names
from confusion_atlas.values.frames import OUTPUT
from confusion_atlas_app.library import Library
from confusion_atlas_app.panels import compare, taxonomy
from confusion_atlas_app.panels.parts import bar, choice, plots, remark
from confusion_atlas_app.state import View

TITLES = {
    "graph": "Graph",
    "matrix": "Matrix",
    "heatmap": "Heat map",
    "flow": "Flow",
    "classes": "Classes",
    "probes": "Probes",
    "compare": "Compare",
    "taxonomy": "Taxonomy",
}


def _matrix(library: Library, view: View) -> list[Any]:
    run = library.open(view.run)
    key = view.key_in(run)
    marked = (view.selection(run) * 2)[:2]
    return [
        plots(
            classes.matrix(run, key, run.view(key, view.detection), view.classes_in_view(run, key), marked, view.theme)
        )
    ]


def _heat_map(library: Library, view: View) -> list[Any]:
    run = library.open(view.run)
    metrics = {name: timelines.title_of(name) for name in metric_names(run)}
    metric = view.metric if view.metric in metrics else "modularity"
    return [
        bar(choice(metrics, metric, "metric"), remark("Click a cell to go there.")),
        plots(timelines.heat_map(run, view.key_in(run), metric, view.theme)),
    ]


def _flow(library: Library, view: View) -> list[Any]:
    run = library.open(view.run)
    options = {"epochs": "Over the epochs", "layers": "Through the layers"}
    across = view.across if len(run.headers) > 1 else "layers"
    if len(run.records) < 2:
        return [remark("Communities can only split and merge between frames, and this run has one.")]
    figure = flow(run, view.key_in(run), across, view.community, view.theme)
    return [
        bar(
            choice(options, across, "across"),
            remark("A band is the classes that pass from one of Louvain's default communities to the next."),
        ),
        plots(figure),
    ]


def _classes(library: Library, view: View) -> list[Any]:
    run = library.open(view.run)
    key = view.key_in(run)
    return [plots(classes.difficulty(run, key, view.classes_in_view(run, key), view.node, view.theme))]


def _probes(library: Library, view: View) -> list[Any]:
    run = library.open(view.run)
    key = view.key_in(run)
    if run.layers == [OUTPUT] and len(run.headers) == 1:
        return [remark("This tab compares epochs and probed layers, and this run has only one epoch of predictions.")]
    losses = timelines.probe_losses(run, key, view.theme)
    figures = [timelines.modularity_accuracy(run, key, view.theme)] + [losses] * bool(losses["data"])
    for figure in figures:
        figure["layout"]["legend"] = {"orientation": "h", "y": -0.16, "font": {"size": 10}}
    return [plots(*figures)]


_TABS: dict[str, Callable[[Library, View], list[Any]]] = {
    "matrix": _matrix,
    "heatmap": _heat_map,
    "flow": _flow,
    "classes": _classes,
    "probes": _probes,
    "compare": compare.panel,
    "taxonomy": taxonomy.panel,
}


def panel(library: Library, view: View) -> list[Any]:
    return _TABS[view.tab](library, view) if view.tab in _TABS else []
