"""The figures and the rows of a comparison in words, the same in a terminal, a report and the page."""

from typing import Any

import numpy as np
import pandas as pd

from confusion_atlas.comparing.alignment import Aligned, Scored
from confusion_atlas.comparing.changes import Changes
from confusion_atlas.comparing.missing import Missing
from confusion_atlas.comparing.policy import METRICS
from confusion_atlas.slices.search import ALL_CLASSES
from confusion_atlas.values.errors import counted, listing

TABLE_HEAD = ["Samples", "Before", "After", "Points", "95% interval", "Fixed", "Broken", "q"]


def capitalised(text: str) -> str:
    """The text as the start of a sentence. Unlike ``str.capitalize``, this leaves the F of F1 alone."""
    return text[:1].upper() + text[1:]


def points(change: float, digits: int = 1) -> str:
    """A change of a share in points, with its sign."""
    rounded = round(100 * change, digits) + 0  # adding 0 turns -0.0 into 0.0
    return f"{rounded:+.{digits}f}".replace("-", "−")


def _level(value: float, metric: str, digits: int = 1) -> str:
    return f"{100 * value:.{digits}f}" if metric == "cost" else f"{value:.{digits}%}"


def figures(row: Any, metric: str = "accuracy") -> str:
    """``87.5% → 42.5%, −45.0 points, 95% interval −58.9 to −26.8``. A cost is given per 100 samples."""
    digits = 2 if 0 < abs(row["change"]) < 0.002 else 1
    unit = "" if metric == "cost" else " points"
    levels = f"{_level(row['before'], metric, digits)} → {_level(row['after'], metric, digits)}"
    change = f"{levels}, {points(row['change'], digits)}{unit}"
    if np.isnan(row["low"]):
        return change
    return f"{change}, 95% interval {points(row['low'], digits)} to {points(row['high'], digits)}"


def table_cells(row: Any, metric: str = "accuracy") -> list[str]:
    """A row's texts under ``TABLE_HEAD``."""

    def whole_number(column: str) -> str:
        return "" if pd.isna(row[column]) else f"{row[column]:,}"

    tested = not pd.isna(row["q"])
    return [
        whole_number("samples"),
        _level(row["before"], metric),
        _level(row["after"], metric),
        points(row["change"]),
        f"{points(row['low'])} to {points(row['high'])}" if tested else "",
        whole_number("fixed"),
        whole_number("broken"),
        f"{row['q']:.2g}" if tested else "",
    ]


def row_name(kind: str, row: Any, labels: list[str], taken_for: str = "→") -> str:
    """What a row of the table ``kind`` is about, such as ``cat with light = night``."""
    if kind == "classes":
        return labels[row["class"]]
    if kind == "confusions":
        return f"{labels[row['true']]} {taken_for} {labels[row['predicted']]}"
    value = row["value"]
    is_band = " under " in f" {value}" or "before " in value or value.endswith((" or more", " or later"))
    where = f"{row['column']} {value}" if is_band else f"{row['column']} = {value}"
    return where if row["class"] == ALL_CLASSES else f"{labels[row['class']]} with {where}"


def overall_name(changes: Changes) -> str:
    """The name of the overall row in a table."""
    return "Overall" if changes.metric == "accuracy" else capitalised(METRICS[changes.metric])


def in_points(share: float) -> str:
    """``1 point`` or ``0.5 points``."""
    number = f"{100 * share:g}"
    return f"{number} point" if number == "1" else f"{number} points"


def tolerance_in_words(changes: Changes) -> str:
    """``1 point overall, 5 in a class or slice``."""
    overall, part = changes.policy.tolerance
    if changes.metric == "cost":
        return f"a cost of {100 * overall:g} per 100 samples, {in_points(part)} in a class or slice"
    if overall == part:
        return in_points(overall)
    return f"{in_points(overall)} overall, {100 * part:g} in a class or slice"


def missing_in_words(missing: Missing) -> str:
    """``500 of the baseline's 5,000 samples, and the class cat``."""
    parts = []
    if missing.samples:
        bound = "" if missing.matched else "at least "
        parts.append(f"{bound}{missing.samples:,} of the baseline's {missing.baseline_samples:,} samples")
    if missing.classes:
        parts.append(f"the {'class' if len(missing.classes) == 1 else 'classes'} {listing(missing.classes, 20)}")
    return ", and ".join(parts)


def side_names(aligned: Aligned) -> tuple[str, str]:
    """The names of the side before and of the side after."""

    def name(seeds: list[Scored]) -> str:
        first = seeds[0].side.name
        return first if len(seeds) == 1 else f"{first} and {counted(len(seeds) - 1, 'more seed')}"

    return name(aligned.before), name(aligned.after)
