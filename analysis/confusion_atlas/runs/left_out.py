"""The rows of a corrected label table whose samples are not in the run. The next table must hold them again."""

from collections.abc import Sequence
from pathlib import Path

from pydantic import TypeAdapter

from confusion_atlas.runs.damage import DamagedFile
from confusion_atlas.runs.files import replacing
from confusion_atlas.runs.folder import REVIEW_FOLDER
from confusion_atlas.runs.records import Record

LEFT_OUT_FILE = Path(REVIEW_FOLDER, "left_out.json")


class LeftOut(Record):
    """A sample that is not in the run, and so is known only by its id. It has no ``label`` if it was dropped."""

    split: str
    id: str
    label: str | None = None
    confirmed: bool = False

    @property
    def decision(self) -> str | None:
        """As the table ``labels`` has it."""
        if self.label is None:
            return "drop"
        return "keep" if self.confirmed else None


_FILE = TypeAdapter(list[LeftOut])


def read_left_out(run: Path) -> list[LeftOut]:
    """Those that the run's file lists."""
    try:
        return _FILE.validate_json((run / LEFT_OUT_FILE).read_bytes())
    except FileNotFoundError:
        return []
    except (OSError, ValueError) as error:
        raise DamagedFile(run / LEFT_OUT_FILE) from error


def write_left_out(run: Path, samples: Sequence[LeftOut]) -> None:
    """Replace the run's list. An empty one has no file."""
    if not samples:
        (run / LEFT_OUT_FILE).unlink(missing_ok=True)
        return
    with replacing(run / LEFT_OUT_FILE) as file:
        file.write(_FILE.dump_json(list(samples), indent=0, exclude_defaults=True))
