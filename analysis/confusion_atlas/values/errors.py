"""The error and the warning that users see."""

import difflib
import importlib.util
from collections.abc import Iterable
from types import ModuleType


class AtlasError(Exception):
    """A mistake that the user can put right. The message names the thing, the cause and the remedy."""


class AtlasWarning(UserWarning):
    """Something that deserves a look but does not stop the work."""


def listing(items: Iterable[object], most: int = 6) -> str:
    """Join the first few items for a message: ``a, b, c and 12 more``."""
    names = [str(item) for item in items]
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def counted(count: int, singular: str, plural: str | None = None) -> str:
    """``1 class`` or ``1,200 classes``."""
    return f"{count:,} {singular if count == 1 else plural or singular + 's'}"


def without_examples(note: str) -> str:
    """A note about samples without the ids that it quotes. Every such note ends in ``, such as`` and the ids."""
    start, examples, _ = note.partition(", such as ")
    return f"{start}." if examples else note


def unknown(kind: str, name: object, known: Iterable[object]) -> AtlasError:
    """The error for a name that is not among ``known``, with the closest ones."""
    names = [str(item) for item in known]
    close = difflib.get_close_matches(str(name), names, n=4, cutoff=0.5)
    if close and len(names) > 8:
        return AtlasError(f"There is no {kind} {name!r}. The closest are: {listing(close)}.")
    return AtlasError(f"There is no {kind} {name!r}. Choose from: {listing(names, 12) or 'none'}.")


def has_extra(name: str) -> bool:
    """Whether that optional dependency is installed."""
    return importlib.util.find_spec(name) is not None


def import_extra(name: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(name)
    except ImportError as error:
        raise AtlasError(f"This needs the {name} package. Install it with: pip install {name}") from error
