"""Class lists and groupings, and matching labels to classes."""

import json
import re
import unicodedata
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
_FRACTION = re.compile(r"-?\d*[.,]\d*[1-9]\d*(e-?\d+)?", re.IGNORECASE)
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
    parts = re.split(r"(\d{1,18})", name, flags=re.ASCII)  # text and numbers, in turn
    return [(int(part), "") if place % 2 else (0, part) for place, part in enumerate(parts)], name


def label_key(label: str) -> str:
    """A key that is equal for the spellings that a label picks up through floats and booleans: 1, 1.0, True."""
    number = _WHOLE_NUMBER.fullmatch(label)
    return number[1] if number else _TRUTH.get(label.casefold(), label)


def is_fraction(label: str) -> bool:
    return _FRACTION.fullmatch(label) is not None


def is_number(label: str) -> bool:
    """Whether a label is a number or a truth value."""
    return _WHOLE_NUMBER.fullmatch(label_key(label)) is not None or is_fraction(label)


def encode_labels(labels: pd.Series, classes: list[str] | None) -> tuple[np.ndarray, list[str]]:
    """Text labels as class indices, and the classes. Given ``classes``, labels are their names or indices."""
    codes, uniques = pd.factorize(labels)
    check_class_count(len(uniques))
    names = [composed(str(label)) for label in uniques]
    keys = list(map(label_key, names))
    are_numbers = all(map(_WHOLE_NUMBER.fullmatch, keys))
    if classes is None:
        names = _one_spelling(names, keys) if are_numbers else names
        classes = sorted(set(names), key=natural_order)

    index = {name: place for place, name in enumerate(distinct(classes))}
    if are_numbers and not set(names) <= set(index):
        names = keys
        index = {label_key(name): place for name, place in index.items()}
        if not set(keys) <= set(index):
            index = {key: int(key) for key in keys if 0 <= int(key) < len(classes)}
    _refuse_unknown([name for name in names if name not in index], classes)
    return np.array([index[name] for name in names], dtype=np.int64)[codes], classes


def _one_spelling(labels: list[str], keys: list[str]) -> list[str]:
    """Labels that are numbers or truth values, with one spelling for each."""
    words = {key: label for key, label in zip(keys, labels, strict=True) if label.casefold() in _TRUTH}
    if words and not set(keys) <= set(_TRUTH.values()):
        return labels  # True beside 2 is a name like any other
    if all(label.casefold() in _TRUTH for label in labels):
        return [words[key] for key in keys]
    return keys


def _refuse_unknown(labels: list[str], classes: list[str]) -> None:
    if not labels:
        return
    repeats = Counter(classes)
    for label in labels:
        if repeats[label] > 1:
            raise AtlasError(f"Several classes are called {label!r}. Use class indices as labels, to keep them apart.")
    raise AtlasError(
        f"These labels are not among the {len(classes)} classes given: {listing(map(repr, labels))}. "
        f"Labels must be names from the list, or indices from 0 to {len(classes) - 1}."
    )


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
    twice = sheet["class"].duplicated()
    if twice.any():
        raise AtlasError(
            f"Row {twice.idxmax()} of {path.name} gives {sheet['class'][twice].iloc[0]!r} "
            "other groups than an earlier row. Keep one."
        )
    sheet = sheet.set_index("class")
    keys = []
    for index, shown in enumerate(distinct(classes)):
        listed = [spelling for spelling in (shown, classes[index], str(index)) if spelling in sheet.index]
        keys.append(listed[0] if listed else None)
    if not any(keys):
        raise AtlasError(
            f"{path.name} names none of the classes ({listing(classes, 3)}). It has: {listing(sheet.index, 3)}."
        )
    for name in sheet.columns:
        groups = sheet[name].to_dict()
        groupings[name] = [groups.get(key) or None for key in keys]
    return groupings


def class_notes(classes: list[str], groupings: Groupings) -> list[str]:
    """Notes on likely typing errors, which are taken as written all the same."""
    keys = {name: unicodedata.normalize("NFKC", name).casefold().rstrip(".") for name in classes}
    spellings = Counter(keys.values())
    alike = [name for name in classes if spellings[keys[name]] > 1]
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
