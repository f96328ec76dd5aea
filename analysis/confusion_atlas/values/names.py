"""Class names as people see them."""

import unicodedata
from collections import Counter
from collections.abc import Sequence

Groupings = dict[str, list[str | None]]
"""For each grouping, the group of every class, or ``None`` where it has none."""

MAX_CLASSES = 50_000


def composed(name: str) -> str:
    """macOS writes é as two characters, and most other programs as one."""
    return unicodedata.normalize("NFC", name)


def distinct(names: Sequence[str]) -> list[str]:
    """Tell equal names apart by their index: ``crane (134)``."""
    shown = list(names)
    while len(seen := Counter(shown)) < len(shown):
        shown = [f"{name} ({index})" if seen[name] > 1 else name for index, name in enumerate(shown)]
    return shown


def short(names: Sequence[str]) -> list[str]:
    """Labels for a picture: the first of a list of synonyms, where that still tells classes apart."""
    firsts = [name.split(", ")[0] or name for name in names]
    seen = Counter(firsts)
    full = distinct(names)
    return [first if seen[first] == 1 else whole for first, whole in zip(firsts, full, strict=True)]
