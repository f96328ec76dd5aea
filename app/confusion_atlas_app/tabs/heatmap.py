"""Any metric over the epochs and layers."""

from typing import Any

import pandas as pd

from confusion_atlas.exporters.tables import KEY_COLUMNS
from confusion_atlas.figures.style import Figure
from confusion_atlas.figures.timelines import heat_map
from confusion_atlas.graphs.scores import Metric
from confusion_atlas.views.viewed_run import ViewedRun
from confusion_atlas_app.components import bar, choice, plots, remark
from confusion_atlas_app.panel import Context, Tab
from confusion_atlas_app.state import DETECTION, FRAME
from confusion_atlas_app.terms import EXPLANATIONS


def lacks_a_course(run: ViewedRun) -> str | None:
    if len(run.headers) > 1 or len(run.layers) > 1:
        return None
    return "This tab compares epochs and probed layers, and this run has only one epoch of predictions."


def _metric(context: Context) -> Metric:
    return context.run.metrics.get(context.state.metric, context.run.metrics["modularity"])


def _meaning(metric: Metric) -> str:
    name = metric.name.removesuffix(f"_{metric.grouping}") if metric.grouping else metric.name
    return EXPLANATIONS.get(name, "")


def _figures(context: Context) -> list[Figure]:
    return [heat_map(context.run, context.key, context.lam, _metric(context), context.theme)]


def _table(context: Context) -> pd.DataFrame:
    run, name = context.run, _metric(context).name
    keys = [key for keys in run.by_layer(context.lam, context.key.split).values() for key in keys]
    return pd.DataFrame([[*key, run.views.metrics(key)[name]] for key in keys], columns=[*KEY_COLUMNS, name])


def _render(context: Context) -> list[Any]:
    titles = {name: metric.title for name, metric in context.run.metrics.items()}
    undefined = _table(context).iloc[:, -1].isna().all()
    return [
        bar(
            choice(titles, _metric(context).name, "metric", "Metric"),
            remark(_meaning(_metric(context)), " Click a cell to go there."),
        ),
        remark("This run lacks what that metric is computed from.") if undefined else plots(*_figures(context)),
    ]


TAB = Tab(
    name="heatmap",
    title="Heat map",
    section="Training",
    inputs=(*FRAME, *DETECTION, "metric", "theme"),
    render=_render,
    lacks=lacks_a_course,
    figures=_figures,
    shows_all_layers=True,
    table=_table,
)
