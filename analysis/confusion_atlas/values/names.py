"""Class names as people see them."""

import unicodedata
from collections import Counter
from collections.abc import Sequence

Groupings = dict[str, list[str | None]]
"""For each grouping, the group of every class, or ``None`` where it has none."""

MAX_CLASSES = 50_000
"""More than twice the classes of ImageNet-21k. A column with more values is likelier to hold ids than labels."""


def composed(name: str) -> str:
    """The name in Unicode's composed form. macOS writes é as two characters, and most other programs as one."""
    return unicodedata.normalize("NFC", name)


def distinct(names: Sequence[str]) -> list[str]:
    """The names, with equal ones told apart by their index: ``crane (134)``."""
    shown = list(names)
    while len(set(shown)) < len(shown):  # a name with its index may equal another class's name
        uses = Counter(shown)
        shown = [f"{name} ({index})" if uses[name] > 1 else name for index, name in enumerate(shown)]
    return shown


def short(names: Sequence[str]) -> list[str]:
    """Labels for a picture: the first of a list of synonyms, where that still tells classes apart."""
    first_synonyms = [name.split(", ")[0] or name for name in names]
    uses = Counter(first_synonyms)
    return [first if uses[first] == 1 else full for first, full in zip(first_synonyms, distinct(names), strict=True)]
