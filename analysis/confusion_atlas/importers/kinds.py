"""What kind of file something is. That is decided here, once, and only that kind's reader then sees the file."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from confusion_atlas.importers.columns import Named, candidates, may_have_role
from confusion_atlas.importers.grids import is_mostly_numbers
from confusion_atlas.importers.logs import is_neo
from confusion_atlas.importers.records import table_of_json
from confusion_atlas.importers.score_columns import says_score
from confusion_atlas.importers.sheets import (
    JSON_SUFFIXES,
    ColumnTest,
    Header,
    format_of,
    header_of_records,
    heading,
    possible_headers,
    read_json,
    reading,
)
from confusion_atlas.values.errors import AtlasError

_BOX_KEYS = {"bbox", "bboxes", "boxes", "segmentation", "rectanglelabels", "polygonlabels"}
"""What COCO, torchvision and Label Studio call the place of an object in an image."""
_BOX_COLUMN = re.compile(r"(bbox|boxes)\w*|xmin|xcenter")
_SAMPLED_ENTRIES = 20


@dataclass(frozen=True)
class Input:
    """A file and its kind. ``content`` is the sheet of a table of predictions, or the JSON of Neo's records."""

    path: Path
    kind: Literal["predictions", "matrix", "neo"]
    content: Any = None


def identify(path: Path, named: Named) -> Input:
    """The file's kind. A table is one of predictions if it has a column of them, or is not shaped like a matrix."""
    if format_of(path) == ".npy":
        return Input(path, "matrix")

    def may_be_numbers(column: str) -> bool:
        return not may_have_role(column, named)

    if format_of(path) in JSON_SUFFIXES:
        content = read_json(path)
        if is_neo(content):
            return Input(path, "neo", content)
        if _has_boxes(content) and not _lists_classified_crops(_json_columns(content), named):
            raise _object_detection(path)
        with reading(path):
            header = header_of_records(table_of_json(content), may_be_numbers)
    else:
        header = _best_header(path, named, may_be_numbers)

    has_boxes = any(_BOX_COLUMN.fullmatch(heading(cell)) for cell in header.cells)
    if has_boxes and not _lists_classified_crops(header.cells, named):
        raise _object_detection(path)
    sheet = header.read()
    if named or _names_both_sides(header.cells, named) or not _is_matrix(sheet):
        return Input(path, "predictions", sheet)
    return Input(path, "matrix")


def _names_both_sides(cells: list[str], named: Named) -> bool:
    return bool(candidates("true", cells, named) and candidates("predicted", cells, named))


def _best_header(path: Path, named: Named, may_be_numbers: ColumnTest) -> Header:
    """The first row that names labels and predictions, else the first that names labels, else the first of all."""
    with_labels = None
    first = None
    for header in possible_headers(path, may_be_numbers):
        if len(header.filled) < 2:
            continue
        if _names_both_sides(header.cells, named):
            return header
        # Below the first row, a name among counts is that of a matrix's class which happens to be called "target".
        is_matrix_row = first is not None and len(header.cells) == len(first.cells) and _is_counts(header.cells[1:])
        if candidates("true", header.cells, named) and not is_matrix_row:
            with_labels = with_labels or header
        first = first or header
    best = with_labels or first
    if best is None:
        raise AtlasError(
            f"{path.name} is neither a table of predictions nor a matrix: none of its first rows has two cells. "
            "Separate the columns with commas, semicolons or tabs."
        )
    return best


def _is_counts(cells: list[str]) -> bool:
    return all(cell.isdecimal() or not cell for cell in cells)


def _is_matrix(sheet: pd.DataFrame) -> bool:
    """Whether a sheet is a block of numbers that is about square, or counts under names that its side repeats.

    A table with a score for each class can be square too, but it has ids, or lists a label twice.
    """
    if sheet.empty:
        return False
    header = list(sheet.columns)
    side = sheet.iloc[:, 0].astype(str)
    # Totals, titles and classes that were never predicted keep a matrix from being exactly square.
    about_square = abs(len(sheet) - len(header[1:])) <= max(2, len(sheet) // 2)
    if side.is_unique and set(header[1:]) <= set(side):
        return about_square or _is_counts(sheet.iloc[0, 1:].astype(str).tolist())
    if not about_square or candidates("id", header, {}):
        return False
    labels = sheet[candidates("true", header, {})]
    if not labels.empty and labels.duplicated().any():
        return False
    return is_mostly_numbers(sheet)


def _json_columns(content: Any) -> list[str]:
    """The names that JSON would have as a table's columns."""
    names = content.get("columns") if isinstance(content, dict) else content[0]
    return [str(name) for name in names] if isinstance(names, list | dict) else []


def _lists_classified_crops(cells: list[str], named: Named) -> bool:
    """Whether a table with boxes has a label for each of them, and a prediction or a score for several classes."""
    has_scores = sum(map(says_score, cells)) > 1 and candidates("true", cells, named)
    return bool("true" in named or has_scores or _names_both_sides(cells, named))


def _has_boxes(content: Any) -> bool:
    """Whether JSON gives the places of objects. The first entries of each list stand for the rest."""
    if isinstance(content, list):
        return any(map(_has_boxes, content[:_SAMPLED_ENTRIES]))
    if isinstance(content, dict):
        return bool(_BOX_KEYS & content.keys()) or any(map(_has_boxes, content.values()))
    return False


def _object_detection(path: Path) -> AtlasError:
    return AtlasError(
        f"{path.name} holds boxes or outlines, as for object detection, and not one class for each sample. Match the "
        "predicted boxes to the true ones, and import a row for each pair with the columns true and predicted, or "
        "the confusion matrix that your detector's evaluation writes. If each row is a classified sample, add "
        "--column true=NAME."
    )
