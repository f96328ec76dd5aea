"""Tables with a row for each sample, or for each cell with its count."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from confusion_atlas.importers.class_files import check_class_count, label_key, natural_order
from confusion_atlas.importers.imported import DEFAULT_SPLIT
from confusion_atlas.importers.labels import IGNORED, PERHAPS_IGNORED, ScoreColumns
from confusion_atlas.importers.metadata import ID_HEADINGS, TEXT_HEADINGS, as_metadata, id_column, typed, typed_columns
from confusion_atlas.importers.score_columns import score_values, take_scores
from confusion_atlas.importers.sheets import LARGE_BYTES, heading, read_columns, reading
from confusion_atlas.values.errors import AtlasError, listing
from confusion_atlas.values.frames import OUTPUT
from confusion_atlas.values.names import MAX_CLASSES

_TRUE = ("true", "actual", "target", "groundtruth", "gold", "truth")
_PREDICTED = ("predicted", "pred", "prediction")
COLUMNS = {
    "true": (
        "label",
        "labels",
        "targets",
        "ytrue",
        *(w + end for w in _TRUE for end in ("", "label", "class")),
    ),
    "predicted": (
        "ypred",
        "preds",
        "predictions",
        *(w + end for w in _PREDICTED for end in ("", "label", "class")),
    ),
    "count": ("count",),
    "epoch": ("epoch",),
    "layer": ("layer",),
    "lambda": ("lambda", "λ"),
    "split": ("split",),
    "seed": ("seed",),
    "id": ID_HEADINGS,
    "text": TEXT_HEADINGS,
    "confidence": ("confidence",),
    "rater": ("rater",),
}
KEYS = ["epoch", "layer", "lambda", "split", "seed"]
_BINARY_SCORE = re.compile(r"(y|pred|predicted|positive)?(p|prob|proba|probability|score)(1|pos|positive|true)?")
_MOST = {"count": 1e15, "epoch": 1e15, "seed": 1e15, "lambda": 1, "confidence": 1}
_NO_NUMBER = ("", "nan", "na", "n/a", "#n/a", "null", "none")


@dataclass(frozen=True)
class Rows:
    """``table`` has the known columns, with every key filled in, and the metadata. ``scores`` go row for row."""

    table: pd.DataFrame
    scores: ScoreColumns | None


def read_predictions(path: Path, epoch: int, classes: list[str] | None) -> Rows | None:
    """``None`` if the file has no column of labels, or nothing to take the predictions from."""
    sheet = _read(path)
    if sheet is None:
        return None
    known = [name for name in COLUMNS if name in sheet]
    rows, further = sheet[known].copy(), sheet.drop(columns=known)
    if (twice := further.columns.duplicated()).any():
        raise AtlasError(f"{path.name} has two columns called {further.columns[twice][0]!r}. Rename or remove one.")
    labels = list(
        dict.fromkeys(label for name in ("true", "predicted") if name in rows for label in rows[name].unique())
    )
    check_class_count(len(labels))
    if "predicted" not in rows and _is_matrix(rows, further):
        return None
    scores, used = take_scores(further, labels, classes, "predicted" not in rows, path.name)
    if scores is None:
        scores, used = _binary_score(rows, further, labels, path.name)
    if scores is None and "predicted" not in rows:
        _explain_missing_scores(further, labels, path.name)
        return None

    for name in _MOST.keys() & set(rows):
        rows[name] = _numbers(rows[name], name, path)
    for name, default in zip(KEYS, (epoch, OUTPUT, np.nan, DEFAULT_SPLIT, 0), strict=True):
        rows[name] = rows[name].replace("", default) if name in rows else default
    further = further.drop(columns=used)
    file = None if "id" in rows else id_column(further.columns)
    if file is not None and not rows[KEYS].assign(file=further[file]).duplicated().any():
        rows["id"] = further.pop(file).astype("string")
    return Rows(rows.join(as_metadata(_without_row_numbers(typed_columns(further)))), scores)


def _read(path: Path) -> pd.DataFrame | None:
    # A column of ids or scores in the place of labels shows early, and is refused before a large file is read.
    large = path.suffix.lower() in (".csv", ".tsv", ".txt") and path.is_file() and path.stat().st_size > LARGE_BYTES
    for required in (["true", "predicted"], ["true"]):
        for rows in (5000, 2 * MAX_CLASSES) if large and _has_short_rows(path) else ():
            start = read_columns(path, COLUMNS, required, rows)
            check_class_count(found := 0 if start is None else pd.concat([start[name] for name in required]).nunique())
            if found < rows / 2:
                break
        if (sheet := read_columns(path, COLUMNS, required, numbers=True)) is not None:
            return sheet
    return None


def _has_short_rows(path: Path) -> bool:
    """Otherwise the first rows are most of the file."""
    with reading(path), path.open("rb") as file:
        return file.read(2**16).count(b"\n") >= 2**8


def _is_matrix(rows: pd.DataFrame, further: pd.DataFrame) -> bool:
    """A cross-table has a column of true labels too, but names each class once."""
    return "id" not in rows and rows["true"].is_unique and abs(len(rows) - further.shape[1]) <= max(1, len(rows) // 2)


def _binary_score(
    rows: pd.DataFrame, further: pd.DataFrame, labels: list[str], file: str
) -> tuple[ScoreColumns | None, list[str]]:
    """Beside predictions, a "score" may be their confidence. It is the second class's only if it decides them."""
    columns = [name for name in further if _BINARY_SCORE.fullmatch(heading(name))]
    keys = set(map(label_key, labels)) - {IGNORED}
    keys = keys - {PERHAPS_IGNORED} if len(keys) > 2 else keys
    if len(columns) != 1 or ("predicted" in rows and len(keys) != 2):
        return None, []
    if "predicted" in rows:
        score, second = typed(further[columns[0]]), rows["predicted"].map(label_key) == max(keys, key=natural_order)
        if score.dtype.kind != "f" or not score.between(0, 1).all() or not score[second].min() >= score[~second].max():
            return None, []
    return ScoreColumns(score_values(further[columns[0]], file)[:, None]), columns


def _explain_missing_scores(further: pd.DataFrame, labels: list[str], file: str) -> None:
    named = " ".join(further.columns).casefold()
    lacking = [label for label in labels if label.casefold() not in named]
    if lacking and len(labels) - len(lacking) > 1:
        raise AtlasError(
            f"{file} has no column of predictions, and no column of scores for {listing(map(repr, lacking))}. "
            "Add one for every class, or correct those labels."
        )


def _without_row_numbers(further: pd.DataFrame) -> pd.DataFrame:
    """pandas and R write their index as a column without a name."""
    for name in {"", "Unnamed: 0"} & set(further):
        column = further[name]
        numbers = column.dtype.kind in "iu" and column.iloc[0] <= 1 and (np.diff(column) == 1).all()
        further = further.drop(columns=name) if numbers else further.rename(columns={name: "(index)"})
    return further


def _numbers(column: pd.Series, name: str, path: Path) -> pd.Series:
    whole = _MOST[name] > 1
    codes, texts = pd.factorize(column)
    values = pd.to_numeric(texts if whole else texts.str.replace(",", "."), errors="coerce").to_numpy(
        float, na_value=np.nan
    )
    good = (values >= 0) & (values <= _MOST[name])
    if whole:  # 1.000 is one to some and a thousand to others
        good &= (values == np.floor(values)) & ~texts.str.fullmatch(r"[1-9]\d*\.\d{3}")
    else:
        good |= texts.str.lower().isin(_NO_NUMBER)
    if not good.all():
        row = column.index[good[codes].argmin()]
        expected = "a whole number, in plain digits" if whole else "a number from 0 to 1"
        raise AtlasError(f"Row {row} of {path.name} has the {name} {column[row]!r}. It must be {expected}.")
    return pd.Series(values.astype(np.int64 if whole else float)[codes], column.index)
