"""A table's cells as a grid of numbers, with the names that stand along its sides."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

from confusion_atlas.importers.sheets import possible_headers
from confusion_atlas.values.errors import AtlasError

_PLAIN = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?%?|[-+]?(nan|inf)|", re.IGNORECASE | re.ASCII)
_GROUPED = re.compile(r"[1-9]\d{0,2}([.,'’\s])\d{3}(\1\d{3})*")
"""A whole number with separators between its thousands."""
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
        """The grid without that row and that column."""
        height, width = self.values.shape
        rows = [place for place in range(height) if place != row]
        columns = [place for place in range(width) if place != column]
        return Grid(
            self.values[rows][:, columns],
            self.rows and [self.rows[place] for place in rows],
            self.columns and [self.columns[place] for place in columns],
        )


def is_mostly_numbers(sheet: pd.DataFrame) -> bool:
    """Whether most cells are numbers, leaving aside one row and one column at the edges, which may be names."""
    numeric = _are_numbers(_cells(sheet))
    inner = (np.s_[1:], np.s_[:-1])
    return min(numeric.shape) > 1 and any(numeric[rows, columns].mean() > 0.5 for rows in inner for columns in inner)


def read_grid(path: Path) -> Grid:
    """The grid of a file that is a matrix."""
    title, first_line, sheet = _from_first_row(path)
    cells, lines = _names_first(_cells(sheet), [first_line, *sheet.index])
    corner = cells[0, 0]
    second_row_is_title = len(cells) > 2 and not any(cells[1, 1:]) and _SIDE.search(cells[1, 0])
    if second_row_is_title and _SIDE.search(corner):  # as pandas prints a cross-table: each side's title has a row
        corner = cells[1, 0]
        cells = np.delete(cells, 1, 0)
        del lines[1]

    numeric = _are_numbers(cells)
    has_side = numeric[1:, 0].mean() <= 0.5 or _names_itself(cells[0, 1:], cells[1:, 0], corner)
    has_top = _has_top(cells, numeric, has_side, corner)
    body = np.s_[int(has_top) :, int(has_side) :]
    if not numeric[body].all():
        row, column = np.argwhere(~numeric[body])[0]
        raise AtlasError(
            f"{path.name} looks like a matrix, but row {lines[row + has_top]} has {cells[body][row, column]!r}, which "
            "is no number. Apart from the classes' names along two sides, every cell must be one."
        )
    return Grid(
        sparse.csr_array(_numbers(cells[body], path.name)),
        list(cells[int(has_top) :, 0]) if has_side else None,
        list(cells[0, int(has_side) :]) if has_top else None,
        _names_predictions(corner if has_side and has_top else "", title),
    )


def _from_first_row(path: Path) -> tuple[str, int, pd.DataFrame]:
    """The title just above the first row that has two cells, that row's number, and the sheet from there on."""
    title = ""
    for number, header in enumerate(possible_headers(path), 1):
        if len(header.filled) >= 2:
            sheet = header.read()
            if sheet.empty:
                break
            return title, number, sheet
        title = "".join(header.filled)
    raise AtlasError(f"{path.name} has no rows below its first.")


def _cells(sheet: pd.DataFrame) -> np.ndarray:
    """Every cell as text, the header's too."""
    return np.vstack([list(sheet.columns), sheet.astype(str).to_numpy(object, na_value="")])


def _are_numbers(cells: np.ndarray) -> np.ndarray:
    codes, texts = pd.factorize(cells.ravel())
    numeric = np.array([bool(_PLAIN.fullmatch(text) or _GROUPED.fullmatch(text)) for text in texts])
    return numeric[codes].reshape(cells.shape)


def _names_first(cells: np.ndarray, lines: list[int]) -> tuple[np.ndarray, list[int]]:
    """The cells and their line numbers, with a last row or column of names moved to the front."""
    if _are_numbers(cells[0]).mean() > 0.5 > _are_numbers(cells[-1]).mean():
        cells = np.roll(cells, 1, 0)
        lines = [lines[-1], *lines[:-1]]
    words_last = _are_numbers(cells[1:, 0]).mean() > 0.5 > _are_numbers(cells[1:, -1]).mean()
    if words_last or _names_itself(cells[0, :-1], cells[1:, -1], cells[0, -1]):
        cells = np.roll(cells, 1, 1)
    return cells, lines


def _has_top(cells: np.ndarray, numeric: np.ndarray, has_side: bool, corner: str) -> bool:
    """Whether the first row holds names: words, the numbers that the side has, or a count above a square."""
    if not numeric[0, 1:].all():
        return True
    if has_side:
        return (not corner or not numeric[0, 0]) and _overlap(cells[0, 1:], cells[1:, 0])
    height, width = cells.shape
    counts = [[str(first + place) for place in range(width)] for first in (0, 1)]
    return list(cells[0]) in counts and height == width + 1


def _overlap(header: np.ndarray, side: np.ndarray) -> bool:
    """Whether the header's cells all differ, and most of them stand along the side too."""
    return len(set(header)) == len(header) and 2 * len(set(header) & set(side)) > len(header)


def _names_itself(header: np.ndarray, side: np.ndarray, corner: str) -> bool:
    """Whether numbers are classes and not counts: they stand on two sides of a corner that is no number."""
    return (not corner or not _PLAIN.fullmatch(corner)) and len(set(side)) == len(side) and _overlap(header, side)


def _names_predictions(corner: str, title: str) -> bool:
    """Whether the rows are predictions. The corner names the rows first; a word above the header names the columns."""
    if named := _SIDE.search(corner):
        points_right = re.match(r"[^/\\|,]*?(→|->|>)", corner[named.end() :]) is not None
        return bool(named["predicted"]) != points_right
    return _TRUE_TITLE.fullmatch(title) is not None


def _numbers(cells: np.ndarray, file: str) -> np.ndarray:
    """The cells as numbers, an empty one as 0. 1,000 and 1.000 are a thousand or one, and the other cells say which."""
    codes, texts = pd.factorize(cells.ravel())
    grouped = np.array([_GROUPED.fullmatch(text) is not None for text in texts])
    doubtful = grouped & np.array([_PLAIN.fullmatch(text) is not None for text in texts])

    def parsed(has_thousands: np.ndarray) -> np.ndarray:
        return np.array(list(map(_number, texts, has_thousands)))[codes].reshape(cells.shape)

    as_decimals = parsed(grouped & ~doubtful)
    if not doubtful.any() or _are_shares(as_decimals):
        return as_decimals
    marks = {text[-4] for text in texts[doubtful]}
    others = [text for text in texts[~doubtful] if text]
    if any(marks & set(text) and not _GROUPED.fullmatch(text) for text in others):
        return as_decimals
    if not others or len(marks) > 1:
        raise AtlasError(
            f"The cell {texts[doubtful][0]!r} of {file} may have a thousands separator or a decimal mark. "
            "Save the counts as plain digits."
        )
    return parsed(grouped)


def _number(text: str, has_thousands: bool) -> float:
    if has_thousands:
        return float(re.sub(r"\D", "", text))
    return float(text.rstrip("%").replace(",", ".") or 0)


def _are_shares(values: np.ndarray) -> bool:
    """Whether the rows or the columns sum to 1 or to 100, but for rounding to three decimals."""
    for axis in (0, 1):
        sums = values.sum(axis)
        if any(np.allclose(sums[sums > 0], whole, rtol=0.002) for whole in (1, 100)):
            return True
    return False
