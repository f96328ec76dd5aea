"""The table ``plan``."""

import math
import warnings

import pandas as pd

from confusion_atlas.plan.ranking import metric_of, plan_of
from confusion_atlas.plan.results import METRIC_NAMES
from confusion_atlas.plan.stored import CHECKS
from confusion_atlas.values.errors import AtlasWarning
from confusion_atlas.values.frames import FrameKey
from confusion_atlas.views.viewed_run import ViewedRun

NOT_YET = "The labels and the slices are not in the plan yet. `confusion-atlas export RUN --table plan` adds them."
_BY_METRIC = [f"points_of_{metric}" for metric in METRIC_NAMES]
COLUMNS = ["action", "where", "points", "low", "high", "text", "basis", "metric", *_BY_METRIC]


def plan(run: ViewedRun, keys: list[FrameKey]) -> pd.DataFrame:
    """A row for each step, the most worthwhile first. The caveats are warnings, and so is why there is no step."""
    run = run.default
    metric = metric_of(run)
    ranked = plan_of(run, metric)
    remarks = [*ranked.caveats, *([NOT_YET] if CHECKS.is_due(run) else [])]
    if not ranked.steps and (reasons := ranked.dismissed + ranked.lacks):
        remarks.append("\n  ".join(["The plan has no step.", *reasons]))
    for remark in remarks:
        warnings.warn(remark, AtlasWarning, stacklevel=4)
    rows = []
    for step in ranked.steps:
        gain = step.gain
        figure, reach = gain.in_words()
        text = f"{step.title}: {figure} of {METRIC_NAMES[metric]} ({reach}). {step.text}"
        row = {"action": step.action, "where": step.where, "text": text, "basis": gain.basis, "metric": metric}
        figures = {"points": gain.value, "low": gain.low if gain.has_interval else math.nan, "high": gain.high}
        for column, other in zip(_BY_METRIC, METRIC_NAMES, strict=True):
            for same in plan_of(run, other).steps:
                if (same.action, same.where) == (step.action, step.where):
                    figures[column] = same.gain.value
        rows.append(row if gain.basis == "rank" else row | {name: 100 * share for name, share in figures.items()})
    table = pd.DataFrame(rows, columns=COLUMNS).astype(dict.fromkeys(["points", "low", "high", *_BY_METRIC], float))
    return table.round(2)
