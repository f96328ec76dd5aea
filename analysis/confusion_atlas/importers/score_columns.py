"""Which columns of a table hold the classes' scores: ``cat``, ``p_cat``, ``prob(cat)``, ``cat_score``."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from confusion_atlas.importers.class_files import label_key, natural_order
from confusion_atlas.importers.labels import PERHAPS_IGNORED, ROUNDING, ScoreColumns, without_ignored
from confusion_atlas.importers.metadata import typed
from confusion_atlas.values.errors import AtlasError, listing
from confusion_atlas.values.names import distinct

_SCORE_WORD = re.compile(r"(?<![a-z])(p|prob|pred|score|logit|conf|softmax)(?![a-z])|prob|predict|score|logit|confid")
_PRINTED_ARRAY = r"(?:\w+\()?\[+([-+\d\s.,einf]*\d[-+\d\s.,einf]*)\]+(?:[^\[\]]*\))?"
"""A list as Python, NumPy or torch prints it. The group is its numbers."""


@dataclass(frozen=True)
class _Family:
    """Columns with one prefix and suffix, each with the class that stands between those.

    ``labelled`` are the columns of the classes that were looked for, and ``others`` the rest, which may be those of
    classes without samples. In a ``numbered`` family the columns count from 0, and the labels are names.
    """

    prefix: str
    suffix: str
    labelled: dict[str, str]
    others: dict[str, str]
    numbered: bool

    @property
    def is_bare(self) -> bool:
        return not self.prefix and not self.suffix

    @property
    def members(self) -> dict[str, str]:
        return self.labelled | self.others

    def names_of(self, classes: list[str]) -> list[str] | None:
        """The classes of some of the columns, or ``None`` where those only count from 0."""
        return None if self.numbered and classes == [str(index) for index in range(len(classes))] else classes


def says_score(name: str) -> bool:
    """Whether a column's name has a word for a score in it."""
    return _SCORE_WORD.search(name.casefold()) is not None


def _families(columns: Sequence[str], labels: Iterable[object], classes: list[str] | None) -> list[_Family]:
    """The families with a column for every class: by its name, else by its number as a label, else by its index."""
    has_minus_one = any(PERHAPS_IGNORED in column for column in columns)
    names = distinct(classes) if classes else without_ignored(labels, has_minus_one)
    by_name = {name.casefold(): name for name in names}
    by_key = {label_key(name): name if classes or name.isalpha() else label_key(name) for name in names}
    by_index = {str(index): str(index) for index in range(len(classes) if classes else 2)}
    for wanted in (by_name, by_key, by_index):
        families = []
        for prefix, suffix in _affixes(columns, wanted):
            pattern = re.compile(f"{re.escape(prefix)}(.+){re.escape(suffix)}", re.IGNORECASE | re.DOTALL)
            members = {column: match[1] for column in columns if (match := pattern.fullmatch(column))}
            labelled = {col: wanted[name.casefold()] for col, name in members.items() if name.casefold() in wanted}
            others = {} if classes else {column: name for column, name in members.items() if column not in labelled}
            if len(labelled) == len(wanted) and len(labelled) + len(others) > 1:
                families.append(_Family(prefix, suffix, labelled, others, numbered=wanted not in (by_name, by_key)))
        if families:
            return families
    return []


def _affixes(columns: Sequence[str], names: Collection[str]) -> list[tuple[str, str]]:
    """What stands before and after the longest of the names, in each column that has it."""
    if not 0 < len(names) <= len(columns):
        return []
    longest = max(names, key=lambda name: (len(name), name))
    affixes = set()
    for column in map(str.casefold, columns):
        for place in re.finditer(rf"(?<!\d){re.escape(longest)}(?!\d)", column):
            affixes.add((column[: place.start()], column[place.end() :]))
    return sorted(affixes)


def classes_of_columns(names: list[str], labels: pd.Series, classes: list[str] | None) -> list[str] | None:
    """The class of each column of a table that holds nothing but scores. ``None`` where they are only numbered."""
    for family in _families(names, labels.unique(), classes):
        members = family.members
        if len(members) == len(names):
            return family.names_of([members[name] for name in names])
    if classes and len(names) == len(classes) and not set(names) & set(classes):
        return None
    return names


def find_class_scores(
    table: pd.DataFrame, labels: list[str], classes: list[str] | None, needed: bool, named: Mapping[str, str], file: str
) -> ScoreColumns | None:
    """The columns with a score for each class. They are ``needed`` where the table has no predictions.

    ``named`` has the class of the columns that the user names. One of them is enough to choose its family.
    """
    probabilities, others = [], []
    for family in _families(list(table.columns), labels, classes):
        if not all(_has_member(family, column, name, classes) for column, name in named.items()):
            continue
        decisive = needed and family.is_bare
        certain = bool(named) or says_score(f"{family.prefix} {family.suffix}") or (decisive and not family.numbered)
        if not certain and any(typed(table[column]).dtype.kind not in "iuf" for column in family.labelled):
            continue
        members = _members(table, family, decisive, file)
        values = score_matrix(table, members, file)
        found = ScoreColumns(values, family.names_of(list(members.values())), list(members))
        if _are_probabilities(values):
            probabilities.append(found)
        elif certain:  # features are numbered like classes too
            others.append(found)
    candidates = probabilities or others
    if len(candidates) > 1 and needed:
        raise AtlasError(
            f"{file} has several sets of scores, beginning with {listing(repr(one.sources[0]) for one in candidates)}. "
            "Name a column of the right set with --column scores.CLASS=NAME, or add a column of predictions."
        )
    return candidates[0] if len(candidates) == 1 else None


def _has_member(family: _Family, column: str, name: str, classes: list[str] | None) -> bool:
    """Whether the family has that column, for that class."""
    member = family.members.get(column)
    if member is None:
        return False
    if family.numbered and classes and name in classes:
        return member == str(classes.index(name))
    return label_key(member) == label_key(name)


def _are_probabilities(values: np.ndarray) -> bool:
    """Whether the rows sum to 1, and are not one-hot labels, of which the first rows would show no fraction."""
    sum_to_one = values.min() >= 0 and (abs(values.sum(1) - 1) <= ROUNDING).all()
    return bool(sum_to_one and (values[:10_000] % 1 != 0).any())


def _members(table: pd.DataFrame, family: _Family, decisive: bool, file: str) -> dict[str, str]:
    """The class of each of the family's columns of scores, in natural order. ``decisive`` ones give the predictions."""
    numeric = {column: values for column in family.others if (values := typed(table[column])).dtype.kind in "iuf"}
    completing = _completing(score_matrix(table, family.labelled, file), numeric) if numeric else []
    if completing is None and decisive:
        raise AtlasError(
            f"The scores in {file} do not sum to 1, so it is unclear whether {listing(map(repr, numeric))} are "
            "classes too. List the classes with --classes."
        )
    if family.is_bare:
        further = completing or []
    elif completing is None:
        further = list(numeric)
    else:
        further = [column for column in numeric if column in completing or family.others[column].isdecimal()]
    members = family.labelled | {column: family.others[column] for column in further}
    return dict(sorted(members.items(), key=lambda member: natural_order(member[1])))


def _completing(scores: np.ndarray, others: dict[str, pd.Series]) -> list[str] | None:
    """The columns that fill the rows of ``scores`` up to 1, which are those of classes without samples, or ``None``."""
    missing = 1 - scores.sum(1)
    fitting = {}
    for name, column in others.items():
        values = column.to_numpy(float, na_value=np.nan)
        if values.any() and ((values >= 0) & (values <= missing + ROUNDING / 2)).all():
            fitting[name] = values
    complete = scores.min() >= 0 and (abs(missing - sum(fitting.values())) <= ROUNDING).all()
    return list(fitting) if complete else None


def score_matrix(table: pd.DataFrame, columns: Collection[str], file: str) -> np.ndarray:
    """Those columns as (rows, columns) numbers."""
    values = np.empty((len(table), len(columns)), np.float32, order="F")
    for place, name in enumerate(columns):
        values[:, place] = score_values(table[name], file)
    return values


def as_numbers(column: pd.Series) -> np.ndarray:
    """A column of scores as numbers, with NaN for a cell that is none. ``83%`` is 0.83."""
    if column.dtype.kind in "biuf":
        return column.to_numpy(float, na_value=np.nan)
    plain = column.str.replace(",", ".").str.replace("−", "-").str.rstrip("% \u00a0")
    numbers = pd.to_numeric(plain, errors="coerce").to_numpy(float, na_value=np.nan)
    return np.where(column.str.endswith("%").to_numpy(bool, na_value=False), numbers / 100, numbers)


def score_values(column: pd.Series, file: str) -> np.ndarray:
    """A column of scores as numbers. Any other cell is refused."""
    values = as_numbers(column)
    valid = values < np.inf  # a masked class has the logit minus infinity
    if not valid.all():
        row = column.index[valid.argmin()]
        raise AtlasError(f"Row {row} of {file} has the score {str(column[row])!r} under {column.name}. Give a number.")
    return values


def is_printed_scores(cell: str) -> bool:
    """Whether a cell is an array of fractions as Python, NumPy or torch prints it."""
    return "." in cell and re.fullmatch(_PRINTED_ARRAY, cell) is not None


def with_arrays_spread(table: pd.DataFrame, needed: bool, file: str) -> pd.DataFrame:
    """The table with a column for each number of the scores that are printed as an array in one cell."""
    for name in list(table.columns):
        column = table[name]
        if not pd.api.types.is_string_dtype(column) or not (needed or says_score(name)):
            continue
        if not is_printed_scores(column.iloc[0]):
            continue
        numbers = column.str.extract(f"^{_PRINTED_ARRAY}$")[0].fillna("").str.replace(",", " ").str.split()
        width = len(numbers.iloc[0])
        faulty = (numbers.str.len() != width) | column.str.contains("...", regex=False)
        if faulty.any() and needed and says_score(name):
            raise AtlasError(
                f"Row {faulty.idxmax()} of {file} does not have a score for every class under {name}. NumPy shortens "
                "a long array when it prints it: save the scores with .tolist(), or in a column each."
            )
        if not faulty.any():
            entries = pd.DataFrame(numbers.tolist(), table.index).add_prefix(f"{name}.")
            table = pd.concat([table.drop(columns=name), entries], axis=1)
    return table
