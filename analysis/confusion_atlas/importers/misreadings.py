"""Signs that a table would be misread. Each is refused with what would settle it, before anything is written."""

import re
from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd

from confusion_atlas.importers.answers import match_answers, match_spellings
from confusion_atlas.importers.chance import is_no_better_than_chance
from confusion_atlas.importers.class_files import is_fraction, is_number, label_key
from confusion_atlas.importers.columns import column_option
from confusion_atlas.importers.score_columns import as_numbers, says_score
from confusion_atlas.values.errors import AtlasError, listing
from confusion_atlas.values.frames import Confusions

_SAMPLED_ROWS = 2000
"""What a column holds shows in this many rows, which spares a pass over each column of a large table."""
_LIST_OF_LABELS = re.compile(r"[\[({]\s*(['\"].*['\"]|\d+)\s*,?\s+(['\"].*['\"]|\d[\d,\s]*)[\])}]")
_INTERVAL = re.compile(r"[\[(]\s*\d+\s*,\s*\d+\s*\)|\(\s*\d+\s*,\s*\d+\s*\]")


def columns_holding_classes(table: pd.DataFrame, true: pd.Series, classes: list[str] | None) -> list[str]:
    """The columns whose values are the classes.

    Folds and features are small numbers too, so a column of numbers counts only if it has to do with the labels.
    """
    names = [*true.unique().tolist(), *(classes or ())]
    keys = set(map(label_key, names))
    rows = np.linspace(0, len(table) - 1, min(len(table), _SAMPLED_ROWS)).astype(int)
    labels = true.iloc[rows].map(label_key).to_numpy(object)
    holding = []
    for name in table:
        if table[name].dtype.kind == "f" and (table[name].to_numpy()[rows] % 1 > 0).any():
            continue
        cells = table[name].iloc[rows].astype(str).fillna("")
        values = [value for value in cells.unique() if value]
        if len(values) < 2:
            continue
        if all(map(is_number, values)):
            holds = keys.issuperset(map(label_key, values)) and _go_together(labels, cells.map(label_key))
        else:
            holds = cells.isin(list(match_spellings(values, names))).mean() > 0.5
        if holds:
            holding.append(name)
    return holding


def _go_together(labels: np.ndarray, values: pd.Series) -> bool:
    codes, uniques = pd.factorize(np.concatenate([labels, values.to_numpy(object)]))
    return not is_no_better_than_chance(Confusions.of(len(uniques), *np.split(codes, 2)))


def passed_over(column: str, true_column: str, file: str) -> AtlasError:
    """The error for a table without known predictions, in which another column holds the classes."""
    swapped = f"{column_option('true', column)} {column_option('predicted', true_column)}"
    return AtlasError(
        f"{file} has no column that is named as predictions, but {column!r} holds the classes, as {true_column!r} "
        f"does. If it has the predictions, add {column_option('predicted', column)}. If it has the true labels and "
        f"{true_column!r} the predictions, add {swapped}. If it is neither, add --column predicted= with no name."
    )


def no_labels(sheet: pd.DataFrame, roles: Mapping[str, str], file: str) -> AtlasError:
    """The error for a table without a column of true labels, with the column that is likeliest to be it."""
    further = sheet.drop(columns=list(roles.values()))
    likely = _columns_naming_others(further)
    if not likely and "predicted" in roles:
        likely = columns_holding_classes(further, sheet[roles["predicted"]], None)
    options = column_option("true", likely[0] if likely else "NAME")
    if not likely and "predicted" not in roles:
        options += f" {column_option('predicted', 'NAME')}"
    return AtlasError(
        f"{file} is no square matrix, and has no header with a column of true labels (true, label, y_true, actual, "
        f"target). Its columns are {listing(map(repr, sheet.columns), 12)}. Add {options}."
    )


def _columns_naming_others(table: pd.DataFrame) -> list[str]:
    """The columns whose every value is in the name of a column of numbers, as labels are in those of their scores."""
    first_rows = table.head(_SAMPLED_ROWS)
    scores = [name for name in table if (as_numbers(first_rows[name]) % 1 > 0).any()]
    words = " ".join(scores).casefold()
    naming = []
    for name in first_rows.drop(columns=scores):
        values = first_rows[name].dropna().astype(str).unique()
        if 1 < len(values) <= len(scores) and all(value.casefold() in words for value in values):
            naming.append(name)
    return naming


def no_predictions(further: pd.DataFrame, labels: list[str], true_column: str, file: str) -> AtlasError:
    """The error for a table with labels, but with neither predictions nor scores."""
    words = " ".join(further.columns).casefold()
    lacking = [label for label in labels if label.casefold() not in words]
    named = len(labels) - len(lacking)
    if lacking and (named > 1 or (named and says_score(words))):
        return AtlasError(
            f"{file} has no column of predictions, and no column of scores for {listing(map(repr, lacking))}. "
            "Add one for every class, or correct those labels."
        )
    return AtlasError(
        f"{file} has true labels in {true_column!r}, but no column of predictions (predicted, pred, y_pred, "
        f"prediction) and no scores. Its other columns are {listing(map(repr, further.columns), 12)}. "
        "Add --column predicted=NAME, or --column scores.CLASS=NAME for each class."
    )


def refuse_several_labels(labels: Collection[str], classes: list[str] | None, file: str) -> None:
    """Refuse labels that are lists, or that join other labels, as ``cat|dog`` does. ``classes`` may list such."""
    single = {*labels, *(classes or ())}
    with_spaces = []
    for label in labels:
        if label in (classes or ()) or is_number(label):
            continue
        parts = re.split(r"\s*[|;,]\s*", label)
        is_list = _LIST_OF_LABELS.fullmatch(label) and not _INTERVAL.fullmatch(label)
        if is_list or (len(parts) > 1 and single.issuperset(parts)):
            raise _several_labels(label, file)
        if " " in label and single.issuperset(label.split()):
            with_spaces.append(label)
    # "orange juice" may be a class beside "orange" and "juice", but not most classes are made like that.
    if len(with_spaces) >= len(labels) / 2:
        raise _several_labels(with_spaces[0], file)


def _several_labels(label: str, file: str) -> AtlasError:
    return AtlasError(
        f"{file} has several labels a sample, as in {label!r}. Such multi-label data has no confusion matrix: give "
        "each sample one class, or make a binary run for each label. If that is one class, list it in --classes."
    )


def refuse_stray_rows(table: pd.DataFrame, classes: list[str] | None, file: str) -> None:
    """Refuse a remark or a total at either end of the table, which would be a class whose one answer is empty."""
    if "predicted" not in table:
        return
    for row in (table.index[0], table.index[-1]):
        label = table.at[row, "true"]
        is_blank = not any(table.at[row, role] for role in ("predicted", "text") if role in table)
        if is_blank and label not in (classes or ()) and (table["true"] == label).sum() == 1:
            raise AtlasError(
                f"Row {row} of {file} has no prediction, and no other row has its label {label!r}. Remove the row if "
                "it is a remark or a total. If it is a sample with an empty answer, list the classes with --classes."
            )


def refuse_unscaled_score(score: np.ndarray, column: str, file: str) -> None:
    """Refuse a binary score that exceeds 1 and is never negative. As a logit it would always predict one class."""
    if score.min() >= 0 and score.max() > 1:
        raise AtlasError(
            f"The scores under {column} in {file} run from {score.min():g} to {score.max():g}, which suits neither "
            "probabilities nor logits. Divide percentages by 100, or add a column of predictions."
        )


def refuse_unlike_predictions(labels: list[str], answers: list[str], classes: list[str] | None) -> None:
    """Refuse a column of predictions that is empty, holds scores, or writes every class otherwise than the labels."""
    answers = [answer for answer in answers if answer]
    if not answers:
        raise AtlasError(
            "The column of predictions is empty. Fill it in, or name another with --column predicted=NAME."
        )
    fractions = list(filter(is_fraction, answers))
    # Fractions can be classes, as ratings are, but then some are true labels.
    if fractions and not any(map(is_fraction, labels)) and 2 * len(fractions) >= len(set(answers) - set(labels)):
        raise AtlasError(
            f"The predictions look like scores ({listing(fractions, 3)}), and the true labels do not "
            f"({listing(labels, 3)}). Give each sample's predicted class; or with two classes, say whose scores they "
            "are with --column scores.CLASS=NAME."
        )
    matched = match_answers(answers, labels, classes) if classes else match_spellings(answers, labels)
    if not matched and len(labels) > 1 and len(answers) > 1:
        raise AtlasError(
            f"No class is both a true label ({listing(labels, 3)}) and a prediction ({listing(answers, 3)}). "
            "Write both columns in the same way, or give the names of numbered classes with --classes."
        )
