"""A confusion matrix as people save it: with or without names and totals, and either way round."""

import re
from collections import Counter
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
_BACKGROUND_NOTE = (
    "The class background is never right, as in a detector's matrix, so it only collects misses. Its own row, the "
    "detections where there was no object, was left out."
)


@dataclass(frozen=True)
class Matrix:
    confusions: Confusions
    names: list[str] | None
    notes: list[str]


def read_matrix(path: Path, transpose: bool, fractions: bool = False) -> Matrix:
    """The matrix in a file, with true classes as rows. With ``fractions``, it holds row fractions and no totals."""
    grid = _load(path) if path.suffix.lower() == ".npy" else read_grid(path)
    if transpose or grid.rows_are_predictions:
        cause = "--transpose says so" if transpose else "the file says so"
        notes = [f"Columns were read as true classes and rows as predictions: {cause}."]
        grid = grid.transposed()
    else:
        notes = ["Rows were read as true classes and columns as predictions. --transpose switches that."]
    grid = _finite(grid, path.name)
    inner = grid if fractions else _without_totals(grid)
    if inner.values.shape != grid.values.shape:
        notes.append("The totals at the matrix's edge were recognised by their sums, and left out.")
    values, names = _square(inner, path.name)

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
    last = values.shape[0] - 1
    if names and names[last].casefold() == "background" and not values[last, last] and last in cells.row:
        count = np.where(cells.row == last, 0, count)
        notes.append(_BACKGROUND_NOTE)
    return Matrix(Confusions.of(values.shape[0], cells.row, cells.col, count), names, notes)


def _load(path: Path) -> Grid:
    """The grid of a ``.npy`` file, read some rows at a time. The pages of a mapped file would count as memory."""
    places = []
    numbers = []
    with reading(path):
        values = np.load(path, mmap_mode="r", allow_pickle=False)
        if values.ndim != 2 or values.dtype.kind not in "iuf" or not 0 < max(values.shape) <= min(values.shape) + 1:
            raise _no_square(path.name, values)
        check_class_count(min(values.shape))
        by_column = values.flags.f_contiguous and not values.flags.c_contiguous
        height, width = values.shape[::-1] if by_column else values.shape
        step = max(_CHUNK_BYTES // (max(width, 1) * values.itemsize), 1)
        with path.open("rb") as file:
            file.seek(values.offset)
            for start in range(0, height, step):
                chunk = np.fromfile(file, values.dtype, min(step, height - start) * width)
                filled = np.flatnonzero(chunk != 0)
                places.append(start * width + filled)
                numbers.append(chunk[filled].astype(float))
    rows, columns = np.divmod(np.concatenate(places), width)
    grid = Grid(sparse.csr_array((np.concatenate(numbers), (rows, columns)), shape=(height, width)))
    return grid.transposed() if by_column else grid


def _no_square(file: str, values: np.ndarray | sparse.csr_array) -> AtlasError:
    return AtlasError(
        f"{file} holds {'×'.join(map(str, values.shape))} values of type {values.dtype}. "
        "A confusion matrix is a square of numbers."
    )


def _finite(grid: Grid, file: str) -> Grid:
    """The grid without the rows of NaN that normalising a class without samples leaves. Any other NaN is refused."""
    cells = grid.values.tocoo()
    height, width = cells.shape
    lost = ~np.isfinite(cells.data)
    all_nan = np.bincount(cells.row[np.isnan(cells.data)], minlength=height) == width
    values = sparse.csr_array((cells.data[~lost], (cells.row[~lost], cells.col[~lost])), shape=cells.shape)
    if all_nan.any() and _sums_to_one(values):
        lost &= ~all_nan[cells.row]
    if lost.any():
        true = cells.row[lost][0]
        predicted = cells.col[lost][0]
        raise AtlasError(
            f"{file} has {cells.data[lost][0]} for {grid.rows[true] if grid.rows else true} taken for "
            f"{grid.columns[predicted] if grid.columns else predicted}. Put the count in that cell, or 0."
        )
    return Grid(values, grid.rows, grid.columns)


def _without_totals(grid: Grid) -> Grid:
    """The grid without a first or last row that is the sum of the others, under any name, and without such a column."""
    row = _total_row(grid.values)
    column = _total_row(grid.values.T.tocsr())
    height, width = grid.values.shape
    # In a square with one side's sums only, that is chance, unless its name is on that side alone.
    if height == width and None in (row, column) and _keys(grid.rows) == _keys(grid.columns):
        return grid
    return grid.without(row, column)


def _total_row(values: sparse.csr_array) -> int | None:
    height = values.shape[0]
    if height > 2:
        for row in (height - 1, 0):
            if np.allclose(2 * values[[row]].toarray(), values.sum(0), 1e-9):
                return row
    return None


def _key(name: str) -> str:
    return label_key(name).casefold()


def _keys(names: list[str] | None) -> list[str]:
    return sorted(map(_key, names or ()))


def _square(grid: Grid, file: str) -> tuple[sparse.csr_array, list[str] | None]:
    """The square matrix, and its classes where the grid names them."""
    values = grid.values
    if grid.rows is None or grid.columns is None:
        if values.shape[0] != values.shape[1] or values.shape[0] < 2:
            raise _no_square(file, values)
        return values, grid.rows or grid.columns
    if grid.rows != grid.columns:
        places = _rows_of_columns(grid.rows, grid.columns, file)
        cells = values.tocoo()
        size = len(grid.rows)
        values = sparse.csr_array((cells.data, (cells.row, places[cells.col])), shape=(size, size))
    _refuse_false_totals(values, grid.rows, file)
    return values, grid.rows


def _rows_of_columns(rows: list[str], columns: list[str], file: str) -> np.ndarray:
    """The row that has each column's name. A class that was never predicted may lack its column."""
    key = str if set(columns) <= set(rows) else _key
    row_of = {key(name): place for place, name in enumerate(rows)}
    places = [row_of.get(key(name), -1) for name in columns]
    uses = Counter(places)
    unmatched = [name for name, place in zip(columns, places, strict=True) if place < 0 or uses[place] > 1]
    without_column = [name for place, name in enumerate(rows) if place not in uses]
    unmatched += without_column if unmatched else filter(_SUMMARY.fullmatch, without_column)
    if unmatched or len(row_of) < len(rows):
        raise AtlasError(
            f"The rows of {file} must name the same classes as the header, once each, but these stand on one side "
            f"only or twice: {listing(map(repr, unmatched or rows))}. Remove what is no class, and give a class "
            "without samples a row of zeros."
        )
    return np.array(places)


def _refuse_false_totals(values: sparse.csr_array, names: list[str], file: str) -> None:
    """Refuse a column that is called like totals and is the highest of most rows, although it is not their sum."""
    for place, name in enumerate(names):
        if _SUMMARY.fullmatch(name) and len(names) > 2:
            is_highest = values[:, [place]].toarray().ravel() >= values.max(1).toarray().ravel()
            if is_highest.mean() > 0.5:
                raise AtlasError(
                    f"{name!r} in {file} looks like totals, but is not the sum of the rest. Remove or correct it."
                )


def _sums_to_one(values: sparse.sparray) -> bool:
    """Whether the rows sum to 1 or to 100. Fractions are often saved with two decimals, which loses the small ones."""
    sums = values.sum(1)
    return any(np.allclose(sums[sums > 0], whole, rtol=0.05) for whole in (1, 100))
