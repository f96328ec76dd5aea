"""The Compare tab's tables: of the changes, and of the served runs."""

import json
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from dash import html

from confusion_atlas.comparing import tables
from confusion_atlas.comparing.changes import Changes
from confusion_atlas.comparing.sides import distinguishing_words
from confusion_atlas.comparing.wording import points, row_name
from confusion_atlas.graphs.scores import frame_metrics
from confusion_atlas.runs.caches import derived
from confusion_atlas.runs.folder import RunFolder, revision
from confusion_atlas.slices.search import ALL_CLASSES
from confusion_atlas.values.errors import AtlasError
from confusion_atlas_app.compared import classes_in_view, selecting
from confusion_atlas_app.panel import Context
from confusion_atlas_app.tables import column, sortable

MAX_ROWS = 10_000
"""Every row is sent to the browser, and a thousand classes have tens of thousands of confusions."""
SCORES = {
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced",
    "macro_f1": "Macro-F1",
    "calibration_error": "Calibr. error",
}


def rows_in_view(context: Context, changes: Changes, kind: str) -> pd.DataFrame:
    """The rows of the classes in view: their own confusions, and the slices within them or over all classes."""
    table = getattr(changes, kind)
    if table is None:
        raise AtlasError(tables.NO_SLICES)
    classes = classes_in_view(context, changes)
    return table[tables.class_of(kind, table).isin([*classes, ALL_CLASSES])] if classes else table


def changes_table(context: Context, changes: Changes, kind: str) -> list[Any]:
    """The table of classes, slices or confusions, and a line on what it lists."""
    table = rows_in_view(context, changes, kind)
    listed = tables.most_changed(table, MAX_ROWS)
    records = listed.to_dict("records")
    counted = changes.aligned.counted
    rows = listed[["samples", "before", "after", "change", "fixed", "broken", "q"]].assign(
        name=[row_name(kind, row, changes.aligned.labels) for row in records],
        name_go=[json.dumps(selecting(changes, kind, row)) for row in records],
        name_note=["regression" if row["regression"] else None for row in records],
        change_note=[f"{points(row['low'])} to {points(row['high'])}" if counted else None for row in records],
        tone=[tables.tone(row) for row in records],
    )
    toned = {tone: f"params.data.tone === '{tone}'" for tone in ("good", "bad")}
    columns = [
        column("name", kind.capitalize(), width=150 if kind == "classes" else 230, flex=330),
        column("samples", "Samples", "count", 66),
        column("before", "Before", "share", 60),
        column("after", "After", "share", 60),
        column("change", "Points, 95% interval", "points", 150, cellClassRules=toned),
    ]
    if changes.aligned.paired:
        columns += [column("fixed", "Fixed", "count", 52), column("broken", "Broken", "count", 60)]
    columns.append(column("q", "q", "q", 64))

    footer = tables.MEANINGS[kind]
    if context.in_view.words:
        footer = f"{context.in_view.words}. {footer}"
    if len(listed) < len(table):
        footer += f" Here are the {len(listed):,} of {len(table):,} that changed most; the export has all."
    return [sortable(f"changed-{kind}", rows, columns, 150), html.Small(footer)]


def runs_table(context: Context, before: str | None) -> list[Any]:
    """The served runs with their main scores, each of which can be picked as a side. ``before`` is picked now."""
    state = context.state
    rows = []
    for name, path in context.library.paths().items():
        scores = _scores(path, revision(path))
        # Another run resets the view, so all that is to stay is named.
        as_after = {"run": name, "epoch": None, "layer": scores.get("layer"), "split": scores.get("split")}
        as_after |= {"vs_run": state.run if before in (None, name) else before, "vs_view": "runs"}
        as_before = {"vs_run": name, "vs_epoch": None, "vs_layer": None}
        as_before |= {"epoch": None, "layer": context.plain_run.find().layer}
        picks = {
            "before": "◉" if name == before else "○",
            "before_go": json.dumps(as_before),
            "after": "◉" if name == state.run else "○",
            "after_go": json.dumps(as_after),
        }
        rows.append({"name": name, **scores, **picks})
    columns = [
        column("before", "Before", width=56, flex=1, sortable=False),
        column("after", "After", width=56, flex=1, sortable=False),
        column("name", "Run", width=120, flex=220),
        column("frame", "Frame", width=100, flex=200),
        column("classes", "Classes", "count", 62),
        column("samples", "Samples", "count", 68),
        *(column(name, title, "share", 86 if name == "calibration_error" else 74) for name, title in SCORES.items()),
    ]
    footer = html.Small("Each run's last output, on its own samples and classes.")
    return [sortable("runs", pd.DataFrame(rows), columns, 150), footer]


@lru_cache(maxsize=4096)
def _scores(path: Path, run_revision: str) -> dict[str, Any]:
    """A run's row. It takes one frame and no view, and is kept between servers, since there may be a thousand."""

    def compute() -> str:
        run = RunFolder(path)
        key = run.find()
        frame = run.frame(key)
        metrics = frame_metrics(frame, np.full(len(run.classes), -1), {})
        description = {
            "frame": ", ".join(distinguishing_words(key, list(run.records), run.time_axis)) or key.split,
            "layer": key.layer,
            "split": key.split,
            "classes": len(run.classes),
            "samples": int(frame.confusions.count.sum()) if frame.confusions.counted else None,
        }
        return json.dumps(description | {name: metrics[name] for name in SCORES})

    try:
        return dict(json.loads(derived(["run scores", list(SCORES), str(path), run_revision], compute)))
    except AtlasError as error:
        return {"frame": str(error)}
