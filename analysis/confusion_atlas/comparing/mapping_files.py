"""Reading a user's mapping between two sets of classes."""

import csv
import re
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from confusion_atlas.comparing.mapping import BOTH, Renaming, mapping_of_pairs
from confusion_atlas.importers.class_files import label_key
from confusion_atlas.importers.sheets import heading, read_json, read_sheet
from confusion_atlas.values.errors import AtlasError
from confusion_atlas.values.names import composed

_OLD_WORDS = {"class", "label", "from", "old", "before", "source", "original", "fine"}
_NEW_WORDS = {"scored", "group", "to", "new", "after", "target", "merged", "coarse"}
"""The words that make a cell the title of the old or of the new classes. In "new class", the new one decides."""


def read_mapping(source: Path | Mapping[Any, Any], classes: Collection[str]) -> list[Renaming]:
    """The mapping in a dict, a JSON object, or a table of two columns with an optional ``side``.

    The sides are the two results that are compared, ``before`` and ``after``. ``classes`` are those of both.
    """
    if isinstance(source, Path) and source.suffix.lower() != ".json":
        sheet = read_sheet(source, is_header=_has_two_filled_cells)
        return _mapping_of_sheet(sheet, source.name, classes)
    pairs = read_json(source) if isinstance(source, Path) else source
    if not isinstance(pairs, Mapping) or not all(_is_name(new) for new in pairs.values()):
        raise AtlasError('A mapping gives each old class its new name, as in {"cat": "pet", "dog": "pet"}.')
    spell = class_speller(classes)
    return mapping_of_pairs((spell(old), spell(new)) for old, new in pairs.items())


def mapping_of_text(text: str, classes: Collection[str]) -> list[Renaming]:
    """The mapping in what was typed, or pasted from a spreadsheet."""
    delimiter = "\t" if "\t" in text else ","
    lines = csv.reader(text.splitlines(), delimiter=delimiter, skipinitialspace=True)
    rows = {number: [cell.strip() for cell in row] for number, row in enumerate(lines, 1) if any(row)}
    if not rows:
        return []
    grid = pd.DataFrame(rows.values(), index=list(rows)).fillna("")
    header = grid.iloc[0]
    sheet = grid.iloc[1:].set_axis(header, axis=1)
    return _mapping_of_sheet(sheet, "the mapping", classes)


def class_speller(classes: Collection[str]) -> Callable[[Any], str]:
    """A function that returns the class that a cell means, or the cell's own text if it means none of ``classes``.

    It is needed because a spreadsheet turns 1 into 1.0, and True into TRUE.
    """
    spellings = {label_key(name): name for name in classes}
    spellings |= {name: name for name in classes}  # an exact name wins, where both 1 and 1.0 are classes

    def spell(cell: Any) -> str:
        name = composed(str(cell).strip())
        return spellings.get(name) or spellings.get(label_key(name), name)

    return spell


def _has_two_filled_cells(cells: list[str]) -> bool:
    return len([cell for cell in cells if cell]) >= 2


def _is_name(value: Any) -> bool:
    """Whether the value can name a class: a scalar that is neither ``None`` nor empty text."""
    if isinstance(value, str):
        return value != ""
    return value is not None and not isinstance(value, Collection)


def _mapping_of_sheet(sheet: pd.DataFrame | None, source: str, classes: Collection[str]) -> list[Renaming]:
    """The mapping in a table, which errors call ``source``.

    The table's first row arrives as its column names, but counts as a pair of classes if it does not look like titles.
    """
    header = [] if sheet is None else list(sheet.columns)
    side_columns = [position for position, title in enumerate(header) if heading(title) == "side"]
    class_columns = _class_columns(header, side_columns)
    if sheet is None or len(class_columns) != 2:
        raise AtlasError(f"A mapping needs two columns, as in class,scored_as. Give {source} those two.")

    spell = class_speller(classes)
    first_row = [header[position] for position in class_columns]
    roles = [_role_of_title(cell) for cell in first_row]
    has_both_titles = bool(side_columns) or set(roles) == {"old", "new"}
    first_row_names_a_class = any(spell(cell) in classes for cell in first_row)
    has_header = has_both_titles or (any(roles) and not first_row_names_a_class)
    if roles == ["new", "old"]:
        class_columns.reverse()

    cells = sheet.iloc[:, class_columns]
    incomplete = (cells == "").any(axis=1)
    if incomplete.any():
        raise AtlasError(f"Row {incomplete.idxmax()} of {source} lacks a class. Fill it in or remove the row.")
    rows = cells.to_numpy().tolist()
    if not has_header:
        rows.insert(0, first_row)
    pairs = [(spell(old), spell(new)) for old, new in rows]
    if not side_columns:
        return mapping_of_pairs(pairs)
    sides = sheet.iloc[:, side_columns[0]]
    return [Renaming(old, new, side.casefold() or BOTH) for (old, new), side in zip(pairs, sides, strict=True)]


def _role_of_title(cell: str) -> Literal["old", "new"] | None:
    """Which classes the cell is a title for, or ``None`` if it is no title that we know."""
    words = {word.lower() for word in re.findall("[A-Z]?[a-z]+|[A-Z]+", cell)}
    if words & _NEW_WORDS:
        return "new"
    return "old" if words & _OLD_WORDS else None


def _class_columns(header: list[str], side_columns: list[int]) -> list[int]:
    """The positions of the columns that may hold classes: the two with usual titles, or else all that have a title."""
    titled = [position for position, title in enumerate(header) if title and position not in side_columns]
    usual = [position for position in titled if _role_of_title(header[position])]
    return usual if len(usual) == 2 else titled
