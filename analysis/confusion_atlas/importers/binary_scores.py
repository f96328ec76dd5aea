"""The one column of scores that a table of two classes may have, and whose scores those are."""

import re
from collections.abc import Mapping

import numpy as np
import pandas as pd

from confusion_atlas.importers.answers import match_spellings
from confusion_atlas.importers.class_files import encode_labels, is_number
from confusion_atlas.importers.columns import SCORES, column_option
from confusion_atlas.importers.labels import ScoreColumns, without_ignored
from confusion_atlas.importers.score_columns import as_numbers, says_score, score_values
from confusion_atlas.importers.sheets import heading
from confusion_atlas.values.errors import AtlasError, listing

_SCORE = "(y|pred|predicted|positive)?(p|prob|proba|probability|score)"
_UNNAMED_SCORE = re.compile(f"{_SCORE}(1|pos|positive|true)?")


def two_classes(labels: list[str], answers: list[str], classes: list[str] | None) -> list[str] | None:
    """The classes, if there are two. The answers add to them if they are indices, or if all labels are one class."""
    if classes is None:
        if len(labels) == 1 or all(map(is_number, labels + answers)):
            labels = labels + answers
        _, classes = encode_labels(pd.Series(without_ignored(filter(None, labels)), dtype=str), None)
    return classes if len(classes) == 2 else None


def named_binary_score(column: pd.Series, name: str, pair: list[str], file: str) -> ScoreColumns:
    """The column as the scores of the class ``name``."""
    positive = match_spellings([name], pair).get(name) or dict(zip("01", pair, strict=True)).get(name)
    if positive is None:
        raise AtlasError(f"--column {SCORES}{name} names no class of {file}. Its classes are {listing(pair)}.")
    names = sorted(pair, key=lambda other: other == positive)
    return ScoreColumns(score_values(column, file)[:, None], names, [str(column.name)])


def find_binary_score(
    table: pd.DataFrame, predicted: pd.Series | None, pair: list[str] | None, file: str
) -> tuple[ScoreColumns | None, list[str]]:
    """The score of one of the two classes ``pair``, or a note on why a column that looks like it is not read so.

    Its class is the one that its name has, else the one whose predictions it decides. Without predictions it is left
    open, and is then taken for the second.
    """
    classes_by_name = _named_after_classes(table, pair or [])
    columns = list(classes_by_name) or [name for name in table if _UNNAMED_SCORE.fullmatch(heading(name))]
    if len(columns) != 1:
        return None, []
    column = table[columns[0]]
    positive = classes_by_name.get(columns[0])
    if positive and _has_siblings(columns[0], positive, list(table.columns)):
        return None, []
    if predicted is None:
        if pair and positive:
            return named_binary_score(column, positive, pair, file), []
        return ScoreColumns(score_values(column, file)[:, None], None, columns), []

    score = as_numbers(column)
    if pair is None:
        return None, [_left_as_metadata(columns[0], "one score suits only two classes")]
    if not np.isfinite(score).all():
        return None, [_left_as_metadata(columns[0], "not every cell of it is a number")]
    if score.min() >= 0 and score.max() > 1:
        return None, [_left_as_metadata(columns[0], "it is neither a probability nor a logit")]
    positive = positive or _class_decided_by(score, predicted, pair)
    if positive is None:
        other_option = f", or {column_option(SCORES + pair[1], columns[0])} if it is that class's"
        return None, [_left_as_metadata(columns[0], "it does not decide the predictions", other_option)]
    return named_binary_score(column, positive, pair, file), []


def _named_after_classes(table: pd.DataFrame, pair: list[str]) -> Mapping[str, str]:
    """The class of each column that is called like ``p_fraud`` or ``fraud_score``."""
    classes: dict[str, str] = {}
    for name in pair:
        if heading(name) and sum(heading(other) == heading(name) for other in pair) == 1:
            word = re.escape(heading(name))
            pattern = re.compile(f"{_SCORE}{word}|{word}{_SCORE}")
            classes |= {column: name for column in table if pattern.fullmatch(heading(column))}
    return classes


def _has_siblings(column: str, name: str, columns: list[str]) -> bool:
    """Whether other columns are named as this one is after its class, so that the model has other classes."""
    prefix, _, suffix = column.casefold().rpartition(name.casefold())
    others = [other.casefold() for other in columns if other != column and says_score(other)]
    return any(other.startswith(prefix) and other.endswith(suffix) for other in others)


def _class_decided_by(score: np.ndarray, predicted: pd.Series, pair: list[str]) -> str | None:
    """The class that is predicted wherever the score is above some threshold, if there is such a class."""
    answers = predicted.unique().tolist()
    meanings = match_spellings(answers, pair)
    if not meanings:  # the predictions are indices
        meanings = {answer: pair[int(index)] for answer, index in match_spellings(answers, ["0", "1"]).items()}
    chosen = predicted.map(meanings).to_numpy(object, na_value=None)
    first = score[chosen == pair[0]]
    second = score[chosen == pair[1]]
    if not len(first) or not len(second):
        return None
    if second.min() >= first.max():
        return pair[1]
    # Confidences all lie above a half, and in a small table those of one class may happen to be the higher ones.
    return pair[0] if first.min() >= second.max() and score.min() < 0.5 else None


def _left_as_metadata(column: str, cause: str, other_option: str = "") -> str:
    return (
        f"The column {column} was kept as metadata and not as scores, since {cause}. "
        f"Add {column_option('confidence', column)} if it is the prediction's confidence{other_option}."
    )
