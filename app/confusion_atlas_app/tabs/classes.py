"""Every class's scores, and the hardest and easiest ones as a picture."""

from typing import Any

import numpy as np
import pandas as pd

from confusion_atlas.figures.classes import difficulty
from confusion_atlas.figures.style import Figure, go_to
from confusion_atlas.values.frames import FrameKey
from confusion_atlas.views.classes import recall_courses, scores_by_class
from confusion_atlas.views.viewed_run import ViewedRun
from confusion_atlas_app.components import plots, remark
from confusion_atlas_app.panel import Context, Tab, caption_with_classes
from confusion_atlas_app.state import CLASSES_IN_VIEW, DETECTION, FRAME
from confusion_atlas_app.tables import column, sortable

COLUMNS = [
    column("class", "Class", width=110),
    column("precision", "Precision", "share", 84),
    column("recall", "Recall, 95% interval", "share", 132),
    column("f1", "F1", "share", 56),
    column("samples", "Samples", "count", 70),
    column("train_samples", "In training", "count", 80),
    column("taken_for", "Most taken for", width=136),
    column("course", "Recall over time", "course", 110),
]


def class_rows(run: ViewedRun, key: FrameKey) -> pd.DataFrame:
    """As people read them: the lowest recall first, with notes and links. The index is the class's."""
    rows, index_of = scores_by_class(run, key), {name: at for at, name in enumerate(run.classes)}
    other, bounded = rows["taken_for"].dropna().map(index_of), rows.dropna(subset="recall_low")
    shown = {
        "class": run.labels,
        "class_go": [go_to(node=at) for at in rows.index],
        "recall_note": _texts(bounded["recall_low"], "{:.0%}").str[:-1] + _texts(bounded["recall_high"], "–{:.0%}"),
        "taken_for": other.map(run.labels.__getitem__),
        "taken_for_note": _texts(rows["taken_for_rate"].dropna(), "{:.0%}"),
        "taken_for_go": pd.Series([go_to(edge=pair) for pair in other.items()], other.index, object),
    }
    return rows.assign(**shown).sort_values("recall", kind="stable")


def _texts(values: pd.Series, form: str) -> pd.Series:
    return values.map(form.format).astype("string")


def _figures(context: Context) -> list[Figure]:
    return [difficulty(context.run, context.key, context.in_view.classes, theme=context.theme)]


def rows_in_view(context: Context, rows: pd.DataFrame) -> pd.DataFrame:
    """Of a table that is indexed by class, the rows that the tab shows."""
    classes = context.in_view.classes
    return context.as_on_screen("classes", rows[rows.index.isin(classes)] if classes else rows)


def _table(context: Context) -> pd.DataFrame:
    return rows_in_view(context, scores_by_class(context.run, context.key))


def _render(context: Context) -> list[Any]:
    run, key, in_view = context.run, context.key, context.in_view
    rows, courses = class_rows(run, key), recall_courses(run, key).round(2)
    if trained := courses.shape[1] > 1:
        rows["course"] = pd.Series(np.ma.masked_invalid(courses).tolist())
    rows = rows_in_view(context, rows)
    columns = [each for each in COLUMNS if each["field"] in rows and rows[each["field"]].notna().any()]
    spare = {"flex": 60 + 10 * min(max(map(len, run.labels)), 30)}  # long names get the room that is left
    columns = [each | spare if each["field"] in ("class", "taken_for") else each for each in columns]
    return [
        sortable("classes", rows, columns, 330),
        remark(f"{in_view.words or 'All classes'}. Click a heading to sort, and a class for its mistakes."),
        *([plots(*_figures(context), height=230)] if trained else []),
    ]


TAB = Tab(
    name="classes",
    title="Classes",
    inputs=(*FRAME, *DETECTION, *CLASSES_IN_VIEW, "theme"),
    render=_render,
    figures=_figures,
    table=_table,
    caption=caption_with_classes,
)
