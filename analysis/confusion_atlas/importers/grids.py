"""A table's cells as a grid of numbers, with the names that stand along its sides."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

from confusion_atlas.importers.sheets import read_sheet
from confusion_atlas.values.errors import AtlasError

_PLAIN = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?%?|[-+]?(nan|inf)|", re.IGNORECASE | re.ASCII)
_GROUPED = re.compile(r"[1-9]\d{0,2}([.,'’\s])\d{3}(\1\d{3})*")
_SIDE = re.compile(r"(?P<predicted>pred|output)|true|truth|actual|reference|target|gold|observed", re.IGNORECASE)
_TRUE_TITLE = re.compile(r"(true|(ground )?truth|actual|reference|target|gold)( class(es)?| labels?)?", re.IGNORECASE)


@dataclass(frozen=True)
class Grid:
    """``values`` is sparse, so that memory follows the confusions and not the square of the classes."""

    values: sparse.csr_array
    rows: list[str] | None = None
    columns: list[str] | None = None
    rows_are_predictions: bool = False

    def transposed(self) -> "Grid":
        return Grid(self.values.T.tocsr(), self.columns, self.rows)

    def without(self, row: int | None, column: int | None) -> "Grid":
        rows, columns = (
            [at for at in range(n) if at != out] for n, out in zip(self.values.shape, (row, column), strict=True)
        )
        names = (side and [side[at] for at in kept] for side, kept in ((self.rows, rows), (self.columns, columns)))
        return Grid(self.values[rows][:, columns], next(names), next(names))


def read_grid(path: Path) -> Grid | None:
    """``None`` if the file is mostly text."""
    above: list[list[str]] = []

    def is_first_row(cells: list[str]) -> bool:
        above.append([cell for cell in cells if cell])
        return len(above[-1]) >= 2

    sheet = read_sheet(path, is_first_row)
    if sheet is None or sheet.empty:
        return None
    cells, lines = np.vstack([list(sheet.columns), sheet.to_numpy(object)]), [len(above), *sheet.index]
    numeric = _matching(cells, _PLAIN) | _matching(cells, _GROUPED)
    inner = (np.s_[1:], np.s_[:-1])
    if min(cells.shape) < 2 or max(numeric[rows, columns].mean() for rows in inner for columns in inner) < 0.55:
        return None
    # Names that stand last are moved to the front.
    if numeric[0].mean() > 0.5 > numeric[-1].mean():
        cells, numeric, lines = np.roll(cells, 1, 0), np.roll(numeric, 1, 0), [lines[-1], *lines[:-1]]
    if numeric[1:, 0].mean() > 0.5 > numeric[1:, -1].mean() or _names_itself(
        cells[0, :-1], cells[1:, -1], cells[0, -1]
    ):
        cells, numeric = np.roll(cells, 1, 1), np.roll(numeric, 1, 1)
    corner = cells[0, 0]
    if not any(cells[1, 1:]) and _SIDE.search(cells[1, 0]) and _SIDE.search(corner):  # each side's title has a row
        corner, cells, numeric, lines = cells[1, 0], np.delete(cells, 1, 0), np.delete(numeric, 1, 0), lines[1:]

    side = numeric[1:, 0].mean() <= 0.5 or _names_itself(cells[0, 1:], cells[1:, 0], corner)
    counted = list(cells[0]) in ([str(at + first) for at in range(cells.shape[1])] for first in (0, 1))
    top = not numeric[0, 1:].all() or (
        side and (not corner or not numeric[0, 0]) and _overlap(cells[0, 1:], cells[1:, 0])
    )
    top = top or (not side and counted and len(cells) == cells.shape[1] + 1)
    body = np.s_[int(top) :, int(side) :]
    if not numeric[body].all():
        row, column = np.argwhere(~numeric[body])[0]
        raise AtlasError(
            f"{path.name} looks like a matrix, but row {lines[row + top]} has {cells[body][row, column]!r}, which is "
            "no number. Apart from the classes' names along two sides, every cell must be one."
        )
    title = above[-2][0] if len(above) > 1 and len(above[-2]) == 1 else ""
    return Grid(
        sparse.csr_array(_numbers(cells[body], path.name)),
        list(cells[int(top) :, 0]) if side else None,
        list(cells[0, int(side) :]) if top else None,
        _names_predictions(corner if side and top else "", title),
    )


def _matching(cells: np.ndarray, pattern: re.Pattern[str]) -> np.ndarray:
    codes, texts = pd.factorize(cells.ravel())
    return np.array([pattern.fullmatch(text) is not None for text in texts])[codes].reshape(cells.shape)


def _overlap(header: np.ndarray, side: np.ndarray) -> bool:
    return len(set(header)) == len(header) and 2 * len(set(header) & set(side)) > len(header)


def _names_itself(header: np.ndarray, side: np.ndarray, corner: str) -> bool:
    """Numbered classes are told from counts by standing on two sides of a corner that is no number."""
    return (not corner or not _PLAIN.fullmatch(corner)) and len(set(side)) == len(side) and _overlap(header, side)


def _names_predictions(corner: str, title: str) -> bool:
    """Whether the rows are predictions. The corner names the rows first; a word above the header names the columns."""
    if named := _SIDE.search(corner):
        points_right = re.match(r"[^/\\|,]*?(→|->|>)", corner[named.end() :]) is not None
        return bool(named["predicted"]) != points_right
    return _TRUE_TITLE.fullmatch(title) is not None


def _numbers(cells: np.ndarray, file: str) -> np.ndarray:
    """An empty cell is 0. 1,000 and 1.000 are a thousand or one, and the other cells have to say which."""
    codes, texts = pd.factorize(cells.ravel())
    grouped = np.array([_GROUPED.fullmatch(text) is not None for text in texts])

    def read(thousands: np.ndarray) -> np.ndarray:
        plain = (re.sub(r"\D", "", t) if whole else t.rstrip("%") for t, whole in zip(texts, thousands, strict=True))
        return np.array([float(text.replace(",", ".") or 0) for text in plain])[codes].reshape(cells.shape)

    doubtful = grouped & np.array([_PLAIN.fullmatch(text) is not None for text in texts])
    as_decimals, others = read(grouped & ~doubtful), [text for text in texts[~doubtful] if text]
    if not doubtful.any():
        return as_decimals
    marks = {text[-4] for text in texts[doubtful]}
    shares = any(
        np.allclose(sums[sums > 0], whole, rtol=0.002) for sums in map(as_decimals.sum, (0, 1)) for whole in (1, 100)
    )
    if shares or any(marks & set(text) and not _GROUPED.fullmatch(text) for text in others):
        return as_decimals
    if not others or len(marks) > 1:
        raise AtlasError(
            f"The cell {texts[doubtful][0]!r} of {file} may have a thousands separator or a decimal mark. "
            "Save the counts as plain digits."
        )
    return read(grouped)
