"""Cutting metadata into slices: the values of a column, or quantile bands of a numeric one.

A slice is known by its column and a label such as ``north``, ``under 0.25`` or ``10 to under 20``. The label
alone says which samples belong to it, so it means the same in another split, another run or a link.
"""

import re
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from confusion_atlas.values.errors import unknown

MISSING = "(missing)"
FEWEST_SAMPLES = 5
MOST_VALUES = 500
FEW_NUMBERS = 12
"""A numeric column with no more values than this is a list of categories."""
FEW_INTEGERS = 100
"""Up to this many whole numbers may be codes or amounts, so they are cut in both ways."""
QUANTILES = (0.05, 0.2, 0.4, 0.6, 0.8, 0.95)

_BAND = re.compile(r"(?:(?P<low>\S+) to )?(?:under|before) (?P<high>\S+)|(?P<least>\S+) or (?:more|later)")


@dataclass(frozen=True, eq=False)
class Slicing:
    """One column's slices. Each sample lies in one cell, and ``members[slice, cell]`` makes slices of cells."""

    column: str
    values: list[str]
    cell: np.ndarray
    members: np.ndarray

    def mask(self, at: int) -> np.ndarray:
        return self.members[at][self.cell]

    def totals(self, weights: np.ndarray | None = None, groups: np.ndarray | int = 0, size: int = 1) -> np.ndarray:
        """The count, or the sum of ``weights``, in each slice and each of ``size`` groups: (slices, size)."""
        cells = self.members.shape[1]
        sums = np.bincount(self.cell.astype(np.int64) * size + groups, weights, cells * size)
        return self.members.astype(float) @ sums.reshape(cells, size).astype(float)


@dataclass(frozen=True)
class Slices:
    """``notes`` says, for each column that was left out in whole or in part, why."""

    columns: list[Slicing]
    notes: dict[str, str]


def cut(metadata: pd.DataFrame) -> Slices:
    """Every slice of at least five samples that leaves some samples out."""
    columns, notes = [], {}
    for name, column in metadata.items():
        slicing, note = _cut(str(name), column)
        if slicing is not None:
            columns.append(slicing)
        if note:
            notes[str(name)] = note
    return Slices(columns, notes)


def mask(metadata: pd.DataFrame, column: str, value: str) -> np.ndarray:
    """Which rows lie in the slice. None do for a value that these rows lack."""
    if column not in metadata:
        raise unknown("metadata column", column, metadata.columns)
    series = metadata[column]
    if _is_ordered(series) and (band := _BAND.fullmatch(value)):
        numbers = _numbers(series)
        try:
            low, high = _edge(band["low"] or band["least"], series, -np.inf), _edge(band["high"], series, np.inf)
        except ValueError:
            return np.zeros(len(series), bool)
        return (numbers >= low) & ((numbers < high) | (high == np.inf))
    if value == MISSING and _is_ordered(series):
        return series.isna().to_numpy()
    codes, distinct = _factorized(series)
    return np.array([*(_label(distinct.array[at]) == value for at in range(len(distinct))), value == MISSING])[codes]


def _cut(name: str, column: pd.Series) -> tuple[Slicing | None, str]:
    codes, distinct = _factorized(column)
    known, ordered = int((codes >= 0).sum()), _is_ordered(column)
    banded = ordered and len(distinct) > FEW_NUMBERS
    whole = banded and not _is_time(column) and bool((np.floor(each := _numbers(distinct)) == each).all())
    unique = len(distinct) == known > FEW_NUMBERS
    if unique and (whole or not ordered):
        return None, "It is unique to each sample, as an id is."

    note, bands = "", _bands(column) if banded else {}
    if banded and not (whole and len(distinct) <= FEW_INTEGERS):
        edges = np.unique([edge for band in bands.values() for edge in band if edge < np.inf] or [-np.inf])
        cell = np.where(codes < 0, len(edges), np.searchsorted(edges, _numbers(column), "right") - 1)
        starts, labels = np.append(edges, np.nan), [*([""] * len(edges)), MISSING]
    else:
        counts = np.bincount(codes[codes >= 0], minlength=len(distinct))
        frequent = np.argsort(-counts, kind="stable")[: int((counts >= FEWEST_SAMPLES).sum())]
        if len(frequent) > MOST_VALUES:
            note = f"Only the {MOST_VALUES} most frequent of its {len(distinct):,} values are searched."
        order = (lambda at: distinct[at]) if ordered else (lambda at: str(distinct[at]).casefold())
        kept = np.array(sorted(range(len(distinct)) if banded else frequent[:MOST_VALUES], key=order), int)
        place = np.full(len(distinct) + 1, len(kept))
        place[kept], place[-1] = np.arange(len(kept)), len(kept) + 1
        cell, labels = place[codes], [*(_label(distinct.array[at]) for at in kept), "", MISSING]
        starts = np.append(_numbers(distinct[kept]) if banded else np.full(len(kept), np.nan), [np.nan, np.nan])

    members = {label: (starts >= low) & (starts < high) for label, (low, high) in bands.items()}
    named = np.array(labels, dtype=object)
    members |= {label: named == label for label in labels if label}
    sizes = np.bincount(cell, minlength=len(labels))
    members = {label: own for label, own in members.items() if FEWEST_SAMPLES <= sizes[own].sum() < len(column)}
    if not members:
        alike = len(distinct) + (known < len(column)) <= 1
        return None, "It is the same for every sample." if alike else f"No value has {FEWEST_SAMPLES} samples."
    return Slicing(name, list(members), cell.astype(np.int16), np.stack(list(members.values()))), note


def _bands(column: pd.Series) -> dict[str, tuple[float, float]]:
    """The fifths, and the twentieth at each end, where a model often fails alone."""
    numbers = _numbers(column)
    numbers = np.sort(numbers[np.isfinite(numbers)])
    ranks = (np.array(QUANTILES) * len(numbers)).astype(int)
    # An edge inside a run of the lowest value would leave nothing below it, so it moves to the next value.
    ranks = np.clip(ranks, np.searchsorted(numbers, numbers[0], "right"), len(numbers) - 1)
    texts = [_rounded(numbers, numbers[rank], column) for rank in ranks]
    inner = list(dict.fromkeys(texts[1:-1]))
    spans = [(None, texts[0]), *pairwise([None, *inner, None]), (texts[-1], None)]
    under, more = ("before", "later") if _is_time(column) else ("under", "more")
    bands = {}
    for low, high in spans:
        label = f"{low} or {more}" if high is None else f"{under} {high}" if low is None else f"{low} to {under} {high}"
        bands[label] = _edge(low, column, -np.inf), _edge(high, column, np.inf)
    return bands


def _rounded(numbers: np.ndarray, edge: float, column: pd.Series) -> str:
    """The shortest text for an edge that moves at most one sample in 200 across it."""
    if _is_time(column):
        texts = [str(np.datetime64(int(edge), "us").astype(f"M8[{unit}]")) for unit in ("D", "m", "s", "us")]
    else:
        texts = [_label(float(f"{edge:.{digits}g}")) for digits in range(2, 18)]
    moved = abs(np.searchsorted(numbers, [_edge(text, column, 0) for text in texts]) - np.searchsorted(numbers, edge))
    return texts[int(np.argmax(moved <= len(numbers) / 200))]


def _edge(text: str | None, column: pd.Series, otherwise: float) -> float:
    if text is None:
        return otherwise
    return float(np.datetime64(text, "us").astype(np.int64)) if _is_time(column) else float(text)


def _factorized(column: pd.Series) -> tuple[np.ndarray, pd.Index]:
    """Cells that hold lists or the like count as their text."""
    return pd.factorize(column.map(_label, na_action="ignore") if column.dtype == object else column)


def _label(value: Any) -> str:
    if isinstance(value, float | np.floating):
        return str(value + 0).removesuffix(".0")
    if isinstance(value, pd.Timestamp):
        return str(value).removesuffix(" 00:00:00")
    return str(value).strip() or MISSING


def _is_time(column: pd.Series | pd.Index) -> bool:
    return types.is_datetime64_any_dtype(column)


def _is_ordered(column: pd.Series) -> bool:
    return _is_time(column) or (types.is_numeric_dtype(column) and not types.is_bool_dtype(column))


def _numbers(column: pd.Series | pd.Index) -> np.ndarray:
    """Times count in microseconds, in UTC where they have a zone."""
    if _is_time(column):
        times = pd.DatetimeIndex(column)
        return np.where(times.isna(), np.nan, times.as_unit("us").asi8)
    return column.to_numpy(float, na_value=np.nan)
