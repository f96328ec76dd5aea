"""Whether a folder can take the run that is to be written."""

from pathlib import Path
from typing import Any

from confusion_atlas.runs.decisions import decided_count, review_stamp
from confusion_atlas.runs.folder import RunFolder, is_run, read_manifest
from confusion_atlas.runs.records import Manifest
from confusion_atlas.values.errors import AtlasError

_LONGEST_QUOTE = 240
"""In characters. Two lists of a thousand classes would bury the message."""


def check_destination(path: Path, wanted: Manifest | None = None) -> Manifest | None:
    """The manifest of the run at ``path``, if there is one. Refuses a place where ``wanted`` would mix with others."""
    if not is_run(path):
        if path.is_file() or (path.is_dir() and any(not file.name.startswith(".") for file in path.iterdir())):
            raise AtlasError(f"{path} exists and is not a run. Choose a new or empty folder for --out.")
        return None
    held = read_manifest(path)
    if wanted is None:
        return held
    old_source = {**held.source, "list of classes": held.classes}
    new_source = {**wanted.source, "list of classes": wanted.classes}
    for name in old_source | new_source:
        if old_source.get(name) != new_source.get(name):
            difference = _difference(old_source.get(name), new_source.get(name))
            raise AtlasError(f"The run {path} was made with another {name}{difference}. {another_out(path)}")
    return held


def another_out(path: Path) -> str:
    """The advice for work that does not belong in that run. It never suggests deleting one that has been reviewed."""
    if review_stamp(path) is None:
        return "Choose another --out, or delete that run."
    count = decided_count(RunFolder(path, only=()))
    return f"Choose another --out: this run holds the review decisions of {count:,} sample{'' if count == 1 else 's'}."


def _difference(old: Any, new: Any) -> str:
    """Both values in brackets, of two dicts only the entries that differ. Empty if that would be long."""
    if isinstance(old, dict) and isinstance(new, dict):
        changed = [name for name in old | new if old.get(name) != new.get(name)]
        old = ", ".join(f"{name} {old.get(name)}" for name in changed)
        new = ", ".join(f"{name} {new.get(name)}" for name in changed)
    quote = f" ({old}, not {new})"
    return quote if len(quote) < _LONGEST_QUOTE else ""
