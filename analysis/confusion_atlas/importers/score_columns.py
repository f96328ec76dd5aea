"""Telling which columns of a table hold each class's score: ``cat``, ``p_cat``, ``prob(cat)``, ``cat_score``."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from confusion_atlas.importers.class_files import label_key, natural_order
from confusion_atlas.importers.labels import IGNORED, PERHAPS_IGNORED, ROUNDING, ScoreColumns
from confusion_atlas.importers.metadata import typed
from confusion_atlas.values.errors import AtlasError, listing
from confusion_atlas.values.names import distinct

_SCORE_WORD = re.compile(r"(?<![a-z])(p|prob|pred|score|logit|conf|softmax)(?![a-z])|prob|predict|score|logit|confid")


@dataclass(frozen=True)
class _Family:
    """Columns with one prefix and suffix. ``core`` gives the class of those that a label names, ``rest`` of the others.

    In a ``numbered`` family the columns count from 0, and the labels are names.
    """

    affixes: tuple[str, str]
    core: dict[str, str]
    rest: dict[str, str]
    numbered: bool

    @property
    def says_score(self) -> bool:
        return _SCORE_WORD.search(" ".join(self.affixes)) is not None


def _families(columns: Sequence[str], labels: Iterable[object], classes: list[str] | None) -> Iterator[_Family]:
    """Those with a column for every class, in the first spelling that has any."""
    found = [str(label) for label in labels if label_key(str(label)) != IGNORED]
    if len(set(map(label_key, found))) > 2 and not any(PERHAPS_IGNORED in column for column in columns):
        found = [label for label in found if label_key(label) != PERHAPS_IGNORED]
    names = distinct(classes) if classes else found
    spellings = [{name.casefold(): name for name in names}, {label_key(name): name for name in names}]
    for wanted in (*spellings, {str(at): str(at) for at in range(len(classes or "01"))}):
        longest, matched = max(wanted, key=lambda key: (len(key), key), default=""), False
        affixes = {
            (text[: place.start()], text[place.end() :])
            for text in map(str.casefold, columns if 0 < len(wanted) <= len(columns) else ())
            for place in re.finditer(rf"(?<!\d){re.escape(longest)}(?!\d)", text)
        }
        for prefix, suffix in sorted(affixes):
            pattern = re.compile(f"{re.escape(prefix)}(.+){re.escape(suffix)}", re.IGNORECASE | re.DOTALL)
            members = {column: match[1] for column in columns if (match := pattern.fullmatch(column))}
            core = {column: wanted[name.casefold()] for column, name in members.items() if name.casefold() in wanted}
            rest = {} if classes else {column: name for column, name in members.items() if column not in core}
            if len(core) == len(wanted) and len(core) + len(rest) > 1:
                matched = True
                yield _Family((prefix, suffix), core, rest, wanted not in spellings)
        if matched:
            return


def classes_of_columns(names: list[str], labels: pd.Series, classes: list[str] | None) -> list[str] | None:
    """For a table that holds nothing but scores. ``None`` where its columns are only numbered."""
    for family in _families(names, labels.unique(), classes):
        members = {**family.core, **family.rest}
        if len(members) == len(names):
            in_order = [members[name] for name in names] == [str(at) for at in range(len(names))]
            return None if family.numbered and in_order else [members[name] for name in names]
    return None if classes and len(names) == len(classes) and not set(names) & set(classes) else names


def take_scores(
    table: pd.DataFrame, labels: Iterable[object], classes: list[str] | None, needed: bool, file: str
) -> tuple[ScoreColumns | None, list[str]]:
    """The scores among a table's further columns, and those columns. They are ``needed`` without predictions."""
    candidates = []
    for family in _families(list(table.columns), labels, classes):
        bare = not any(family.affixes)
        certain = family.says_score or (needed and bare and not family.numbered)
        if not certain and any(typed(table[column]).dtype.kind not in "iuf" for column in family.core):
            continue
        members = _members(table, family, needed and bare, file)
        values = _numbers(table, members, file)
        shares = values.min() >= 0 and (abs(values.sum(1) - 1) <= ROUNDING).all() and (values % 1 != 0)[:9999].any()
        # Features are numbered like classes too, and one-hot labels sum to 1.
        if certain or shares:
            numbered = family.numbered and list(members.values()) == [str(at) for at in range(len(members))]
            candidates.append(
                (shares, ScoreColumns(values, None if numbered else list(members.values())), list(members))
            )
    candidates = [candidate for candidate in candidates if candidate[0]] or candidates
    if len(candidates) > 1 and needed:
        raise AtlasError(
            f"{file} has several sets of scores, beginning with {listing(repr(own[2][0]) for own in candidates)}. "
            "Keep one, or add a column of predictions."
        )
    return candidates[0][1:] if len(candidates) == 1 else (None, [])


def _members(table: pd.DataFrame, family: _Family, decisive: bool, file: str) -> dict[str, str]:
    """The class of each column, in their natural order. ``decisive`` scores give the predictions."""
    others = {column: values for column in family.rest if (values := typed(table[column])).dtype.kind in "iuf"}
    further = _completing(_numbers(table, family.core, file), others) if others else []
    if further is None and decisive:
        raise AtlasError(
            f"The scores in {file} do not sum to 1, so it is unclear whether {listing(map(repr, others))} are "
            "classes too. List the classes with --classes."
        )
    if any(family.affixes):
        further = [name for name in others if further is None or name in further or family.rest[name].isdecimal()]
    members = {**family.core, **{column: family.rest[column] for column in further or ()}}
    return dict(sorted(members.items(), key=lambda member: natural_order(member[1])))


def _completing(core: np.ndarray, others: dict[str, pd.Series]) -> list[str] | None:
    """The columns that fill the rows up to 1, if any do: those of the classes that are no sample's label."""
    left = 1 - core.sum(1)
    shares = {name: column.to_numpy(float, na_value=np.nan) for name, column in others.items()}
    fitting = [name for name, own in shares.items() if own.any() and ((own >= 0) & (own <= left + ROUNDING / 2)).all()]
    complete = core.min() >= 0 and (abs(left - sum(shares[name] for name in fitting)) <= ROUNDING).all()
    return fitting if complete else None


def _numbers(table: pd.DataFrame, columns: Iterable[str], file: str) -> np.ndarray:
    columns = list(columns)
    values = np.empty((len(table), len(columns)), np.float32, order="F")
    for at, name in enumerate(columns):
        values[:, at] = score_values(table[name], file)
    return values


def score_values(column: pd.Series, file: str) -> np.ndarray:
    numbers = column if column.dtype.kind in "iuf" else pd.to_numeric(column.str.replace(",", "."), errors="coerce")
    values: np.ndarray = numbers.to_numpy(float, na_value=np.nan)
    if not (good := values < np.inf).all():
        row = column.index[good.argmin()]
        raise AtlasError(f"Row {row} of {file} has the score {str(column[row])!r} under {column.name}. Give a number.")
    return values
