"""The slices in which the frame does significantly worse, and the accuracy in every other one."""

from typing import Any

import numpy as np
import pandas as pd
from dash import html

from confusion_atlas.exporters import tables
from confusion_atlas.figures.captions import caption
from confusion_atlas.figures.style import go_to
from confusion_atlas.graphs.significance import wilson
from confusion_atlas.slices.frames import search_frame
from confusion_atlas.slices.search import ALL_CLASSES
from confusion_atlas.views.columns import slices_of
from confusion_atlas.views.samples import predictions
from confusion_atlas.views.viewed_run import Slice
from confusion_atlas_app.components import remark, term
from confusion_atlas_app.panel import Context, Tab
from confusion_atlas_app.state import FRAME
from confusion_atlas_app.tables import column, sortable
from confusion_atlas_app.tabs.samples import lacks_samples
from confusion_atlas_app.terms import EXPLANATIONS

SLICE = column("slice", "Slice", width=190)
SAMPLES = column("samples", "Samples", "count", 72)
FOUND = [
    SLICE,
    column("class", "Class", width=110),
    SAMPLES,
    column("accuracy", "Accuracy", "share"),
    column("accuracy_elsewhere", "Same classes elsewhere", "share", 160),
    column("q", "False discovery rate (q)", "q", 160, headerTooltip=EXPLANATIONS["q"]),
]
EVERY = [SLICE, SAMPLES, column("accuracy", "Accuracy, 95% interval", "share", 150)]


def _linked(rows: pd.DataFrame, classes: list[int | None]) -> pd.DataFrame:
    names = [str(Slice(*pair)) for pair in zip(rows["column"], rows["value"], strict=True)]
    views = (go_to(tab="samples", slice=name, node=at, edge=None) for name, at in zip(names, classes, strict=True))
    return rows.assign(slice=names, slice_go=list(views))


def _every(context: Context) -> pd.DataFrame:
    own, parts = predictions(context.plain_run, context.key), []
    for each in slices_of(context.plain_run, context.key.split).columns:
        samples, right = each.totals()[:, 0], each.totals(np.asarray(own.true == own.predicted))[:, 0]
        notes = [f"{100 * low:.0f}–{high:.0%}" for low, high in zip(*wilson(right, samples), strict=True)]
        scores = {"samples": samples, "accuracy": right / samples, "accuracy_note": notes}
        parts.append(pd.DataFrame({"column": each.column, "value": each.values, **scores}))
    rows = pd.concat(parts, ignore_index=True)
    return _linked(rows, [None] * len(rows))


def _render(context: Context) -> list[Any]:
    run, search = context.plain_run, search_frame(context.plain_run, context.key)
    cut, classes = (
        slices_of(run, context.key.split),
        [None if at == ALL_CLASSES else at for at in search.found["class"]],
    )
    found = _linked(search.found.reset_index(drop=True), classes).assign(
        **{"class": ["all" if at is None else run.labels[at] for at in classes]}
    )
    scope = (
        f"{search.tests:,} slices of {', '.join(each.column for each in cut.columns)}, overall and within each class"
    )
    return [
        html.H2("Significantly worse"),
        remark(f"Among {scope}. ", term("A lower q is stronger evidence.", "q"))
        if len(found)
        else remark(f"None of {scope}."),
        *([sortable("slices", found, FOUND, 90 + 26 * min(len(found), 8))] if len(found) else []),
        html.H2("Every slice"),
        remark(
            "A slice can score low here just because it holds hard classes.",
            *(f" {name}: {note}" for name, note in cut.notes.items()),
        ),
        sortable("every-slice", _every(context), EVERY),
    ]


def _table(context: Context) -> pd.DataFrame:
    """The rows of both tables, which the column ``list`` tells apart."""
    worse = context.as_on_screen("slices", tables.slices(context.plain_run, [context.key]))
    every = context.as_on_screen("every-slice", _every(context))[["column", "value", "samples", "accuracy"]]
    every = every.assign(**dict(zip(tables.KEY_COLUMNS, context.key, strict=True)))
    return pd.concat([worse.assign(list="significantly worse"), every.assign(list="every slice")], ignore_index=True)


TAB = Tab(
    name="slices",
    title="Slices",
    section="Samples",
    inputs=tuple(field for field in FRAME if field != "slice"),
    render=_render,
    lacks=lacks_samples,
    table=_table,
    caption=lambda context: caption(context.plain_run, context.key),
)
