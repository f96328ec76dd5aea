"""Reading a corrected label table, as the review saves it or as a person writes it."""

from pathlib import Path

import numpy as np
import pandas as pd

from confusion_atlas.importers.metadata import FILE_HEADINGS, ID_HEADINGS
from confusion_atlas.importers.sheets import read_columns
from confusion_atlas.values import names
from confusion_atlas.values.errors import AtlasError, unknown

DROPPED = -1
"""In the place of a label."""

_COLUMNS = {"sample": (*ID_HEADINGS, *FILE_HEADINGS), "label": ("label",), "decision": ("decision",)}
_CONFIRMATIONS = ("keep", "relabel")
_DECISIONS = (*_CONFIRMATIONS, "drop")
_UNDECIDED = ("", "disputed")


def read_label_table(path: Path, classes: list[str]) -> pd.DataFrame:
    """A row for each id, which is the index, with the columns ``label``, ``is_decision`` and ``is_confirmed``.

    The label is a class's index, or ``DROPPED``. In a table without a column of decisions every row is a decision,
    but none is confirmed, since nothing says that a person has looked at its sample.
    """
    sheet = read_columns(path, _COLUMNS, ["sample"])
    if sheet is None or "label" not in sheet:
        raise AtlasError(f"{path.name} needs a header with the columns sample and label.")
    has_decisions = "decision" in sheet
    decisions = sheet["decision"].str.casefold() if has_decisions else pd.Series("", sheet.index)
    if (is_unknown := ~decisions.isin(_DECISIONS + _UNDECIDED)).any():
        row = is_unknown.idxmax()
        raise AtlasError(
            f"Row {row} of {path.name} has the decision {sheet['decision'][row]!r}. "
            "Write keep, relabel or drop, or leave it empty."
        )
    rows = pd.DataFrame(
        {
            "id": _unescaped(sheet["sample"]).str.replace("\\", "/"),
            "label": _class_indices(path, _unescaped(sheet["label"]), decisions == "drop", classes),
            "is_decision": decisions.isin(_DECISIONS) if has_decisions else True,
            "is_confirmed": decisions.isin(_CONFIRMATIONS),
        }
    )
    distinct_rows = rows.drop_duplicates(["id", "label"])
    if (is_repeat := distinct_rows["id"].duplicated()).any():
        twice = distinct_rows["id"][is_repeat].iloc[0]
        raise AtlasError(f"{path.name} gives the sample {twice!r} several labels. Keep one.")
    return rows.groupby("id", sort=False).max()


def _unescaped(cells: pd.Series) -> pd.Series:
    """The cells without the apostrophe that an export puts before whatever a spreadsheet would take for a formula."""
    return cells.str.replace(r"^'([=+\-@])", r"\1", regex=True)


def _class_indices(path: Path, labels: pd.Series, is_dropped: pd.Series, classes: list[str]) -> np.ndarray:
    if (is_blank := (labels == "") & ~is_dropped).any():
        raise AtlasError(
            f"Row {is_blank.idxmax()} of {path.name} has no label. "
            "Fill it in, or write drop in a column called decision."
        )
    known = names.distinct(classes)
    indices = pd.Index(known).get_indexer(labels)
    if (is_unknown := (indices < 0) & ~is_dropped).any():
        row = is_unknown.idxmax()
        raise AtlasError(f"Row {row} of {path.name}: {unknown('class', labels[row], known)}")
    return np.where(is_dropped, DROPPED, indices)
