"""A comparison in words."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from confusion_atlas.comparing.changes import Changes
from confusion_atlas.comparing.mapping import in_words
from confusion_atlas.graphs.significance import LEVEL
from confusion_atlas.slices.search import ALL_CLASSES
from confusion_atlas.values.errors import listing

MOST_NAMED = 3

Tone = Literal["good", "plain", "wary", "bad"]


@dataclass(frozen=True)
class Concern:
    """A class, slice or confusion that is worse and is not explained by another. ``row`` is of the table ``kind``."""

    kind: str
    name: str
    row: dict[str, Any]

    def __str__(self) -> str:
        return f"{self.name} ({figures(self.row)})"


@dataclass(frozen=True)
class Verdict:
    """``sentence`` is the verdict. Where a table has the figures, ``headline`` and ``brief`` stand for it."""

    tone: Tone
    headline: str
    brief: str
    sentence: str
    caveats: list[str]
    details: list[str]
    concerns: list[Concern]


def points(change: float, digits: int = 1) -> str:
    return f"{round(100 * change, digits) + 0:+.{digits}f}".replace("-", "−")


def figures(row: Any) -> str:
    """``87.5% → 42.5%, −45.0 points, 95% interval −58.9 to −26.8``."""
    digits = 2 if 0 < abs(row["change"]) < 0.002 else 1
    change = f"{row['before']:.{digits}%} → {row['after']:.{digits}%}, {points(row['change'], digits)} points"
    if np.isnan(row["low"]):
        return change
    return f"{change}, 95% interval {points(row['low'], digits)} to {points(row['high'], digits)}"


def row_name(kind: str, row: Any, labels: list[str], taken_for: str = "→") -> str:
    if kind == "classes":
        return labels[row["class"]]
    if kind == "confusions":
        return f"{labels[row['true']]} {taken_for} {labels[row['predicted']]}"
    banded = (
        " under " in f" {row['value']}" or row["value"].endswith((" or more", " or later")) or "before " in row["value"]
    )
    where = f"{row['column']} {row['value']}" if banded else f"{row['column']} = {row['value']}"
    return where if row["class"] == ALL_CLASSES else f"{labels[row['class']]} with {where}"


def verdict(found: Changes) -> Verdict:
    overall, aligned = found.overall, found.aligned
    terms = " on equal terms" if aligned.rules else ""
    if not aligned.counted:
        headline, brief = (
            "Cannot be tested",
            f"A side has row fractions and no counts. Mean recall{terms} {figures(overall)}.",
        )
        return Verdict("wary", headline, brief, f"{headline}. {brief}", _label_sets(found), [], [])

    concerns, accuracy = _concerns(found), f"accuracy{terms} {figures(overall)}"
    better = overall["change"] > 0 and overall["q"] <= LEVEL
    parts = "class" if found.slices is None else "class or slice"
    if overall["worse"]:
        headline = "Worse" if found.regressed else "Worse, within the tolerance"
        sentence = f"{headline}: {accuracy}" + (f"; most clearly in {_named(concerns)}." if concerns else ".")
    elif concerns:
        start = "Better overall" if better else "No clear change overall"
        headline = f"{start}, but worse in {_counted(concerns)}" + ("" if found.regressed else ", within the tolerance")
        sentence = f"{headline}: {_named(concerns)}. Overall {accuracy}."
    else:
        headline = "Better" if better else "No clear change"
        sentence = f"{headline}: {accuracy}, and no {parts} is clearly worse."
    caveats = [*_label_sets(found), *([] if found.regressed else [_hidden(found)])]
    tone: Tone = "bad" if found.regressed else "wary" if overall["worse"] or concerns else "good" if better else "plain"
    names = listing((each.name for each in concerns), MOST_NAMED)
    brief = f"A{accuracy[1:]}. " + (f"Worse in {names}." if concerns else f"No single {parts} is clearly worse.")
    return Verdict(tone, headline, brief, sentence, caveats, _tally(found), concerns)


def check_in_words(found: Changes) -> str:
    overall, part = (f"{100 * share:g}" for share in found.tolerance)
    limit = f"{overall} point{'s' * (overall != '1')}" + (
        "" if overall == part else f" overall, {part} in a class or slice"
    )
    return f"{'Regression' if found.regressed else 'No regression'} beyond the tolerance ({limit})."


def _concerns(found: Changes) -> list[Concern]:
    """Regressions first, by the least harm that their interval allows. A part that its whole explains is left out."""

    def rows(table: pd.DataFrame | None) -> list[dict[str, Any]]:
        return [] if table is None else table[table["worse"]].to_dict("records")

    def explained(row: dict[str, Any], whole: Any, sign: int = 1) -> bool:
        if whole is None or not whole["worse"] or row["regression"] > whole["regression"]:
            return False
        return bool(sign < 0 or row["high"] >= whole["low"])

    classes = {row["class"]: row for row in rows(found.classes)}
    across = {(row["column"], row["value"]): row for row in rows(found.slices) if row["class"] == ALL_CLASSES}
    told = [("classes", row) for row in classes.values()]
    for row in rows(found.slices):
        wholes = [classes.get(row["class"]), across.get((row["column"], row["value"]))]
        if not any(explained(row, whole) for whole in (wholes if row["class"] != ALL_CLASSES else [found.overall])):
            told.append(("slices", row))
    told += [("confusions", row) for row in rows(found.confusions) if not explained(row, classes.get(row["true"]), -1)]
    told.sort(
        key=lambda each: (
            not each[1]["regression"],
            each[0] == "confusions",
            each[1]["high"] if each[0] != "confusions" else -each[1]["low"],
        )
    )
    return [Concern(kind, row_name(kind, row, found.aligned.labels, "taken for"), row) for kind, row in told]


def _named(concerns: list[Concern]) -> str:
    rest = len(concerns) - MOST_NAMED
    return "; ".join(map(str, concerns[:MOST_NAMED])) + (f"; and {rest:,} more" if rest > 0 else "")


def _counted(concerns: list[Concern]) -> str:
    kinds = {"classes": "class", "slices": "slice", "confusions": "confusion"}
    counts = {kind: sum(each.kind == kind for each in concerns) for kind in kinds}
    *first, last = [f"{count:,} {kinds[kind] if count == 1 else kind}" for kind, count in counts.items() if count]
    return f"{', '.join(first)} and {last}" if first else last


def _label_sets(found: Changes) -> list[str]:
    rules, unmatched = found.aligned.rules, found.aligned.unmatched
    mapped = [f"Both sides are scored under one mapping: {in_words(rules)}."] if rules else []
    return mapped + [f"Not compared, for want of samples on one side: {listing(unmatched, MOST_NAMED)}."] * bool(
        unmatched
    )


def _tally(found: Changes) -> list[str]:
    classes, overall = found.classes, found.overall
    up, down = ((np.sign(classes["change"].round(9)) == sign) for sign in (1, -1))
    clear = classes["q"] <= LEVEL
    flips = (
        f"{overall['fixed']:,} samples were fixed and {overall['broken']:,} broken. " if found.aligned.paired else ""
    )
    return [
        f"{flips}Of {len(classes):,} classes, recall rose in {up.sum():,} ({(up & clear).sum():,} significantly) "
        f"and fell in {down.sum():,} ({(down & clear).sum():,} significantly)."
    ]


def _hidden(found: Changes) -> str:
    """What silence is worth."""
    typical, blind = np.sort(found.detectable)[len(found.detectable) // 2], int(np.isinf(found.detectable).sum())
    low = found.overall["low"]
    overall = f"{-100 * low:.1f} points overall, and of " if low < 0 else ""
    if np.isinf(typical):
        size = f"any size in {blind:,} of the {len(found.detectable):,} classes, which have too few samples"
    elif len(found.detectable) == 2 and not blind:
        labels = [found.aligned.labels[at] for at in sorted(found.classes["class"])]
        size = " and ".join(
            f"{100 * fall:.1f} points in {name}" for fall, name in zip(found.detectable, labels, strict=True)
        )
    else:
        size = (
            f"about {100 * typical:.0f} points in a typical class"
            if typical >= 0.02
            else f"{100 * typical:.1f} points in a typical class"
        )
        size += f" (of any size in {blind:,} with few samples or low recall)" if blind else ""
    return f"These samples could hide a drop of {overall}{size}."
