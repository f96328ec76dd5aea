"""The cells of an Excel workbook, as text."""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path

import pandas as pd

from confusion_atlas.importers.size_limits import MAX_ROWS, check_workbook_size


def read_worksheets(path: Path) -> Iterator[pd.DataFrame]:
    """Each sheet's rows and columns that hold anything, indexed by their row number.

    The empty ones are left out because one stray cell in a far corner spans billions.
    """
    import openpyxl  # a quarter of a second, which other files should not wait for

    check_workbook_size(path)
    with closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book:
        for sheet in book.worksheets:
            sheet.reset_dimensions()
            rows = {}
            for number, cells in enumerate(itertools.islice(sheet.iter_rows(values_only=True), MAX_ROWS), 1):
                if filled := _filled_cells(cells):
                    rows[number] = filled
            columns = sorted(set().union(*rows.values()))
            # Cells along a diagonal would still make a grid that is nearly all empty, and too large to hold.
            if len(rows) * len(columns) > 10 * sum(map(len, rows.values())) + 10**7:
                raise ValueError(
                    f"the cells of its sheet {sheet.title!r} are scattered. Clear those outside the table."
                )
            grid = [[row.get(column, "") for column in columns] for row in rows.values()]
            yield pd.DataFrame(grid, list(rows), dtype=object)


def _filled_cells(cells: Sequence[object]) -> dict[int, str]:
    """The text of each cell that has a value, by its column."""
    texts = {}
    for column, cell in enumerate(cells):
        if isinstance(cell, float) and cell.is_integer():
            texts[column] = str(int(cell))
        elif cell is not None:
            texts[column] = str(cell)
    return texts
