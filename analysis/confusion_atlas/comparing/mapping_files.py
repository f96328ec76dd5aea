"""Reading a user's mapping between two sets of classes."""

import csv
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from confusion_atlas.comparing.mapping import BOTH, Renaming, mapping_of_pairs
from confusion_atlas.importers.class_files import label_key
from confusion_atlas.importers.sheets import heading, read_json, read_sheet
from confusion_atlas.values.errors import AtlasError
from confusion_atlas.values.names import composed

_OLD_HEADINGS = ("class", "from", "old", "before", "source", "original", "fine")
_NEW_HEADINGS = ("scoredas", "to", "new", "after", "target", "merged", "coarse")


def read_mapping(source: Path | Mapping[Any, Any], classes: Collection[str]) -> list[Renaming]:
    """The mapping in a dict, a JSON object, or a table of two columns with an optional ``side``.

    ``classes`` are those of both sides.
    """
    if isinstance(source, Path) and source.suffix.lower() != ".json":
        sheet = read_sheet(source, lambda cells: sum(map(bool, cells)) >= 2)
        return _mapping_of_sheet(sheet, source.name, classes)
    pairs = read_json(source) if isinstance(source, Path) else source
    if not isinstance(pairs, Mapping) or not all(_is_name(new) for new in pairs.values()):
        raise AtlasError('A mapping gives each old class its new name, as in {"cat": "pet", "dog": "pet"}.')
    spell = class_speller(classes)
    return mapping_of_pairs((spell(old), spell(new)) for old, new in pairs.items())


def mapping_of_text(text: str, classes: Collection[str]) -> list[Renaming]:
    """The mapping in what was typed, or pasted from a spreadsheet."""
    lines = csv.reader(text.splitlines(), delimiter="\t" if "\t" in text else ",", skipinitialspace=True)
    rows = {number: [cell.strip() for cell in row] for number, row in enumerate(lines, 1) if any(row)}
    if not rows:
        return []
    sheet = pd.DataFrame(rows.values(), list(rows)).fillna("")
    return _mapping_of_sheet(sheet.iloc[1:].set_axis(sheet.iloc[0], axis=1), "the mapping", classes)


def class_speller(classes: Collection[str]) -> Callable[[Any], str]:
    """A function that spells a cell as the class that it means. A spreadsheet turns 1 into 1.0, and True into TRUE."""
    spellings = {label_key(name): name for name in classes} | {name: name for name in classes}

    def spell(cell: Any) -> str:
        name = composed(str(cell).strip())
        return spellings.get(name) or spellings.get(label_key(name), name)

    return spell


def _is_name(value: Any) -> bool:
    if isinstance(value, str):
        return value != ""
    return value is not None and not isinstance(value, Collection)


def _mapping_of_sheet(sheet: pd.DataFrame | None, source: str, classes: Collection[str]) -> list[Renaming]:
    header = [] if sheet is None else list(sheet.columns)
    side_columns = [position for position, title in enumerate(header) if heading(title) == "side"]
    class_columns = _class_columns(header, side_columns)
    if sheet is None or len(class_columns) != 2:
        raise AtlasError(f"A mapping needs two columns, as in class,scored_as. Give {source} those two.")

    spell = class_speller(classes)
    first_row = [header[position] for position in class_columns]
    left, right = map(heading, first_row)
    has_usual_titles = bool(side_columns) or (left in _OLD_HEADINGS and right in _NEW_HEADINGS)
    has_header = has_usual_titles or not any(spell(cell) in classes for cell in first_row)
    if has_header and left.startswith(_NEW_HEADINGS) and right.startswith(_OLD_HEADINGS):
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


def _class_columns(header: list[str], side_columns: list[int]) -> list[int]:
    """The positions of the columns that hold classes. Among more than two, their titles must tell."""
    titled = [position for position, title in enumerate(header) if title and position not in side_columns]
    usual = [position for position in titled if heading(header[position]).startswith(_OLD_HEADINGS + _NEW_HEADINGS)]
    return usual if len(usual) == 2 else titled
