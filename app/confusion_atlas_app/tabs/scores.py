"""What the probabilities say: top-k accuracy, calibration, coverage, and one class against the rest."""

import json
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from dash import html
from scipy.special import expit, logit

from confusion_atlas.figures.captions import caption
from confusion_atlas.figures.confidence import coverage_curve, reliability_diagram, threshold_curves
from confusion_atlas.figures.style import Figure
from confusion_atlas.graphs.metrics import calibration_error, class_scores
from confusion_atlas.values.errors import AtlasError
from confusion_atlas.views.samples import Filter, matching, predictions, scores_of
from confusion_atlas.views.score_curves import coverage, reliability, top_k_accuracy
from confusion_atlas.views.thresholds import Thresholds, counts_at_logit, thresholds
from confusion_atlas_app.components import bar, choice, link, plots, remark, warning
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
    """The selected class. Otherwise the one whose score was imported, the rarer of two, or the hardest of more."""
    if context.selection:
        return context.selection[0]
    run = context.sliced
    cells = run.confusions(context.key)
    if cells.classes > 2:
        _, recall, _ = class_scores(cells)
        return int(np.nanargmin(recall))
    # An import of one score for each sample notes which class that is of, and it is always the second.
    has_one_score = any(note.startswith(f"A sample counts as {run.classes[1]} ") for note in run.notes)
    return 1 if has_one_score or cells.support[1] <= cells.support[0] else 0


@dataclass(frozen=True)
class _Choice:
    """``counts`` are those of the ``thresholds``, with a ``logit`` where there are two classes, and ``row`` is the
    chosen one. ``note`` says where that is not simply what was asked for."""

    thresholds: Thresholds
    counts: pd.DataFrame
    row: int
    note: str

    def figures(self, theme: str) -> list[Figure]:
        return threshold_curves(self.thresholds, self.counts[["tp", "fp", "fn", "tn"]].iloc[self.row].tolist(), theme)


def _choice(context: Context) -> _Choice:
    run = context.sliced
    positive = _positive(context)
    probability = context.state.threshold
    wanted_logit = context.state.logit
    is_binary = len(run.classes) == 2
    note = ""
    if not 0 <= probability <= 1:
        note = f"The threshold {probability:g} is no probability, so "
        note += "it is read as a logit." if is_binary else "0.5 is shown."
        wanted_logit = probability if wanted_logit is None else wanted_logit
        probability = 0.5

    curves = thresholds(run, context.key, positive, probability)
    counts = curves.counts
    if is_binary:
        counts = counts.assign(logit=logit(counts["threshold"]))
    if is_binary and wanted_logit is not None:
        typed = {"threshold": expit(wanted_logit), "logit": wanted_logit}
        typed |= counts_at_logit(run, context.key, positive, wanted_logit)
        others = counts[counts["logit"] != wanted_logit]
        counts = pd.concat([others, pd.DataFrame([typed])]).sort_values("logit", ignore_index=True)
        return _Choice(curves, counts, int(counts["logit"].searchsorted(wanted_logit)), note)
    row = int(abs(counts["threshold"] - probability).argmin())
    if counts["threshold"].iloc[row] != probability:
        note = f"The run lacks the probabilities to count at {probability:g}. The nearest exact threshold is shown."
    return _Choice(curves, counts, row, note)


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
    run = context.plain_run
    positive = _positive(context)
    title = bar(choice(dict(enumerate(run.labels)), positive, "node", "Class", limit=200), "against the rest")
    try:
        chosen = _choice(context)
    except AtlasError as error:
        output = run.find(context.key.epoch)
        if scores_of(run, context.key) is None and scores_of(run, output) is not None:
            return [
                remark(str(error), " ", link("Go to the model's output", {"layer": output.layer}, className="link"))
            ]
        return [title, remark(str(error))]
    # pandas writes an infinite logit as null, which JSON can hold.
    rows = json.loads(chosen.counts.to_json(orient="values", double_precision=15))
    counts = json.dumps({"rows": rows, "at": chosen.row, "label": run.labels[positive]})
    bounds = (
        "The run keeps each sample's five highest probabilities, so the true curves lie between the solid and the "
        "dashed ones. The threshold goes as low as its counts are exact."
    )
    return [
        title,
        html.Div(className="threshold", **{"data-counts": counts}),
        *([warning(chosen.note)] if chosen.note else []),
        html.Div(plots(*chosen.figures(context.theme)), id="curves"),
        *([] if chosen.thresholds.worst is chosen.thresholds.best else [remark(bounds)]),
    ]


def _render(context: Context) -> list[Any]:
    parts = [[*_top_k(context), plots(*_overall(context), height=240)], _one_against_the_rest(context)]
    first, second = parts[::-1] if len(context.plain_run.classes) == 2 else parts
    return [*first, *second]


def _figures(context: Context) -> list[Figure]:
    has_curves = scores_of(context.plain_run, context.key) is not None or len(context.plain_run.classes) == 2
    return _overall(context) + (_choice(context).figures(context.theme) if has_curves else [])


def _table(context: Context) -> pd.DataFrame:
    return _choice(context).counts


TAB = Tab(
    name="scores",
    title="Scores",
    inputs=(*FRAME, *SELECTION, "threshold", "logit", "theme"),
    render=_render,
    lacks=lacks_samples,
    figures=_figures,
    table=_table,
    caption=lambda context: (
        f"{caption(context.sliced, context.key)} · {context.plain_run.labels[_positive(context)]} against the rest"
    ),
)
