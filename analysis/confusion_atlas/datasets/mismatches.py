"""Why a table's ids name no sample."""

import re
from collections.abc import Callable, Sequence
from pathlib import PurePosixPath

_SCIENTIFIC = re.compile(r"\d([.,]\d+)?E\+\d+", re.IGNORECASE)
_PADDED_NUMBER = re.compile(r"^0*(\d+?)([.,]0+)?$")
_AS_TEXT = "Save the table again from its original, and let a spreadsheet open that column as text."


def _as_number(id_: str) -> str:
    """A file's stem, without the zeros that a spreadsheet removes or adds."""
    if not _PADDED_NUMBER.match(id_):
        id_ = PurePosixPath(id_).stem
    return _PADDED_NUMBER.sub(r"\1", id_)


_DIFFERENCES: list[tuple[Callable[[str], str], str]] = [
    (str.casefold, "so the letter case differs. Spell the ids as the dataset does."),
    (lambda id_: PurePosixPath(id_).name, "so the folders differ. Give the paths that the dataset has now."),
    (lambda id_: PurePosixPath(id_).stem, "so the extensions differ. Give the names that the files have now."),
    (_as_number, f"so the ids were probably saved as numbers, which lose their leading zeros. {_AS_TEXT}"),
]
"""For each way in which ids get changed, a function that undoes it, and the cause with its remedy."""


def likely_cause(unmatched: Sequence[str], ids: Sequence[str]) -> str | None:
    """Sentences on how the ``unmatched`` ids differ from the dataset's ``ids``, or ``None`` if none is like any."""
    example = unmatched[0]
    if len(same_ending := [id_ for id_ in ids if f"/{id_}".endswith(f"/{example}")]) > 1:
        return f"{example} could be {same_ending[0]} or {same_ending[1]}. Give the whole path."
    if same_ending:
        return f"{example} is not enough to tell {same_ending[0]}, or another row names it too. Give each id in full."
    if _SCIENTIFIC.fullmatch(example):
        return f"The ids were probably saved as numbers, which lose their last digits. {_AS_TEXT}"
    for simplified, cause in _DIFFERENCES:
        wanted = simplified(example)
        if similar := next((id_ for id_ in ids if simplified(id_) == wanted), None):
            return f"The table has {example} where the dataset has {similar}, {cause}"
    return None
