"""Labels and class scores, from arrays or from a table's columns, as class indices and probabilities."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import expit

from confusion_atlas.importers.answers import match_answers
from confusion_atlas.importers.class_files import encode_labels, is_number, label_key, natural_order
from confusion_atlas.values.errors import AtlasError, counted, listing
from confusion_atlas.values.names import composed, distinct
from confusion_atlas.values.scores import Scores

IGNORED = "-100"
PERHAPS_IGNORED = "-1"
NO_CLASS = "(no class)"
"""The class of every answer that matches none. It is no sample's label, so it only collects misses."""
ROUNDING = 0.03
"""How far from 1 a row of rounded probabilities may sum."""

_GIVE_CLASSES = (
    "Give the class of each column of scores with classes=, as in classes=model.classes_, or with --classes."
)


@dataclass(frozen=True)
class ScoreColumns:
    """(samples, columns) numbers. ``names`` are the columns' classes, if known.

    A single column is the score of the second of two classes. ``sources`` are the table's columns that were read.
    """

    values: np.ndarray
    names: list[str] | None = None
    sources: list[str] = field(default_factory=list)

    @property
    def is_binary(self) -> bool:
        return self.values.shape[1] == 1

    @property
    def class_count(self) -> int:
        return max(self.values.shape[1], 2)

    def take(self, rows: np.ndarray) -> "ScoreColumns":
        return replace(self, values=self.values[rows])


@dataclass(frozen=True)
class Labelled:
    """The arrays have an entry for each of ``rows``, the samples that are not to be ignored.

    ``guesses`` are the notes on what had to be assumed. ``reworded`` says whether any prediction was written otherwise
    than its class.
    """

    classes: list[str]
    rows: np.ndarray
    true: np.ndarray
    predicted: np.ndarray | None = None
    confidence: np.ndarray | None = None
    scores: Scores | None = None
    notes: list[str] = field(default_factory=list)
    guesses: list[str] = field(default_factory=list)
    reworded: bool = False


@dataclass(frozen=True)
class _ScaledScores:
    """``values`` is (samples, classes), or ``None`` for scores that only rank the classes. ``best`` is their choice."""

    values: np.ndarray | None
    are_logits: bool
    best: np.ndarray
    notes: list[str]


def label_samples(
    true: pd.Series,
    predicted: pd.Series | None,
    columns: ScoreColumns | None,
    classes: list[str] | None,
    threshold: float = 0.5,
    free_text: bool = False,
) -> Labelled:
    """The samples' classes and scores. Without ``predicted``, the prediction is the class with the highest score.

    A prediction that matches no label is a further class, unless the predictions are ``free_text``.
    """
    rows, notes = _counted_rows(true, columns, classes)
    if len(rows) < len(true):
        true = true.iloc[rows]
        predicted = None if predicted is None else predicted.iloc[rows]
        columns = None if columns is None else columns.take(rows)
    guesses: list[str] = []
    if columns is not None and classes is None:
        classes, guesses = _classes_of_scores(true, columns)
    if columns is not None and classes is not None and classes == columns.names:
        _refuse_unscored(true, classes)

    if predicted is None:
        labels, _, classes = _encoded(true, true[:0], classes)
        labelled = Labelled(classes, rows, labels)
    else:
        labelled = _with_predictions(true, predicted, classes, rows, free_text)
    labelled = replace(labelled, notes=notes + labelled.notes, guesses=guesses)
    if columns is None or classes is None:
        return labelled
    return _with_scores(labelled, _scaled(columns, classes, threshold))


def _counted_rows(
    true: pd.Series, columns: ScoreColumns | None, classes: list[str] | None
) -> tuple[np.ndarray, list[str]]:
    """The rows whose label does not mean "ignore", and a note on the others.

    -100 means that. So does -1, where the classes or the columns of scores leave no room for it.
    """
    keys = {label: label_key(str(label)) for label in true.unique()}
    names = classes or (columns.names if columns else None)
    ignored = {IGNORED}
    if names or (columns is not None and len(set(keys.values()) - ignored) != columns.class_count):
        ignored.add(PERHAPS_IGNORED)
    ignored -= set(map(label_key, names or ()))
    left_out = true.isin([label for label, key in keys.items() if key in ignored]).to_numpy()
    if left_out.all():
        raise AtlasError(f"Every sample has the label {listing(keys)}, which means that it is to be ignored.")
    notes = []
    if left_out.any():
        labels = " or ".join(sorted(ignored & set(keys.values())))
        samples = counted(left_out.sum(), "sample")
        notes.append(f"Left out: {samples} with the label {labels}, which means that it is to be ignored.")
    return np.flatnonzero(~left_out), notes


def without_ignored(labels: Iterable[object], minus_one_is_scored: bool = False) -> list[str]:
    """The labels that need scores. -100 does not, nor does -1 beside two or more others, unless it has some."""
    names = [str(label) for label in labels if label_key(str(label)) != IGNORED]
    if len(set(map(label_key, names))) > 2 and not minus_one_is_scored:
        return [name for name in names if label_key(name) != PERHAPS_IGNORED]
    return names


def _with_predictions(
    true: pd.Series, predicted: pd.Series, classes: list[str] | None, rows: np.ndarray, free_text: bool
) -> Labelled:
    """Labels and predictions as class indices. An empty answer, and free text that matches nothing, is ``NO_CLASS``."""
    if not pd.api.types.is_string_dtype(predicted):
        labels, predictions, classes = _encoded(true, predicted, classes)
        return Labelled(classes, rows, labels, predictions)

    codes, uniques = pd.factorize(predicted)
    answers = uniques.tolist()
    meanings = match_answers(answers, [composed(str(label)) for label in true.unique()], classes)
    if not free_text:
        meanings = {answer: meanings.get(answer, answer) for answer in answers if answer not in ("", NO_CLASS)}
    is_matched = np.array([answer in meanings for answer in answers])
    labels, matched_classes, classes = _encoded(
        true, pd.Series([meanings[answer] for answer in answers if answer in meanings], dtype=str), classes
    )
    class_of_answer = np.zeros(len(answers), np.int64)
    class_of_answer[is_matched] = matched_classes
    if not is_matched.all():
        classes = classes if NO_CLASS in classes else [*classes, NO_CLASS]
        class_of_answer[~is_matched] = classes.index(NO_CLASS)

    counts = dict(zip(answers, np.bincount(codes).tolist(), strict=True))
    notes = _answer_notes(counts, meanings)
    return Labelled(classes, rows, labels, class_of_answer[codes], notes=notes, reworded=bool(notes))


def _answer_notes(counts: dict[str, int], meanings: dict[str, str]) -> list[str]:
    """How many answers were respelt, and how many match no class. No answer is quoted, since a run keeps its notes."""
    total = counted(sum(counts.values()), "answer")
    changed = [answer for answer, meaning in meanings.items() if composed(answer) != meaning]
    respelt = sum(counts[answer] for answer in changed if not answer.isdecimal())
    unmatched = sum(count for answer, count in counts.items() if answer not in meanings)
    notes = []
    if respelt:
        notes.append(
            f"Counted as a class from which they differ only in case, spacing or punctuation: {respelt:,} of {total}."
        )
    if unmatched:
        empty = f" ({counts['']:,} empty)" if "" in counts else ""
        notes.append(
            f"Counted as wrong, under {NO_CLASS}, because they match no class: {unmatched:,} of {total}{empty}. "
            "--classes names classes that are no sample's label."
        )
    return notes


def _encoded(
    true: pd.Series, predicted: pd.Series, classes: list[str] | None
) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """The class index of each label and of each prediction, and the classes."""
    if classes and len(predicted) and _are_numbers(true) != _are_numbers(predicted):
        return encode_labels(true, classes)[0], encode_labels(predicted, classes)[0], classes
    if true.dtype == predicted.dtype:
        both = pd.concat([true, predicted], ignore_index=True)
    else:
        both = pd.concat([true.astype(str), predicted.astype(str)], ignore_index=True)
    # Class folders called 0, 1, 10, 2 are in text order, and an array of integers holds indices into that order.
    numbered = _numbered(len(classes or ()))
    are_integers = true.dtype.kind in "iu" and predicted.dtype.kind in "iu"
    if classes and are_integers and sorted(classes) == sorted(numbered):
        codes, _ = encode_labels(both, numbered)
    else:
        codes, classes = encode_labels(both, classes)
    return codes[: len(true)], codes[len(true) :], classes


def _are_numbers(labels: pd.Series) -> bool:
    return all(is_number(str(label)) for label in labels.unique())


def _numbered(count: int) -> list[str]:
    return [str(index) for index in range(count)]


def _classes_of_scores(true: pd.Series, columns: ScoreColumns) -> tuple[list[str], list[str]]:
    """The classes that the scores are those of, and a note where their order is a guess."""
    numbered = _numbered(columns.class_count)
    if columns.names is not None:
        # A column called 2 holds the scores of the label 2, wherever it stands.
        if true.dtype.kind in "iuf" and set(map(label_key, columns.names)) == set(numbered):
            return numbered, []
        return sorted(columns.names, key=natural_order) if columns.is_binary else columns.names, []
    keys = [label_key(str(label)) for label in true.unique()]
    if set(keys) <= set(numbered) and true.dtype.kind != "b":
        if "0" not in keys and len(numbered) > 2 and _fits_better_from_one(true, columns.values):
            raise AtlasError(f"The labels seem to count from 1, and the columns of scores from 0. {_GIVE_CLASSES}")
        return numbered, []
    classes = _sorted_labels(true, columns)
    if true.dtype.kind == "b":
        return classes, []
    if columns.is_binary:
        meaning = f"the scores to be those of {classes[1]}"
    else:
        meaning = f"the columns of scores to be {listing(classes)}"
    guess = f"The labels were sorted, as scikit-learn does, which takes {meaning}."
    return classes, [f"{guess} classes= or --classes gives another order."]


def _sorted_labels(true: pd.Series, columns: ScoreColumns) -> list[str]:
    """The labels in scikit-learn's order. There must be one for each column of scores."""
    labels = [str(label) for label in true.unique()]
    if len(labels) != columns.class_count and columns.is_binary:
        raise AtlasError(
            f"There is one score for each sample, which suits two classes, but the labels have {len(labels)} "
            f"({listing(labels, 3)}). Give the predicted classes, or a score for each class."
        )
    if len(labels) != columns.class_count:
        raise AtlasError(
            f"There are {columns.class_count} columns of scores, and {len(labels)} different labels "
            f"({listing(labels, 3)}). {_GIVE_CLASSES}"
        )
    keys = list(map(label_key, labels))
    if true.dtype.kind == "b" or not all(key.lstrip("-").isdecimal() for key in keys):
        return sorted(labels)
    numbers = sorted(keys, key=int)
    if true.dtype.kind not in "iuf" and numbers != sorted(numbers):
        raise AtlasError(
            f"The labels are numbers written as text ({listing(numbers, 3)}), which have two orders. {_GIVE_CLASSES}"
        )
    return numbers


def _refuse_unscored(true: pd.Series, scored: list[str]) -> None:
    known = {*map(label_key, scored), *_numbered(len(scored))}
    lacking = [label for label in map(str, true.unique()) if label_key(composed(label)) not in known]
    if lacking:
        raise AtlasError(f"There is no column of scores for {listing(map(repr, lacking))}. Give one for every class.")


def _fits_better_from_one(true: pd.Series, values: np.ndarray) -> bool:
    """Whether most labels are one above the highest score's column, and by a sign test more than are equal to it."""
    offset = pd.to_numeric(true).to_numpy() - values.argmax(1)
    shifted = (offset == 1).sum()
    direct = (offset == 0).sum()
    return bool(shifted > len(true) / 2 and shifted - direct > 3 * np.sqrt(shifted + direct))


def _with_scores(labelled: Labelled, scaled: _ScaledScores) -> Labelled:
    predicted = scaled.best if labelled.predicted is None else labelled.predicted
    if labelled.guesses and not _mostly_agree(scaled.best, predicted):
        note = (
            "The scores were left out: in the order of the sorted labels, they favour other classes than the "
            "predictions. --classes gives their order."
        )
        return replace(labelled, notes=[*labelled.notes, note], guesses=[])
    labelled = replace(labelled, predicted=predicted, notes=labelled.notes + scaled.notes)
    if scaled.values is None:
        return labelled
    scores = Scores.of(scaled.values, labelled.true, scaled.are_logits)
    return replace(labelled, scores=scores, confidence=scores.probability_of(predicted, labelled.true))


def _mostly_agree(best: np.ndarray, predicted: np.ndarray) -> bool:
    """Whether each class, where it has the highest score, is also the commonest prediction."""
    size = max(best.max(), predicted.max()) + 1
    counts = sparse.csr_array((np.ones(len(best)), (best, predicted)), shape=(size, size))
    return bool((counts.diagonal() == counts.max(1).toarray().ravel()).all())


def _scaled(columns: ScoreColumns, classes: list[str], threshold: float) -> _ScaledScores:
    """The scores in the order of the classes, as probabilities or logits. Their range tells which they are."""
    values = _in_order(columns, classes)
    if columns.is_binary:
        positive = 1 if columns.names is None else int(encode_labels(pd.Series(columns.names), classes)[0][1])
        return _binary(values[:, 0], positive, classes, threshold)
    # All at once, argmax would copy a table's scores, which lie column by column.
    best = np.concatenate([part.argmax(1) for part in np.array_split(values, values.size // 2**18 + 1)])
    if values.min() >= 0:
        sums = values.sum(1, dtype=float)
        if (abs(sums - 1) <= ROUNDING).all():
            return _ScaledScores(values, False, best, [])
        if (abs(sums / 100 - 1) <= ROUNDING).all():
            return _ScaledScores(values / 100, False, best, [])
        if values.max() <= 1 or (values % 1 == 0).all():
            note = "The scores are neither probabilities that sum to 1 nor logits, so only each row's highest was used."
            return _ScaledScores(None, False, best, [note])
    return _ScaledScores(values, True, best, ["The scores do not sum to 1, and were read as logits."])


def _in_order(columns: ScoreColumns, classes: list[str]) -> np.ndarray:
    """A column for each class, or the one binary score."""
    values = columns.values
    width = values.shape[1]
    if not columns.is_binary and columns.names is not None and columns.names not in (classes, distinct(classes)):
        places, _ = encode_labels(pd.Series(columns.names), classes)
        if sorted(places) != list(range(len(classes))):
            lacking = [name for place, name in enumerate(classes) if place not in places]
            raise AtlasError(f"There is no column of scores for {listing(lacking)}. Give one for every class.")
        return values[:, np.argsort(places)]
    has_spare_best = width > len(classes) and values.argmax(1).max() >= len(classes)
    if columns.class_count < len(classes) or has_spare_best:
        raise AtlasError(
            f"There are {len(classes)} classes, and {counted(width, 'score')} for each sample. "
            "Give a score for every class, or the predicted classes."
        )
    return values[:, : len(classes)]


def _binary(score: np.ndarray, positive: int, classes: list[str], threshold: float) -> _ScaledScores:
    """Both classes' scores, from those of the class ``positive``."""
    are_logits = bool(score.min() < 0 or score.max() > 1)
    notes = [f"A sample counts as {classes[positive]} where its probability is above {threshold:g}."]
    values = np.zeros((len(score), 2))
    values[:, positive] = score
    if are_logits:
        probability = expit(score)
        notes.append("The scores lie outside 0 to 1, and were read as logits.")
    else:
        probability = score
        values[:, 1 - positive] = 1 - values[:, positive]
    return _ScaledScores(values, are_logits, np.where(probability > threshold, positive, 1 - positive), notes)


def refuse_multi_label(rows: np.ndarray, name: str) -> None:
    """``rows`` is (samples, classes), and meant to be one-hot or soft."""
    marks = (rows == 1).sum(1)
    if (marks != 1).any() and ((rows == 0) | (rows == 1)).all():
        count = marks[marks != 1][0]
        raise AtlasError(
            f"{name} mark {count} classes for one sample. Multi-label data has no confusion matrix: give each "
            "sample one class, or make a binary run for each label."
        )
