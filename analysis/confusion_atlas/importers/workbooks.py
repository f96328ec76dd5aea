"""The cells of an Excel workbook, as text."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from pathlib import Path

import pandas as pd

from confusion_atlas.importers.size_limits import MAX_ROWS, check_workbook_size

_GRID_CELLS_PER_FILLED_CELL = 10
"""A large sheet counts as scattered, and not as a table, if fewer than about one in this many cells is filled."""
_SPARE_GRID_CELLS = 10**7
"""A grid of this size, 80 MB of references, is read however empty it is."""


def read_worksheets(path: Path) -> Iterator[pd.DataFrame]:
    """A table of text for each sheet, indexed by Excel's row numbers, with ``""`` for an empty cell.

    Empty rows and columns are left out, because one stray cell in a far corner would make a grid of billions of cells.
    """
    import openpyxl  # importing it takes a quarter of a second, which other formats should not wait for

    check_workbook_size(path)
    with closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book:
        for sheet in book.worksheets:
            sheet.reset_dimensions()  # or openpyxl trusts the size that the file states, which may be wrong
            rows = itertools.islice(sheet.iter_rows(values_only=True), MAX_ROWS)
            yield _table_of_rows(rows, sheet.title)


def _table_of_rows(rows: Iterable[Sequence[object]], sheet_title: str) -> pd.DataFrame:
    """One sheet's cells as text, without its empty rows and columns."""
    filled_rows = {}
    for row_number, cells in enumerate(rows, 1):
        if filled := _filled_cells(cells):
            filled_rows[row_number] = filled
    columns = sorted({column for row in filled_rows.values() for column in row})

    # Cells along a diagonal would still make a grid that is nearly all empty, and too large to hold.
    filled_count = sum(len(row) for row in filled_rows.values())
    grid_limit = _GRID_CELLS_PER_FILLED_CELL * filled_count + _SPARE_GRID_CELLS
    if len(filled_rows) * len(columns) > grid_limit:
        raise ValueError(f"the cells of its sheet {sheet_title!r} are scattered. Clear those outside the table.")

    grid = [[row.get(column, "") for column in columns] for row in filled_rows.values()]
    return pd.DataFrame(grid, index=list(filled_rows), dtype=object)


def _filled_cells(cells: Sequence[object]) -> dict[int, str]:
    """The text of each cell that has a value, by its column's index. A whole number has no ``.0``."""
    texts = {}
    for column, cell in enumerate(cells):
        if isinstance(cell, float) and cell.is_integer():
            texts[column] = str(int(cell))
        elif cell is not None:
            texts[column] = str(cell)
    return texts
