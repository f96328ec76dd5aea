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
UTC = " UTC"
"""Ends the label of a slice of times that name their zone."""
FEWEST_SAMPLES = 5
"""A smaller slice could hardly be significant, and would only add to the number of tests."""
MOST_VALUES = 500
"""Bounds the time and memory that one column takes."""
FEW_NUMBERS = 12
"""A numeric column with no more values than this is a list of categories."""
FEW_INTEGERS = 100
"""Up to this many whole numbers may be codes or amounts, so they are cut in both ways."""
QUANTILES = (0.05, 0.2, 0.4, 0.6, 0.8, 0.95)
"""The fifths, and the twentieth at each end, where a model often fails alone."""

_BAND = re.compile(r"(?:(?P<low>\S+) to )?(?:under|before) (?P<high>\S+)|(?P<least>\S+) or (?:more|later)")


@dataclass(frozen=True, eq=False)
class Slicing:
    """One column's slices. Each sample lies in one cell, and ``members[slice, cell]`` makes slices of cells."""

    column: str
    values: list[str]
    cell: np.ndarray
    members: np.ndarray

    def mask(self, index: int) -> np.ndarray:
        """Which samples lie in the slice ``values[index]``."""
        return self.members[index][self.cell]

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
    columns = []
    notes = {}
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
    if not _is_ordered(series):
        return _labelled(series, value)
    if value == MISSING:
        return series.isna().to_numpy()
    band = _BAND.fullmatch(value.removesuffix(UTC))
    try:
        if band:
            low = _edge(band["low"] or band["least"], series, -np.inf)
            high = _edge(band["high"], series, np.inf)
            numbers = _numbers(series)
            return (numbers >= low) & ((numbers < high) | (high == np.inf))
        if _is_time(series):  # in any spelling and zone, such as the file's own
            time = pd.to_datetime([value.removesuffix(UTC)], format="ISO8601", utc=True)
            return _numbers(series) == _numbers(time)[0]
    except ValueError:
        return np.zeros(len(series), bool)
    return _labelled(series, value)


def _labelled(column: pd.Series, label: str) -> np.ndarray:
    """Which rows have a value with that label."""
    codes, distinct = _factorized(column)
    has_label = [_label(value) == label for value in distinct.array]
    return np.array([*has_label, label == MISSING])[codes]  # a missing value has the code -1


@dataclass(frozen=True, eq=False)
class _Cells:
    """The finest parts of a column. ``of_sample`` indexes the other two.

    ``labels`` is empty for a cell that is no slice by itself. ``starts`` is a cell's least number, or else NaN.
    """

    of_sample: np.ndarray
    labels: list[str]
    starts: np.ndarray


def _cut(name: str, column: pd.Series) -> tuple[Slicing | None, str]:
    """The column's slices if it has any, and a note on what was left out."""
    codes, distinct = _factorized(column)
    filled = int((codes >= 0).sum())
    is_banded = _is_ordered(column) and len(distinct) > FEW_NUMBERS
    is_integer = is_banded and not _is_time(column) and bool((np.floor(_numbers(distinct)) == _numbers(distinct)).all())
    if len(distinct) == filled > FEW_NUMBERS and (is_integer or not _is_ordered(column)):
        return None, "It is unique to each sample, as an id is."

    note = ""
    bands = _bands(column) if is_banded else {}
    if is_banded and not (is_integer and len(distinct) <= FEW_INTEGERS):
        cells = _cells_between_edges(column, codes, bands)
    else:
        counts = np.bincount(codes[codes >= 0], minlength=len(distinct))
        frequent = np.argsort(-counts, kind="stable")[: int((counts >= FEWEST_SAMPLES).sum())]
        if len(frequent) > MOST_VALUES:
            note = f"Only the {MOST_VALUES} most frequent of its {len(distinct):,} values are searched."
        kept = np.arange(len(distinct)) if is_banded else frequent[:MOST_VALUES]
        cells = _cells_of_values(codes, distinct, kept, _is_ordered(column), is_banded)

    members = {label: (cells.starts >= low) & (cells.starts < high) for label, (low, high) in bands.items()}
    labels = np.array(cells.labels, dtype=object)
    members |= {label: labels == label for label in cells.labels if label}
    sizes = np.bincount(cells.of_sample, minlength=len(labels))
    members = {label: held for label, held in members.items() if FEWEST_SAMPLES <= sizes[held].sum() < len(column)}
    if members:
        return Slicing(name, list(members), cells.of_sample.astype(np.int16), np.stack(list(members.values()))), note
    if len(np.unique(codes)) <= 1:
        return None, "It is the same for every sample."
    return None, f"No value has {FEWEST_SAMPLES} samples."


def _cells_between_edges(column: pd.Series, codes: np.ndarray, bands: dict[str, tuple[float, float]]) -> _Cells:
    """A cell from each edge of a band to the next, and one for the missing values."""
    edges = np.unique([edge for band in bands.values() for edge in band if edge < np.inf] or [-np.inf])
    of_sample = np.where(codes < 0, len(edges), np.searchsorted(edges, _numbers(column), "right") - 1)
    return _Cells(of_sample, [""] * len(edges) + [MISSING], np.append(edges, np.nan))


def _cells_of_values(
    codes: np.ndarray, distinct: pd.Index, kept: np.ndarray, is_ordered: bool, is_banded: bool
) -> _Cells:
    """A cell for each of the ``kept`` codes in the order of their values, one for all others, and one for missing."""
    kept = np.array(
        sorted(kept, key=lambda code: distinct[code] if is_ordered else str(distinct[code]).casefold()), int
    )
    cell_of_code = np.full(len(distinct) + 1, len(kept))
    cell_of_code[kept] = np.arange(len(kept))
    cell_of_code[-1] = len(kept) + 1
    labels = [_label(distinct.array[code]) for code in kept]
    starts = _numbers(distinct[kept]) if is_banded else np.full(len(kept), np.nan)
    return _Cells(cell_of_code[codes], [*labels, "", MISSING], np.append(starts, [np.nan, np.nan]))


def _bands(column: pd.Series) -> dict[str, tuple[float, float]]:
    """By its label, the lower and upper edge of each band between the ``QUANTILES``."""
    numbers = _numbers(column)
    numbers = np.sort(numbers[np.isfinite(numbers)])
    ranks = (np.array(QUANTILES) * len(numbers)).astype(int)
    # An edge inside a run of the lowest value would leave nothing below it, so it moves to the next value.
    ranks = np.clip(ranks, np.searchsorted(numbers, numbers[0], "right"), len(numbers) - 1)
    edges = [_rounded(numbers, numbers[rank], column) for rank in ranks]
    inner_edges = list(dict.fromkeys(edges[1:-1]))
    spans = [(None, edges[0]), *pairwise([None, *inner_edges, None]), (edges[-1], None)]
    return {
        _band_label(low, high, column): (_edge(low, column, -np.inf), _edge(high, column, np.inf))
        for low, high in spans
    }


def _band_label(low: str | None, high: str | None, column: pd.Series) -> str:
    under, more = ("before", "later") if _is_time(column) else ("under", "more")
    if high is None:
        label = f"{low} or {more}"
    elif low is None:
        label = f"{under} {high}"
    else:
        label = f"{low} to {under} {high}"
    return label + UTC if isinstance(column.dtype, pd.DatetimeTZDtype) else label


def _rounded(numbers: np.ndarray, edge: float, column: pd.Series) -> str:
    """The shortest text for an edge that moves at most one sample in 200 across it."""
    if _is_time(column):
        texts = [str(np.datetime64(int(edge), "us").astype(f"M8[{unit}]")) for unit in ("D", "m", "s", "us")]
    else:
        texts = [_label(float(f"{edge:.{digits}g}")) for digits in range(2, 18)]
    moved = abs(np.searchsorted(numbers, [_edge(text, column, 0) for text in texts]) - np.searchsorted(numbers, edge))
    return texts[int(np.argmax(moved <= len(numbers) / 200))]


def _edge(text: str | None, column: pd.Series, otherwise: float) -> float:
    """The number that an edge's text stands for, on the scale of ``_numbers``."""
    if text is None:
        return otherwise
    return float(np.datetime64(text, "us").astype(np.int64)) if _is_time(column) else float(text)


def _factorized(column: pd.Series) -> tuple[np.ndarray, pd.Index]:
    """Each row's code, and the distinct values. Cells that hold lists or the like count as their text."""
    return pd.factorize(column.map(_label, na_action="ignore") if column.dtype == object else column)


def _label(value: Any) -> str:
    if isinstance(value, float | np.floating):
        return str(value + 0).removesuffix(".0")  # adding 0 turns -0.0 into 0.0
    if isinstance(value, pd.Timestamp) and value.tz is not None:
        return str(value.tz_convert(None)) + UTC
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
