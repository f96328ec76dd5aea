"""A user's mapping between two sets of classes."""

import csv
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from confusion_atlas.comparing.mapping import BOTH, Rule, rules_of_pairs
from confusion_atlas.importers.class_files import label_key
from confusion_atlas.importers.sheets import heading, read_json, read_sheet
from confusion_atlas.values.errors import AtlasError
from confusion_atlas.values.names import composed

_OLD = ("class", "from", "old", "before", "source", "original", "fine")
_NEW = ("scoredas", "to", "new", "after", "target", "merged", "coarse")


def read_mapping(source: Path | Mapping[Any, Any], classes: Collection[str]) -> list[Rule]:
    """From a dict, a JSON object, or a table of two columns with an optional ``side``. ``classes`` are both sides'."""
    if isinstance(source, Path) and source.suffix.lower() != ".json":
        return _of_sheet(read_sheet(source, lambda cells: sum(map(bool, cells)) >= 2), source.name, classes)
    pairs = read_json(source) if isinstance(source, Path) else source
    if not isinstance(pairs, Mapping) or not all(_is_name(new) for new in pairs.values()):
        raise AtlasError('A mapping gives each old class its new name, as in {"cat": "pet", "dog": "pet"}.')
    known = _speller(classes)
    return rules_of_pairs((known(old), known(new)) for old, new in pairs.items())


def mapping_of_text(text: str, classes: Collection[str]) -> list[Rule]:
    """From what was typed, or pasted from a spreadsheet."""
    lines = csv.reader(text.splitlines(), delimiter="\t" if "\t" in text else ",", skipinitialspace=True)
    rows = {number: [cell.strip() for cell in row] for number, row in enumerate(lines, 1) if any(row)}
    if not rows:
        return []
    sheet = pd.DataFrame(rows.values(), list(rows)).fillna("")
    return _of_sheet(sheet.iloc[1:].set_axis(sheet.iloc[0], axis=1), "the mapping", classes)


def _is_name(value: Any) -> bool:
    return value is not None and value != "" and (isinstance(value, str) or not isinstance(value, Collection))


def _speller(classes: Collection[str]) -> Callable[[Any], str]:
    """A spreadsheet turns the class 1 into 1.0, and True into TRUE."""
    spellings = {label_key(name): name for name in classes} | {name: name for name in classes}

    def known(cell: Any) -> str:
        name = composed(str(cell).strip())
        return spellings.get(name) or spellings.get(label_key(name), name)

    return known


def _of_sheet(sheet: pd.DataFrame | None, source: str, classes: Collection[str]) -> list[Rule]:
    header, known = [] if sheet is None else list(sheet.columns), _speller(classes)
    sides = [at for at, name in enumerate(header) if heading(name) == "side"]
    named = [at for at, name in enumerate(header) if name and at not in sides]
    meant = [at for at in named if heading(header[at]).startswith(_OLD + _NEW)]
    named = meant if len(meant) == 2 < len(named) else named
    if sheet is None or len(named) != 2:
        raise AtlasError(f"A mapping needs two columns, as in class,scored_as. Give {source} those two.")
    first, second = (heading(header[at]) for at in named)
    titled = sides or (first in _OLD and second in _NEW) or not any(known(header[at]) in classes for at in named)
    if titled and first.startswith(_NEW) and second.startswith(_OLD):
        named.reverse()
    cells = sheet.iloc[:, named]
    if (blank := (cells == "").any(axis=1)).any():
        raise AtlasError(f"Row {blank.idxmax()} of {source} lacks a class. Fill it in or remove the row.")
    rows = [[header[at] for at in named]] * (not titled) + cells.to_numpy().tolist()
    pairs = [(known(old), known(new)) for old, new in rows]
    if not sides:
        return rules_of_pairs(pairs)
    return [Rule(*pair, side.casefold() or BOTH) for pair, side in zip(pairs, sheet.iloc[:, sides[0]], strict=True)]
