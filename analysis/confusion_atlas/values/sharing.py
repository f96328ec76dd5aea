"""What a file that is made to be sent may hold. Anything about single samples goes in only when it is asked for."""

from collections.abc import Collection, Iterable
from typing import Literal, get_args

from confusion_atlas.values.errors import unknown

Extra = Literal["ids", "texts", "metadata", "images", "features", "decisions"]
EXTRAS: tuple[Extra, ...] = get_args(Extra)


def extras_of(given: str | Iterable[str] | None) -> frozenset[Extra]:
    """The extras that ``--with`` names, from a list or from text such as ``ids,texts``."""
    words = given.split(",") if isinstance(given, str) else given or ()
    names = [word.strip().lower() for word in words if word.strip()]
    for name in names:
        if name not in EXTRAS:
            raise unknown("part to include called", name, EXTRAS)
    return frozenset(extra for extra in EXTRAS if extra in names)


def contents_in_words(file: str, included: Collection[Extra], possible: Collection[Extra]) -> str:
    """A sentence on what the file holds. ``possible`` are the extras that its kind of file can have."""
    held = [extra for extra in EXTRAS if extra in included and extra in possible]
    left_out = [extra for extra in EXTRAS if extra not in included and extra in possible]
    sentence = f"{file} holds counts, and the names of the classes and of the slices that it reports."
    if held:
        sentence += f" Of single samples it may hold labels, predictions and {', '.join(held)}."
    else:
        sentence += " It holds nothing of any single sample."
    if left_out:
        sentence += f" --with {','.join(left_out)} would add those."
    return sentence
