"""The rules of the check, each with its figure and its result. They alone decide whether a candidate passes."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from confusion_atlas.comparing.changes import Changes
from confusion_atlas.comparing.policy import METRICS
from confusion_atlas.comparing.wording import capitalised, figures, in_points, missing_in_words, row_name
from confusion_atlas.values.errors import counted, listing

RuleKind = Literal["counts", "missing", "overall", "classes", "slices", "confusions", "floor", "column", "groups"]


@dataclass(frozen=True)
class Rule:
    """What is required, what was found, and whether that passes. ``subject`` is the metric, class, slice or column.

    ``value`` is a change, a recall or a count, with its 95% interval, and ``limit`` what it is held against.
    """

    kind: RuleKind
    requirement: str
    finding: str
    passed: bool
    subject: str | None = None
    value: float = np.nan
    low: float = np.nan
    high: float = np.nan
    limit: float = np.nan

    @property
    def result(self) -> str:
        return "pass" if self.passed else "FAIL"


def apply_rules(changes: Changes) -> list[Rule]:
    """Every rule that applies. What could not be checked is a rule that fails."""
    if not changes.aligned.counted:
        return [Rule("counts", "Both sides have counts", "a side has only row fractions", passed=False)]
    fall = f"by over {in_points(changes.policy.tolerance.part)}"
    rules = [
        _missing_rule(changes),
        _overall_rule(changes),
        _table_rule(changes, "classes", changes.classes, f"No class clearly falls {fall}"),
    ]
    slices = decided_slices(changes)
    if len(slices):
        rules.append(_table_rule(changes, "slices", slices, f"No slice clearly falls {fall}"))
    if len(changes.confusions):
        requirement = f"No confusion clearly costs its class over {in_points(changes.policy.tolerance.part)}"
        rules.append(_table_rule(changes, "confusions", changes.confusions, requirement))
    rules += [_floor_rule(changes, floor) for floor in changes.floors.to_dict("records")]
    return rules + _column_rules(changes) + _group_rules(changes)


def decided_slices(changes: Changes) -> pd.DataFrame:
    """The slices, without those of the columns that the check has to ask about."""
    if changes.slices is None:
        return pd.DataFrame()
    in_question = [row["column"] for row in _rows_in_question(changes)]
    return changes.slices[~changes.slices["column"].isin(in_question)]


def _rows_in_question(changes: Changes) -> list[dict[str, Any]]:
    """The clearest regression in each column that may describe a model. Without one, the answer does not matter."""
    if changes.slices is None or not changes.columns.undecided:
        return []
    in_question = changes.slices["regression"] & changes.slices["column"].isin(changes.columns.undecided)
    return changes.slices[in_question].drop_duplicates("column").to_dict("records")


def _missing_rule(changes: Changes) -> Rule:
    missing, allowed = changes.missing, changes.policy.allow_missing
    if missing:
        finding = f"the candidate lacks {missing_in_words(missing)}" + (", which is allowed" if allowed else "")
    elif missing.matched:
        finding = f"the candidate has all {missing.baseline_samples:,} samples of the baseline"
    else:
        finding = "no class has fewer samples than in the baseline, but they could not be matched one by one"
    return Rule("missing", "No sample or class is missing", finding, allowed or not missing, value=missing.samples)


def _overall_rule(changes: Changes) -> Rule:
    row, metric, tolerance = changes.overall, changes.metric, changes.policy.tolerance.overall
    harm = f"rise by over {100 * tolerance:g}" if metric == "cost" else f"fall by over {in_points(tolerance)}"
    requirement = f"{capitalised(METRICS[metric])} does not clearly {harm}"
    numbers = row["change"], row["low"], row["high"], tolerance
    return Rule("overall", requirement, figures(row, metric), not row["regression"], metric, *numbers)


def _table_rule(changes: Changes, kind: RuleKind, table: pd.DataFrame, requirement: str) -> Rule:
    """The rule for a whole table, with the figures of its first row, which is that of the clearest harm."""
    row = table.head(1).to_dict("records")[0]
    name = row_name(kind, row, changes.aligned.labels, "taken for")
    passed = not table["regression"].any()
    finding = f"{'the nearest to failing' if passed else 'the clearest'} is {name} ({figures(row)})"
    tolerance = changes.policy.tolerance.part
    if passed and kind != "confusions" and -row["change"] > tolerance:
        finding += f", which chance may explain among {len(table):,} {kind}"
    numbers = row["change"], row["low"], row["high"], tolerance
    return Rule(kind, requirement, finding, passed, name, *numbers)


def _floor_rule(changes: Changes, floor: dict[str, Any]) -> Rule:
    name, recall = changes.aligned.labels[floor["class"]], floor["recall"]
    if np.isnan(recall):
        finding = "not known, since the candidate has no samples of it"
    else:
        rounds_to_floor = not floor["met"] and round(recall, 3) >= floor["floor"]
        finding = f"{recall:.3%}" if rounds_to_floor else f"{recall:.1%}"
    if not np.isnan(floor["low"]):
        finding += f", 95% interval {floor['low']:.1%} to {floor['high']:.1%}"
    requirement = f"The recall of {name} is at least {100 * floor['floor']:g}%"
    return Rule("floor", requirement, finding, floor["met"], name, recall, floor["low"], floor["high"], floor["floor"])


def _column_rules(changes: Changes) -> list[Rule]:
    rules = []
    for row in _rows_in_question(changes):
        requirement = f"It is known whether {row['column']} describes the samples or a model"
        finding = f"{row_name('slices', row, changes.aligned.labels)} ({figures(row)})"
        numbers = row["change"], row["low"], row["high"], changes.policy.tolerance.part
        rules.append(Rule("column", requirement, finding, False, row["column"], *numbers))
    return rules


def _group_rules(changes: Changes) -> list[Rule]:
    """Groups that nobody asked for must not clear a class that they are too few to test."""
    groups = changes.groups
    if groups is None or not groups.detected or changes.untestable.empty:
        return []
    classes = [
        f"{changes.aligned.labels[row['class']]} ({row['before']:.1%} → {row['after']:.1%} in "
        f"{counted(row['groups'], 'group')})"
        for row in changes.untestable.to_dict("records")
    ]
    requirement = f"Each class that fell has enough values of {groups.column} for a test"
    return [Rule("groups", requirement, listing(classes, 3), False, groups.column, len(classes))]
