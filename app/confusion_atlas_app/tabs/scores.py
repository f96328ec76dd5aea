"""What the probabilities say: top-k accuracy, calibration, coverage, and one class against the rest."""

import json
from typing import Any

import numpy as np
import pandas as pd
from dash import html

from confusion_atlas.figures.captions import caption
from confusion_atlas.figures.confidence import coverage_curve, reliability_diagram, threshold_curves
from confusion_atlas.figures.style import Figure
from confusion_atlas.graphs.metrics import calibration_error, class_scores
from confusion_atlas.values.errors import AtlasError
from confusion_atlas.views.samples import Filter, matching, predictions, scores_of
from confusion_atlas.views.score_curves import coverage, reliability, top_k_accuracy
from confusion_atlas.views.thresholds import Thresholds, thresholds
from confusion_atlas_app.components import bar, choice, link, plots, remark
from confusion_atlas_app.panel import Context, Tab
from confusion_atlas_app.state import FRAME, SELECTION
from confusion_atlas_app.tabs.samples import lacks_samples


def _rows(context: Context) -> np.ndarray:
    return matching(context.sliced, context.key, Filter(), "stored")


def _overall(context: Context) -> list[Figure]:
    own, rows = predictions(context.plain_run, context.key), _rows(context)
    confidence, right = own.confidence[rows], (own.true == own.predicted)[rows]
    bins, error = reliability(confidence, right), calibration_error(confidence, right)
    if error is None or not 0 <= np.nanmin(confidence) <= np.nanmax(confidence) <= 1:
        raise AtlasError("This run's confidences are not probabilities, as some lie outside 0 to 1.")
    return [reliability_diagram(bins, error, context.theme), coverage_curve(coverage(confidence, right), context.theme)]


def _positive(context: Context) -> int:
    """The selected class. Otherwise the rarer of two, or the hardest of more."""
    cells = context.sliced.confusions(context.key)
    usual = cells.support[::-1].argmin() ^ 1 if cells.classes == 2 else np.nanargmin(class_scores(cells)[1])
    return context.selection[0] if context.selection else int(usual)


def _thresholds(context: Context) -> tuple[Thresholds, int]:
    """With the row of the counts that is nearest to the chosen threshold."""
    found = thresholds(context.sliced, context.key, _positive(context), context.state.threshold)
    return found, int(abs(found.counts["threshold"] - context.state.threshold).argmin())


def _top_k(context: Context) -> list[Any]:
    run, key, rows = context.plain_run, context.key, _rows(context)
    if (scores := scores_of(run, key)) is None:
        return []
    table = top_k_accuracy(predictions(run, key).true[rows], scores.top[rows], range(1, len(run.classes)))
    parts = [
        html.Span([f"top-{k} ", html.B(f"{share:.1%}"), html.Small(f" {100 * low:.1f}–{high:.1%}")], className="score")
        for k, share, low, high in table.itertuples(index=False)
    ]
    return [html.Div(parts, id="top-k", className="bar")] if len(parts) > 1 else []


def _one_against_the_rest(context: Context) -> list[Any]:
    run, output = context.plain_run, context.plain_run.find(context.key.epoch)
    title = bar(choice(dict(enumerate(run.labels)), _positive(context), "node", "Class", limit=200), "against the rest")
    try:
        found, at = _thresholds(context)
    except AtlasError as error:
        elsewhere = scores_of(run, context.key) is None and scores_of(run, output) is not None
        go = link("Go to the model's output", {"layer": output.layer}, className="link")
        return [remark(str(error), " ", go)] if elsewhere else [title, remark(str(error))]
    counts = json.dumps({"rows": found.counts.values.tolist(), "at": at})
    bounds = (
        "The run keeps each sample's five highest probabilities, so the true curves lie between the solid and the "
        "dashed ones. The threshold goes as low as its counts are exact."
    )
    return [
        title,
        html.Div(className="threshold", **{"data-counts": counts}),
        html.Div(plots(*threshold_curves(found, at, context.theme)), id="curves"),
        *([] if found.worst is found.best else [remark(bounds)]),
    ]


def _render(context: Context) -> list[Any]:
    parts = [[*_top_k(context), plots(*_overall(context), height=240)], _one_against_the_rest(context)]
    first, second = parts[::-1] if len(context.plain_run.classes) == 2 else parts
    return [*first, *second]


def _figures(context: Context) -> list[Figure]:
    has_curves = scores_of(context.plain_run, context.key) is not None or len(context.plain_run.classes) == 2
    return _overall(context) + (threshold_curves(*_thresholds(context), context.theme) if has_curves else [])


def _table(context: Context) -> pd.DataFrame:
    return _thresholds(context)[0].counts


TAB = Tab(
    name="scores",
    title="Scores",
    inputs=(*FRAME, *SELECTION, "threshold", "theme"),
    render=_render,
    lacks=lacks_samples,
    figures=_figures,
    table=_table,
    caption=lambda context: (
        f"{caption(context.sliced, context.key)} · {context.plain_run.labels[_positive(context)]} against the rest"
    ),
)
