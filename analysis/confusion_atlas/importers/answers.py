"""Matching predictions that are free text, such as a language model's answers, to the classes."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection

from confusion_atlas.importers.class_files import is_number, label_key
from confusion_atlas.values.names import composed, distinct

_AROUND_AN_ANSWER = " \t\r\n.。!\"'`*“”\u2018’"


def _trimmed(text: str) -> str:
    return text.strip(_AROUND_AN_ANSWER)


def _bare(text: str) -> str:
    """The text without spacing and punctuation, except where they are part of a number: 1.5 is not 15, nor -1 1."""
    text = _trimmed(text)
    sign = "-" if re.match(r"-\d", text) else ""
    spaced = "".join(" " if unicodedata.category(letter)[0] in "PZC" else letter for letter in text)
    return sign + re.sub(r"(?<=\d) +(?=\d)", ".", spaced).replace(" ", "")


_SPELLINGS: tuple[Callable[[str], str], ...] = (
    label_key,
    _trimmed,
    lambda text: _trimmed(text).casefold(),
    _bare,
    lambda text: _bare(unicodedata.normalize("NFKC", text)).casefold(),
)
"""From the strictest to the loosest."""


def match_spellings(answers: Collection[str], classes: Collection[str]) -> dict[str, str]:
    """The class of each answer that differs from one only in case, spacing or punctuation.

    Those count where they tell two classes apart: beside ``C`` and ``C#``, the answer ``c#.`` is the second.
    """
    names = set(classes)
    matches = {answer: answer for answer in answers if answer in names}
    unmatched = [answer for answer in answers if answer not in names]
    for spelling in _SPELLINGS:
        if not unmatched:
            break
        keys = {name: spelling(name) for name in names}
        sharers = Counter(keys.values())
        class_of = {key: name for name, key in keys.items() if key and sharers[key] == 1}
        for answer in unmatched:
            key = spelling(composed(answer))
            if key in class_of:
                matches[answer] = class_of[key]
        unmatched = [answer for answer in unmatched if answer not in matches]
    return matches


def match_answers(answers: list[str], labels: list[str], classes: list[str] | None) -> dict[str, str]:
    """Each answer that means a class, as the labels or the ``classes`` spell that."""
    names = [*classes, *distinct(classes)] if classes else labels
    indices = _indices(answers, labels, classes)
    return match_spellings([answer for answer in answers if answer not in indices], names) | indices


def _indices(answers: list[str], labels: list[str], classes: list[str] | None) -> dict[str, str]:
    """The class of each answer that is a class's number, whether or not any sample has that label."""
    numbers = [answer for answer in answers if is_number(answer)]
    numbered_labels = all(map(is_number, labels))
    if classes is None:
        return {number: number for number in numbers if numbered_labels}
    keys = set(map(label_key, classes))
    if set(answers) <= {*numbers, ""}:
        # An index beyond the list shows that the list is wrong, and is refused later. -1 is an abstention.
        return {number: number for number in numbers if label_key(number) in keys or not number.startswith("-")}
    if numbered_labels and not keys.issuperset(map(label_key, labels)):
        name_of = {str(index): name for index, name in enumerate(distinct(classes))}
        return {number: name_of[label_key(number)] for number in numbers if label_key(number) in name_of}
    return {}
