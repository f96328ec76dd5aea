"""Tables that list each sample's likeliest classes, where ``prob_0`` is the score of the class in ``index_0``."""

import itertools
import re
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import pandas as pd

from confusion_atlas.importers.class_files import encode_labels, is_fraction, label_key
from confusion_atlas.importers.labels import ScoreColumns
from confusion_atlas.importers.score_columns import as_numbers, says_score, score_matrix

_NUMBERED = re.compile(r"(\D*)(\d{1,9})(\D*)")


@dataclass(frozen=True)
class Ranking:
    """The columns of classes and of their scores, likeliest first.

    ``best`` is each row's first class and ``highest`` its score. ``scores`` is set where every class is listed.
    """

    class_columns: list[str]
    score_columns: list[str]
    best: pd.Series
    highest: np.ndarray
    scores: ScoreColumns | None


def find_ranking(table: pd.DataFrame, labels: list[str], file: str) -> Ranking | None:
    """Two series of columns numbered alike: scores that fall along each row, and classes that differ along it."""
    series = _numbered_series(list(table.columns))
    for score_columns in series:
        partners = [one for one in series if one is not score_columns and one.keys() == score_columns.keys()]
        names = list(score_columns.values())
        if not partners or not says_score(names[0]):
            continue
        if not all((as_numbers(table[a]) >= as_numbers(table[b])).all() for a, b in itertools.pairwise(names)):
            continue
        values = score_matrix(table, names, file)
        for partner in partners:
            ranking = _ranking(table[list(partner.values())], names, values, labels)
            if ranking is not None:
                return ranking
    return None


def _numbered_series(columns: list[str]) -> list[dict[int, str]]:
    """The sets of columns that differ only in a number, each in the order of those numbers."""
    series: dict[tuple[str, str], dict[int, str]] = defaultdict(dict)
    for column in columns:
        if match := _NUMBERED.fullmatch(column):
            series[match[1], match[3]][int(match[2])] = column
    return [dict(sorted(members.items())) for members in series.values() if len(members) > 1]


def _ranking(ranked: pd.DataFrame, score_columns: list[str], values: np.ndarray, labels: list[str]) -> Ranking | None:
    """``None`` unless ``ranked`` holds classes, each once in a row."""
    cells = pd.Series(ranked.astype(str).to_numpy(object, na_value="").ravel())
    texts = cells.unique()
    if any(map(is_fraction, texts)) or not set(map(label_key, texts)) & set(map(label_key, labels)):
        return None
    codes, names = encode_labels(cells, None)
    codes = codes.reshape(ranked.shape)
    if (np.diff(np.sort(codes)) == 0).any():
        return None
    scores = None
    if len(names) == ranked.shape[1]:
        scores = ScoreColumns(np.take_along_axis(values, np.argsort(codes), axis=1), names)
    best = pd.Series(np.array(names, object)[codes[:, 0]], ranked.index, dtype=str)
    return Ranking(list(ranked.columns), score_columns, best, values[:, 0], scores)
