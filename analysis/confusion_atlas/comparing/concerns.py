"""The classes, slices and confusions that a verdict names."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from confusion_atlas.comparing.changes import Changes, exceeds
from confusion_atlas.comparing.check import decided_slices
from confusion_atlas.comparing.wording import figures, row_name
from confusion_atlas.graphs.significance import LEVEL
from confusion_atlas.slices.search import ALL_CLASSES

REGRESSION = "regression"
TOLERATED = "within the tolerance"
UNCLEAR = "not clear enough to fail the check"

Row = dict[str, Any]


@dataclass(frozen=True)
class Concern:
    """A ``row`` of the table ``kind`` that is worse and is not explained by another.

    Its ``status`` is ``REGRESSION``, ``TOLERATED`` or ``UNCLEAR``.
    """

    kind: str
    name: str
    row: Row
    status: str

    def __str__(self) -> str:
        return f"{self.name} ({figures(self.row)})"


def find_concerns(changes: Changes) -> list[Concern]:
    """Regressions first, then by the least harm that their interval allows. Every class that is worse is one."""
    classes = {row["class"]: row for row in _worse_rows(changes.classes)}
    rows = [("classes", row) for row in classes.values()]

    slices = _worse_rows(decided_slices(changes))
    over_all_classes = {(row["column"], row["value"]): row for row in slices if row["class"] == ALL_CLASSES}
    overall = dict(changes.overall) if changes.metric == "accuracy" else None
    for row in slices:
        if row["class"] == ALL_CLASSES:
            wholes = [overall]
        else:
            wholes = [classes.get(row["class"]), over_all_classes.get((row["column"], row["value"]))]
        # A part is news only if it fell further than its whole, by more than their intervals allow.
        if not any(whole and _covers(whole, row) and row["high"] >= whole["low"] for whole in wholes):
            rows.append(("slices", row))

    for row in _worse_rows(changes.confusions):
        whole = classes.get(row["true"])
        if row["q_check"] <= LEVEL and not (whole and _covers(whole, row)):
            rows.append(("confusions", row))

    concerns = [
        Concern(kind, row_name(kind, row, changes.aligned.labels, "taken for"), row, status_of(row, changes))
        for kind, row in rows
    ]
    return sorted(concerns, key=_precedence)


def status_of(row: Row, changes: Changes) -> str:
    """What the check makes of a row that is worse."""
    if row["regression"]:
        return REGRESSION
    beyond_tolerance = exceeds(row["loss"], changes.policy.tolerance.part)
    return UNCLEAR if beyond_tolerance and row["q_check"] > LEVEL else TOLERATED


def _worse_rows(table: pd.DataFrame) -> list[Row]:
    return table[table["worse"]].to_dict("records") if len(table) and table["worse"].any() else []


def _covers(whole: Row, part: Row) -> bool:
    """Whether the whole is worse too, and fails the check if the part does."""
    return bool(whole["worse"] and (whole["regression"] or not part["regression"]))


def _precedence(concern: Concern) -> tuple[bool, bool, float]:
    is_confusion = concern.kind == "confusions"
    least_harm = concern.row["low"] if is_confusion else -concern.row["high"]
    return concern.status != REGRESSION, is_confusion, -least_harm
