"""Labels and class scores, from arrays or from a table's columns, as class indices and probabilities."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy.special import expit

from confusion_atlas.importers.class_files import encode_labels, label_key
from confusion_atlas.values.errors import AtlasError, listing
from confusion_atlas.values.names import composed, distinct
from confusion_atlas.values.scores import Scores

IGNORED, PERHAPS_IGNORED = "-100", "-1"
ROUNDING = 0.03
"""How far from 1 a row of rounded probabilities may sum."""


@dataclass(frozen=True)
class ScoreColumns:
    """(samples, columns) numbers. ``names`` are the columns' classes, if known. One column is a binary score."""

    values: np.ndarray
    names: list[str] | None = None


@dataclass(frozen=True)
class Labelled:
    """The arrays have an entry for each of ``rows``, the samples that are not to be ignored.

    ``guesses`` are the notes on what had to be assumed.
    """

    classes: list[str]
    rows: np.ndarray
    true: np.ndarray
    predicted: np.ndarray | None = None
    confidence: np.ndarray | None = None
    scores: Scores | None = None
    notes: list[str] = field(default_factory=list)
    guesses: list[str] = field(default_factory=list)


def label_samples(
    true: pd.Series,
    predicted: pd.Series | None,
    columns: ScoreColumns | None,
    classes: list[str] | None,
    threshold: float = 0.5,
) -> Labelled:
    """Without ``predicted``, the prediction is the class with the highest score."""
    rows, notes = _counted_rows(true, columns, classes)
    if len(rows) < len(true):
        true, predicted = true.iloc[rows], None if predicted is None else predicted.iloc[rows]
        columns = None if columns is None else ScoreColumns(columns.values[rows], columns.names)
    guesses: list[str] = []
    if columns is not None:
        classes, guesses = (classes, []) if classes else _classes_of(true, columns)
        if columns.names is not None:
            _refuse_unscored(true, columns.names, classes)
    codes, classes = _encoded([true] if predicted is None else [true, predicted], classes)
    labels, taken_for = codes[: len(rows)], None if predicted is None else codes[len(rows) :]
    if columns is None:
        return Labelled(classes, rows, labels, taken_for, notes=notes)

    ordered = _in_order(columns, classes)
    values: np.ndarray | None
    if ordered.shape[1] == 1:
        values, logits, best, said = _binary(ordered[:, 0], classes, threshold)
    else:
        values, logits, said = _scale_of(ordered)
        # All at once, argmax would copy a table's scores, which lie column by column.
        best = np.concatenate([part.argmax(1) for part in np.array_split(ordered, ordered.size // 2**18 + 1)])
    taken_for = best if taken_for is None else taken_for
    if values is None:
        return Labelled(classes, rows, labels, taken_for, notes=notes + said, guesses=guesses)
    scores = Scores.of(values, labels, logits)
    confidence = scores.probability_of(taken_for, labels)
    return Labelled(classes, rows, labels, taken_for, confidence, scores, notes + said, guesses)


def _counted_rows(
    true: pd.Series, columns: ScoreColumns | None, classes: list[str] | None
) -> tuple[np.ndarray, list[str]]:
    """-100 means "ignore". So does -1, where the classes or the score columns leave no room for it."""
    keys = {label: label_key(str(label)) for label in true.unique()}
    names = classes or (columns.names if columns else None)
    named = set(map(label_key, names or ()))
    room = np.inf if columns is None else max(columns.values.shape[1], 2)
    others = set(keys.values()) - {IGNORED}
    excluded = bool(names) or (columns is not None and len(others) != room)
    ignored = {IGNORED, *[PERHAPS_IGNORED] * excluded} - named
    left_out = true.isin([label for label, key in keys.items() if key in ignored]).to_numpy()
    if left_out.all():
        raise AtlasError(f"Every sample has the label {listing(keys)}, which means that it is to be ignored.")
    count, labels = int(left_out.sum()), " or ".join(sorted(ignored & set(keys.values())))
    said = (
        f"Left out: {count:,} sample{'s' * (count > 1)} with the label {labels}, which means that it is to be ignored."
    )
    return np.flatnonzero(~left_out), [said] * bool(count)


def _classes_of(true: pd.Series, columns: ScoreColumns) -> tuple[list[str], list[str]]:
    """The class of each column of scores, and a note where that is a guess."""
    count = max(columns.values.shape[1], 2)
    found, numbered = list(true.unique()), [str(index) for index in range(count)]
    if columns.names is not None:
        # A column called 2 holds the scores of the label 2, wherever it stands.
        by_number = true.dtype.kind in "iuf" and set(map(label_key, columns.names)) == set(numbered)
        return numbered if by_number else columns.names, []
    keys = [label_key(str(label)) for label in found]
    if set(keys) <= set(numbered) and true.dtype.kind != "b":
        if "0" not in keys and count > 2 and _fits_better_from_one(true, columns.values):
            raise AtlasError(
                "The labels seem to count from 1, and the columns of scores from 0. "
                "Give the class of each column with classes=, as in classes=model.classes_."
            )
        return numbered, []
    if len(found) != count:
        if columns.values.shape[1] == 1:
            raise AtlasError(
                f"There is one score for each sample, which suits two classes, but the labels have {len(found)} "
                f"({listing(found, 3)}). Give the predicted classes, or a score for each class."
            )
        raise AtlasError(
            f"There are {count} columns of scores, and {len(found)} different labels ({listing(found, 3)}). "
            "Give the class of each column with classes=, as in classes=model.classes_."
        )
    numeric = all(key.lstrip("-").isdecimal() for key in keys) and true.dtype.kind != "b"
    names = sorted(keys, key=int) if numeric else sorted(map(str, found))
    if numeric and true.dtype.kind not in "iuf" and names != sorted(names):
        raise AtlasError(
            f"The labels are numbers written as text ({listing(names, 3)}), which have two orders. "
            "Give the class of each column of scores with classes=, as in classes=model.classes_."
        )
    meaning = f"the scores to be those of {names[1]}" if columns.values.shape[1] == 1 else "the columns of scores to be"
    order = "" if columns.values.shape[1] == 1 else f" {listing(names)}"
    guess = f"The labels were sorted, as scikit-learn does, which takes {meaning}{order}. classes= gives another order."
    return names, [guess] * (true.dtype.kind != "b")


def _refuse_unscored(true: pd.Series, scored: list[str], classes: list[str]) -> None:
    known = {*map(label_key, scored), *map(str, range(len(scored)))}
    if classes == scored and (lacking := [x for x in map(str, true.unique()) if label_key(composed(x)) not in known]):
        raise AtlasError(f"There is no column of scores for {listing(map(repr, lacking))}. Give one for every class.")


def _fits_better_from_one(true: pd.Series, values: np.ndarray) -> bool:
    offset = pd.to_numeric(true).to_numpy() - values.argmax(1)
    shifted, direct = (offset == 1).sum(), (offset == 0).sum()
    return bool(shifted > len(true) / 2 and shifted - direct > 3 * np.sqrt(shifted + direct))


def _encoded(parts: Sequence[pd.Series], classes: list[str] | None) -> tuple[np.ndarray, list[str]]:
    same = len({part.dtype for part in parts}) == 1
    labels = pd.concat([part if same else part.astype(str) for part in parts], ignore_index=True)
    numbered = [str(index) for index in range(len(classes or ()))]
    # Class folders called 0, 1, 10, 2 are in text order, and an array of integers holds indices into that order.
    as_indices = all(part.dtype.kind in "iu" for part in parts) and sorted(classes or ["?"]) == sorted(numbered)
    codes, found = encode_labels(labels, numbered if as_indices else classes)
    return codes, classes or found


def _in_order(columns: ScoreColumns, classes: list[str]) -> np.ndarray:
    """A column for each class, or the one binary score."""
    values, width = columns.values, columns.values.shape[1]
    if columns.names is not None and columns.names not in (classes, distinct(classes)):
        places = encode_labels(pd.Series(columns.names), classes)[0]
        if sorted(places) != list(range(len(classes))):
            lacking = [name for at, name in enumerate(classes) if at not in places]
            raise AtlasError(f"There is no column of scores for {listing(lacking)}. Give one for every class.")
        return values[:, np.argsort(places)]
    if max(width, 2) < len(classes) or (width > len(classes) and values.argmax(1).max() >= len(classes)):
        raise AtlasError(
            f"There are {len(classes)} classes, and {width} score{'s' * (width > 1)} for each sample. "
            "Give a score for every class, or the predicted classes."
        )
    return values[:, : len(classes)]


def _binary(score: np.ndarray, classes: list[str], threshold: float) -> tuple[np.ndarray, bool, np.ndarray, list[str]]:
    logits = bool(score.min() < 0 or score.max() > 1)
    values = np.stack([np.zeros(len(score)) if logits else 1 - score.astype(float), score], 1)
    note = f"A sample counts as {classes[1]} where its probability is above {threshold:g}."
    said = [note, *["The scores lie outside 0 to 1, and were read as logits."] * logits]
    return values, logits, ((expit(score) if logits else score) > threshold).astype(np.int64), said


def _scale_of(values: np.ndarray) -> tuple[np.ndarray | None, bool, list[str]]:
    """The scores, whether they are logits, and a note. ``None`` for scores that only rank the classes."""
    lowest, sums = values.min(), values.sum(1, dtype=float)
    for whole in (1, 100):
        if lowest >= 0 and (abs(sums / whole - 1) <= ROUNDING).all():
            return values if whole == 1 else values / whole, False, []
    if lowest >= 0 and (values.max() <= 1 or (values % 1 == 0).all()):
        note = "The scores are neither probabilities that sum to 1 nor logits, so only each row's highest was used."
        return None, False, [note]
    return values, True, ["The scores do not sum to 1, and were read as logits."]


def refuse_multi_label(rows: np.ndarray, name: str) -> None:
    """``rows`` is (samples, classes), and meant to be one-hot or soft."""
    marks = (rows == 1).sum(1)
    if (marks != 1).any() and ((rows == 0) | (rows == 1)).all():
        count = marks[marks != 1][0]
        raise AtlasError(
            f"{name} mark {count} classes for one sample. Multi-label data has no confusion matrix: give each "
            "sample one class, or make a binary run for each label."
        )
