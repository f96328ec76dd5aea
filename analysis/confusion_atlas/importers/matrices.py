"""A confusion matrix as people save it: with or without names and totals, and either way round."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import sparse

from confusion_atlas.importers.class_files import check_class_count, label_key
from confusion_atlas.importers.grids import Grid, read_grid
from confusion_atlas.importers.sheets import reading
from confusion_atlas.values.errors import AtlasError, listing
from confusion_atlas.values.frames import Confusions

_CHUNK_BYTES = 2**21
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
    if transpose or grid.rows_are_predictions:
        cause = "--transpose says so" if transpose else "the file says so"
        grid, notes = grid.transposed(), [f"Columns were read as true classes and rows as predictions: {cause}."]
    else:
        notes = ["Rows were read as true classes and columns as predictions. --transpose switches that."]
    grid = _finite(grid, path.name)
    if not fractions and (inner := _without_totals(grid)).values.shape != grid.values.shape:
        grid, notes = inner, [*notes, "The totals at the matrix's edge were recognised by their sums, and left out."]
    values, names = _square(grid, path.name)
    cells = values.tocoo()
    if not cells.nnz or cells.data.min() < 0 or cells.data.max() > 1e15:
        raise AtlasError(
            f"{path.name} has negative or vast values, or only zeros. It must hold counts or row fractions."
        )
    if not fractions and (cells.data % 1 == 0).all():
        count = cells.data.astype(np.int64)
    elif _sums_to_one(values):
        count = cells.data / values.sum(1)[cells.row]
    else:
        advice = f"Its columns do: {'drop' if transpose else 'add'} --transpose." if _sums_to_one(values.T) else ""
        raise AtlasError(f"{path.name} holds no whole counts, and its rows do not sum to 1. {advice}".strip())
    return Matrix(Confusions.of(values.shape[0], cells.row, cells.col, count), names, notes)


def _load(path: Path) -> Grid:
    """Some rows at a time. The pages of a mapped file would count as memory."""
    with reading(path):
        values = np.load(path, mmap_mode="r", allow_pickle=False)
        if values.ndim != 2 or values.dtype.kind not in "iuf" or not 0 < max(values.shape) <= min(values.shape) + 1:
            raise _no_square(path.name, values)
        check_class_count(min(values.shape))
        by_column = values.flags.f_contiguous and not values.flags.c_contiguous
        height, width = values.shape[::-1] if by_column else values.shape
        step, parts = max(_CHUNK_BYTES // (max(width, 1) * values.itemsize), 1), []
        with path.open("rb") as file:
            file.seek(values.offset)
            for start in range(0, height, step):
                chunk = np.fromfile(file, values.dtype, min(step, height - start) * width)
                filled = np.flatnonzero(chunk != 0)
                parts.append((start * width + filled, chunk[filled].astype(float)))
    places, numbers = map(np.concatenate, zip(*parts, strict=True))
    grid = Grid(sparse.csr_array((numbers, np.divmod(places, width)), shape=(height, width)))
    return grid.transposed() if by_column else grid


def _no_square(file: str, values: np.ndarray | sparse.csr_array) -> AtlasError:
    return AtlasError(
        f"{file} holds {'×'.join(map(str, values.shape))} values of type {values.dtype}. "
        "A confusion matrix is a square of numbers."
    )


def _finite(grid: Grid, file: str) -> Grid:
    """Normalising a class that has no samples leaves a whole row of NaN. Any other is a number that was lost."""
    cells, (height, width) = grid.values.tocoo(), grid.values.shape
    lost = ~np.isfinite(cells.data)
    empty = np.bincount(cells.row[np.isnan(cells.data)], minlength=height) == width
    values = sparse.csr_array((cells.data[~lost], (cells.row[~lost], cells.col[~lost])), shape=cells.shape)
    if empty.any() and _sums_to_one(values):
        lost &= ~empty[cells.row]
    if lost.any():
        true, predicted = cells.row[lost][0], cells.col[lost][0]
        raise AtlasError(
            f"{file} has {cells.data[lost][0]} for {grid.rows[true] if grid.rows else true} taken for "
            f"{grid.columns[predicted] if grid.columns else predicted}. Put the count in that cell, or 0."
        )
    return Grid(values, grid.rows, grid.columns)


def _without_totals(grid: Grid) -> Grid:
    """A first or last row that is the sum of the others is their total, under any name, and so is such a column."""

    def total(values: sparse.csr_array) -> int | None:
        ends = (values.shape[0] - 1, 0) if values.shape[0] > 2 else ()
        return next((at for at in ends if np.allclose(2 * values[[at]].toarray(), values.sum(0), 1e-9)), None)

    row, column = total(grid.values), total(grid.values.T.tocsr())
    rows, columns = grid.values.shape
    # In a square with one side's sums only, that is chance, unless its name is on that side alone.
    if rows == columns and None in (row, column) and _keys(grid.rows) == _keys(grid.columns):
        return grid
    return grid.without(row, column)


def _keys(names: list[str] | None) -> list[str]:
    return sorted(label_key(name).casefold() for name in names or ())


def _square(grid: Grid, file: str) -> tuple[sparse.csr_array, list[str] | None]:
    """Columns are matched to rows by name. A class that was never predicted may lack its column."""
    values, rows, columns = grid.values, grid.rows, grid.columns
    if rows is None or columns is None:
        if values.shape[0] != values.shape[1] or values.shape[0] < 2:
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
        cells = values.tocoo()
        values = sparse.csr_array((cells.data, (cells.row, np.array(order)[cells.col])), shape=(len(rows), len(rows)))
    for at, name in enumerate(rows):
        if not _SUMMARY.fullmatch(name) or len(rows) == 2:
            continue
        if (values[:, [at]].toarray().ravel() >= values.max(1).toarray().ravel()).mean() > 0.5:
            raise AtlasError(
                f"{name!r} in {file} looks like totals, but is not the sum of the rest. Remove or correct it."
            )
    return values, rows


def _sums_to_one(values: sparse.sparray) -> bool:
    sums = values.sum(1)
    return any(np.allclose(sums[sums > 0], whole, rtol=0.05) for whole in (1, 100))
