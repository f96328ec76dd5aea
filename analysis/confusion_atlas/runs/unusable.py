"""The files of an inspected dataset that show nothing: those that cannot be read, and the blank ones."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from pydantic import TypeAdapter

from confusion_atlas.runs.damage import DamagedFile
from confusion_atlas.runs.records import Record
from confusion_atlas.runs.writer import write_file

UNUSABLE_FILE = "unusable.json"


class Unusable(Record):
    """An unreadable file is not among the run's samples. A blank one is."""

    id: str
    problem: Literal["unreadable", "blank"]


_FILE = TypeAdapter(list[Unusable])


def read_unusable(run: Path) -> list[Unusable] | None:
    """Those that the run lists, or ``None`` if it has no such list."""
    try:
        return _FILE.validate_json((run / UNUSABLE_FILE).read_bytes())
    except FileNotFoundError:
        return None
    except (OSError, ValueError) as error:
        raise DamagedFile(run / UNUSABLE_FILE) from error


def write_unusable(run: Path, files: Sequence[Unusable]) -> None:
    """Replace the run's list."""
    write_file(run / UNUSABLE_FILE, _FILE.dump_json(list(files), indent=0), run)
