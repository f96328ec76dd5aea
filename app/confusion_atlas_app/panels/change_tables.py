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
from confusion_atlas.comparing.sides import described
from confusion_atlas.comparing.verdict import points, row_name
from confusion_atlas.graphs.scores import frame_metrics
from confusion_atlas.runs.caches import derived
from confusion_atlas.runs.folder import RunFolder, revision
from confusion_atlas.values.errors import AtlasError
from confusion_atlas_app.compared import classes_in_view, selecting
from confusion_atlas_app.panel import Context
from confusion_atlas_app.tables import column, sortable

MOST_ROWS = 10_000
SCORES = {
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced",
    "macro_f1": "Macro-F1",
    "calibration_error": "Calibr. error",
}


def rows_in_view(context: Context, found: Changes, kind: str) -> pd.DataFrame:
    """Of the classes in view, their own confusions, and the slices within them or over all classes."""
    table, shown = getattr(found, kind), classes_in_view(context, found)
    if table is None:
        raise AtlasError(tables.NO_SLICES)
    return table[tables.class_of(kind, table).isin([*shown, -1])] if shown else table


def changes_table(context: Context, found: Changes, kind: str) -> list[Any]:
    table = rows_in_view(context, found, kind)
    listed = tables.foremost(table, MOST_ROWS)
    records = listed.to_dict("records")
    rows = listed[["samples", "before", "after", "change", "fixed", "broken", "q"]].assign(
        name=[row_name(kind, row, found.aligned.labels) for row in records],
        name_go=[json.dumps(selecting(found, kind, row)) for row in records],
        name_note=["regression" if row["regression"] else None for row in records],
        change_note=[
            f"{points(row['low'])} to {points(row['high'])}" if found.aligned.counted else None for row in records
        ],
        tone=[tables.tone(kind, row) for row in records],
    )
    toned = {tone: f"params.data.tone === '{tone}'" for tone in ("good", "bad")}
    columns = [
        column("name", kind.capitalize(), width=150 if kind == "classes" else 230, flex=330),
        column("samples", "Samples", "count", 66),
        column("before", "Before", "share", 60),
        column("after", "After", "share", 60),
        column("change", "Points, 95% interval", "points", 150, cellClassRules=toned),
        *[column("fixed", "Fixed", "count", 52), column("broken", "Broken", "count", 60)] * found.aligned.paired,
        column("q", "q", "q", 64),
    ]
    cut = f" Here are the {len(listed):,} of {len(table):,} that changed most; the export has all."
    whose = f"{context.in_view.words}. " * bool(context.in_view.words)
    footer = html.Small(whose + tables.MEANINGS[kind] + cut * (len(listed) < len(table)))
    return [sortable(f"changed-{kind}", rows, columns, 150), footer]


def runs_table(context: Context, before: str | None) -> list[Any]:
    state, rows = context.state, []
    for name, path in context.library.paths().items():
        scores = _scores(path, revision(path))
        # Another run resets the view, so all that is to stay is named.
        frame = {"run": name, "epoch": None, "layer": scores.get("layer"), "split": scores.get("split")}
        as_after = frame | {"vs_run": state.run if before in (None, name) else before, "vs_view": "runs"}
        as_before = {"vs_run": name, "vs_epoch": None, "vs_layer": None, "epoch": None}
        picks = {
            "before": "◉" if name == before else "○",
            "before_go": json.dumps(as_before | {"layer": context.plain_run.find().layer}),
            "after": "◉" if name == state.run else "○",
            "after_go": json.dumps(as_after),
        }
        rows.append({"name": name, **scores, **picks})
    columns = [
        *(column(side, side.capitalize(), width=56, flex=1, sortable=False) for side in ("before", "after")),
        column("name", "Run", width=120, flex=220),
        column("frame", "Frame", width=100, flex=200),
        column("classes", "Classes", "count", 62),
        column("samples", "Samples", "count", 68),
        *(column(name, title, "share", 86 if "error" in name else 74) for name, title in SCORES.items()),
    ]
    footer = html.Small("Each run's last output, on its own samples and classes.")
    return [sortable("runs", pd.DataFrame(rows), columns, 150), footer]


@lru_cache(maxsize=4096)
def _scores(path: Path, stamp: str) -> dict[str, Any]:
    """From one frame and no view, and kept between servers, since a folder may hold a thousand runs."""

    def compute() -> str:
        run = RunFolder(path)
        frame = run.frame(key := run.find())
        cells, metrics = frame.confusions, frame_metrics(frame, np.full(len(run.classes), -1), {})
        about = {
            "frame": described("", key, list(run.records), run.time_axis)[2:] or key.split,
            "layer": key.layer,
            "split": key.split,
            "classes": len(run.classes),
            "samples": int(cells.count.sum()) if cells.counted else None,
        }
        return json.dumps(about | {name: metrics[name] for name in SCORES})

    try:
        return dict(json.loads(derived(["run scores", list(SCORES), str(path), stamp], compute)))
    except AtlasError as error:
        return {"frame": str(error)}
