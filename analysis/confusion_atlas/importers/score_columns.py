"""Telling which columns of a table hold each class's score: ``cat``, ``p_cat``, ``prob(cat)``, ``cat_score``."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

import pandas as pd

from confusion_atlas.importers.class_files import label_key
from confusion_atlas.importers.labels import IGNORED, PERHAPS_IGNORED
from confusion_atlas.values.errors import AtlasError, listing
from confusion_atlas.values.names import distinct

_SCORE_WORD = re.compile(r"(?<![a-z])(p|prob\w*|pred\w*|score\w*|logit\w*|conf\w*|softmax)(?![a-z])", re.IGNORECASE)
_LONGEST_AFFIX = 24


def find_score_columns(columns: Sequence[str], labels: Iterable[object], classes: list[str] | None) -> dict[str, str]:
    """The class of each column in the one family, with a common prefix and suffix, that covers every label.

    A family with an affix also takes in the classes that are no sample's label.
    """
    found = {label_key(str(label)) for label in labels} - {IGNORED}
    found -= {PERHAPS_IGNORED} if len(found) > 2 else set()
    spellings = [found]
    if classes is not None:
        spellings = [set(map(label_key, distinct(classes))), {str(at) for at in range(len(classes))}]
    for wanted in spellings:
        families = [family for family in _families(columns, wanted) if len(family[1]) > 1]
        scored = [family for family in families if _SCORE_WORD.search(" ".join(family[0]).replace("_", " "))]
        families = scored or families
        if len(families) > 1:
            families = [family for family in families if "prob" in family[0][0].casefold()] or families
        if len(families) > 1:
            raise AtlasError(
                f"The columns {listing(repr(next(iter(family))) for _, family in families)} could each begin the "
                "classes' scores. Keep one set, or drop the others' columns with --drop-column."
            )
        if families:
            return families[0][1]
    return {}


def _families(columns: Sequence[str], wanted: set[str]) -> list[tuple[tuple[str, str], dict[str, str]]]:
    if not wanted or len(wanted) > len(columns):
        return []
    longest, affixes = max(wanted, key=lambda key: (len(key), key)), defaultdict(set)
    for column in columns:
        for start in range(min(_LONGEST_AFFIX, len(column))):
            for end in range(len(column), max(start, len(column) - _LONGEST_AFFIX), -1):
                if column[start] in (longest[0], "T", "t", "F", "f") and label_key(column[start:end]) == longest:
                    affixes[column[:start]].add(column[end:])
    families = []
    for prefix, suffix in ((prefix, suffix) for prefix, suffixes in affixes.items() for suffix in sorted(suffixes)):
        members = {
            column: column[len(prefix) : len(column) - len(suffix)]
            for column in columns
            if column.startswith(prefix) and column.endswith(suffix) and len(column) > len(prefix + suffix)
        }
        if wanted <= set(map(label_key, members.values())) and not (prefix[-1:] + suffix[:1]).isdecimal():
            if not prefix + suffix:
                members = {column: name for column, name in members.items() if label_key(name) in wanted}
            families.append(((prefix, suffix), members))
    return families


def classes_of_columns(names: list[str], labels: pd.Series, classes: list[str] | None) -> list[str] | None:
    """For a table that holds nothing but scores. ``None`` where the names say nothing of the classes given."""
    found = find_score_columns(names, labels.unique(), classes)
    if len(found) == len(names):
        return list(found.values())
    return None if classes is not None and not found and not set(names) & set(classes) else names
