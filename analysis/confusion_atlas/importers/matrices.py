"""A confusion matrix as people save it: with or without names and totals, and either way round."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from confusion_atlas.importers.class_files import check_class_count, label_key
from confusion_atlas.importers.grids import Grid, read_grid
from confusion_atlas.importers.sheets import reading
from confusion_atlas.values.errors import AtlasError, listing
from confusion_atlas.values.frames import Confusions

_SUMMARY = re.compile(r"all|sum|(\w+ )?totals?|support|precision|recall|accuracy|f1.*", re.IGNORECASE)


@dataclass(frozen=True)
class Matrix:
    confusions: Confusions
    names: list[str] | None
    notes: list[str]


def read_matrix(path: Path, transpose: bool, fractions: bool = False) -> Matrix | None:
    """``None`` if the file holds no grid of numbers."""
    grid = _load(path) if path.suffix.lower() == ".npy" else read_grid(path)
    if grid is None:
        return None
    check_class_count(min(grid.values.shape))
    if transpose or grid.rows_are_predictions:
        cause = "--transpose says so" if transpose else "the file says so"
        grid, notes = grid.transposed(), [f"Columns were read as true classes and rows as predictions: {cause}."]
    else:
        notes = ["Rows were read as true classes and columns as predictions. --transpose switches that."]
    grid = _finite(grid, path.name)
    if not fractions and (inner := _without_totals(grid)).values.shape != grid.values.shape:
        grid, notes = inner, [*notes, "The totals at the matrix's edge were recognised by their sums, and left out."]
    values, names = _square(grid, path.name)
    if (values < 0).any() or (values > 1e15).any() or not values.any():
        raise AtlasError(
            f"{path.name} has negative or vast values, or only zeros. It must hold counts or row fractions."
        )
    if not fractions and (values % 1 == 0).all():
        return Matrix(Confusions.of_matrix(values.astype(np.int64)), names, notes)
    if not _sums_to_one(values):
        advice = f"Its columns do: {'drop' if transpose else 'add'} --transpose." if _sums_to_one(values.T) else ""
        raise AtlasError(f"{path.name} holds no whole counts, and its rows do not sum to 1. {advice}".strip())
    return Matrix(
        Confusions.of_matrix(values / np.maximum(values.sum(1, keepdims=True, dtype=float), 1e-12)), names, notes
    )


def _load(path: Path) -> Grid:
    with reading(path):
        values = np.load(path, mmap_mode="r", allow_pickle=False)
    if values.ndim != 2 or values.dtype.kind not in "iuf":
        raise _no_square(path.name, values)
    return Grid(values)


def _no_square(file: str, values: np.ndarray) -> AtlasError:
    return AtlasError(
        f"{file} holds {'×'.join(map(str, values.shape))} values of type {values.dtype}. "
        "A confusion matrix is a square of numbers."
    )


def _finite(grid: Grid, file: str) -> Grid:
    """Normalising a class that has no samples leaves a whole row of NaN. Any other is a number that was lost."""
    empty = np.isnan(grid.values).all(1, keepdims=True)
    values = np.where(empty, 0, grid.values)
    normalised = not empty.any() or _sums_to_one(np.nan_to_num(values))
    if len(lost := np.argwhere(~np.isfinite(values if normalised else grid.values))):
        true, predicted = lost[0]
        raise AtlasError(
            f"{file} has {grid.values[true, predicted]} for {grid.rows[true] if grid.rows else true} taken for "
            f"{grid.columns[predicted] if grid.columns else predicted}. Put the count in that cell, or 0."
        )
    return Grid(values, grid.rows, grid.columns)


def _without_totals(grid: Grid) -> Grid:
    """A first or last row that is the sum of the others is their total, under any name, and so is such a column."""

    def total(values: np.ndarray) -> int | None:
        ends = (len(values) - 1, 0) if len(values) > 2 else ()
        return next((at for at in ends if np.allclose(2.0 * values[at], values.sum(0, dtype=float), 1e-9)), None)

    row, column = total(grid.values), total(grid.values.T)
    rows, columns = grid.values.shape
    # In a square with one side's sums only, that is chance, unless its name is on that side alone.
    if rows == columns and None in (row, column) and _keys(grid.rows) == _keys(grid.columns):
        return grid
    return grid.without(row, column)


def _keys(names: list[str] | None) -> list[str]:
    return sorted(label_key(name).casefold() for name in names or ())


def _square(grid: Grid, file: str) -> tuple[np.ndarray, list[str] | None]:
    """Columns are matched to rows by name. A class that was never predicted may lack its column."""
    values, rows, columns = grid.values, grid.rows, grid.columns
    if rows is None or columns is None:
        if values.shape[0] != values.shape[1] or len(values) < 2:
            raise _no_square(file, values)
        return values, rows or columns
    if rows != columns:
        fold = str if set(columns) <= set(rows) else lambda name: label_key(name).casefold()
        places = {fold(name): at for at, name in enumerate(rows)}
        order = [places.get(fold(name), -1) for name in columns]
        strangers = [name for name, at in zip(columns, order, strict=True) if at < 0 or order.count(at) > 1]
        strangers += [
            name for at, name in enumerate(rows) if at not in order and (strangers or _SUMMARY.fullmatch(name))
        ]
        if strangers or len(places) < len(rows):
            raise AtlasError(
                f"The rows of {file} must name the same classes as the header, once each, but these stand on one side "
                f"only or twice: {listing(map(repr, strangers or rows))}. Remove what is no class, and give a class "
                "without samples a row of zeros."
            )
        values = np.zeros((len(rows), len(rows)))
        values[:, order] = grid.values
    for at, name in enumerate(rows):
        if _SUMMARY.fullmatch(name) and len(rows) > 2 and (values[:, at] >= values.max(1)).mean() > 0.5:
            raise AtlasError(
                f"{name!r} in {file} looks like totals, but is not the sum of the rest. Remove or correct it."
            )
    return values, rows


def _sums_to_one(values: np.ndarray) -> bool:
    sums = values.sum(1)
    return any(np.allclose(sums[sums > 0], whole, rtol=0.05) for whole in (1, 100))
