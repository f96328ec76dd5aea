"""Class lists and groupings, and matching labels to classes."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from confusion_atlas.importers.sheets import read_columns, read_lines
from confusion_atlas.runs.bundled import bundled
from confusion_atlas.values.errors import AtlasError, listing
from confusion_atlas.values.names import MAX_CLASSES, Groupings, composed, distinct

_CLASS_COLUMN = {"class": ("class", "classname", "name", "label", "finelabel")}
_WHOLE_NUMBER = re.compile(r"\+?(-?\d{1,18})([.,]0{0,2})?", re.ASCII)
_TRUTH = {"false": "0", "true": "1"}


def read_classes(classes: Path | Sequence[str] | None) -> list[str] | None:
    """Names in the order of the model's outputs: a file with one on each line, or the names themselves."""
    if classes is None:
        return None
    names = read_lines(classes) if isinstance(classes, Path) else [composed(str(name)) for name in classes]
    if len(names) < 2:
        raise AtlasError(f"The list of classes has {len(names)} names. Give two or more, one on each line.")
    check_class_count(len(names))
    return names


def check_class_count(count: int) -> None:
    if count > MAX_CLASSES:
        raise AtlasError(
            f"There are at least {count:,} classes, and the limit is {MAX_CLASSES:,}. "
            "Check that the labels are classes, and not scores or ids."
        )


def natural_order(name: str) -> tuple[list[tuple[int, str]], str]:
    """A sort key that puts ``layer2`` before ``layer10``."""
    parts = re.split(r"(\d{1,18})", name, flags=re.ASCII)
    return [(int(part), "") if at % 2 else (0, part) for at, part in enumerate(parts)], name


def label_key(label: str) -> str:
    """Equal for the spellings that a label picks up on its way through floats and booleans: 1, 1.0, True."""
    number = _WHOLE_NUMBER.fullmatch(label)
    return number[1] if number else _TRUTH.get(label.casefold(), label)


def encode_labels(labels: pd.Series, classes: list[str] | None) -> tuple[np.ndarray, list[str]]:
    """Text labels as class indices, and the classes. Given ``classes``, labels are their names or indices."""
    codes, uniques = pd.factorize(labels)
    check_class_count(len(uniques))
    found = [composed(str(label)) for label in uniques]
    keys = list(map(label_key, found))
    numbers = all(map(_WHOLE_NUMBER.fullmatch, keys))
    if numbers and not set(found) <= set(classes or ()):
        words = {key: label for key, label in zip(keys, found, strict=True) if label.casefold() in _TRUTH}
        if classes is None and words and not set(keys) <= set(_TRUTH.values()):
            numbers = False  # True beside 2 is a name like any other
        elif classes is None and all(label.casefold() in _TRUTH for label in found):
            found = [words[key] for key in keys]
        else:
            found = keys
    classes = classes or sorted(set(found), key=natural_order)

    index = {name: at for at, name in enumerate(distinct(classes))}
    if numbers and not set(found) <= set(index):
        by_key = {label_key(name): at for name, at in index.items()}
        by_place = {key: int(key) for key in found if 0 <= int(key) < len(classes)}
        index = by_key if set(found) <= set(by_key) else by_place
    if strangers := [label for label in found if label not in index]:
        if twins := [label for label in strangers if Counter(classes)[label] > 1]:
            raise AtlasError(
                f"Several classes are called {twins[0]!r}. Use class indices as labels, to keep them apart."
            )
        raise AtlasError(
            f"These labels are not among the {len(classes)} classes given: {listing(map(repr, strangers))}. "
            f"Labels must be names from the list, or indices from 0 to {len(classes) - 1}."
        )
    return np.array([index[label] for label in found], dtype=np.int64)[codes], classes


def read_groupings(path: Path | None, classes: list[str]) -> Groupings:
    """The built-in groupings that fit ``classes``, and those of a table with a ``class`` column."""
    groupings = _built_in(classes)
    if path is None:
        return groupings
    sheet = read_columns(path, _CLASS_COLUMN, ["class"])
    if sheet is None or sheet.columns.duplicated().any() or "" in sheet.columns:
        raise AtlasError(
            f"{path.name} needs a header with a column called class, and a differently named column for each "
            "grouping, as in: class,superclass"
        )
    sheet = sheet.drop_duplicates()
    if (twice := sheet["class"].duplicated()).any():
        raise AtlasError(
            f"Row {twice.idxmax()} of {path.name} gives {sheet['class'][twice].iloc[0]!r} "
            "other groups than an earlier row. Keep one."
        )
    sheet = sheet.set_index("class")
    spellings = (distinct(classes), classes, [str(at) for at in range(len(classes))])
    keys = [next((key for key in options if key in sheet.index), None) for options in zip(*spellings, strict=True)]
    if not any(keys):
        raise AtlasError(
            f"{path.name} names none of the classes ({listing(classes, 3)}). It has: {listing(sheet.index, 3)}."
        )
    for name in sheet.columns:
        groups = sheet[name].to_dict()
        groupings[name] = [groups.get(key) or None for key in keys]
    return groupings


def class_notes(classes: list[str], groupings: Groupings) -> list[str]:
    """Likely slips of the pen, which are taken as written all the same."""
    spellings = Counter(name.casefold().rstrip(".") for name in set(classes))
    alike = [name for name in classes if spellings[name.casefold().rstrip(".")] > 1]
    notes = [f"These classes are spelt almost alike, and are kept apart: {listing(alike)}."] if alike else []
    for title, groups in groupings.items():
        if missing := [name for name, group in zip(classes, groups, strict=True) if group is None]:
            notes.append(f"These classes have no {title} ({len(missing)}): {listing(missing)}.")
    return notes


def _built_in(classes: list[str]) -> Groupings:
    groupings: Groupings = {}
    for name, groups in json.loads(bundled("groupings", "cifar100.json").read_bytes()).items():
        group_of = {member: group for group, members in groups.items() for member in members.split()}
        if set(classes) == set(group_of):
            groupings[name] = [group_of[member] for member in classes]
    return groupings
