"""What analyses could not put into a run. It is kept there, since jobs are soon forgotten."""

from collections.abc import Sequence
from pathlib import Path

from pydantic import TypeAdapter

from confusion_atlas.runs.files import replacing
from confusion_atlas.runs.records import Record

GAPS = "gaps.json"


class Gap(Record):
    """``source`` fingerprints the checkpoints that were given. A file that was left out has no ``epoch``."""

    source: str
    epoch: int | None
    text: str


_GAPS = TypeAdapter(list[Gap])


def read_gaps(run: Path) -> list[Gap]:
    """The run's gaps. A damaged file is itself reported as one."""
    try:
        return _GAPS.validate_json((run / GAPS).read_bytes())
    except FileNotFoundError:
        return []
    except (OSError, ValueError):
        return [Gap(source="", epoch=None, text=f"{GAPS} is damaged, so what this run lacks is not known.")]


def write_gaps(run: Path, gaps: Sequence[Gap]) -> None:
    """Replace the run's gaps. Without any, it has no file."""
    if not gaps:
        (run / GAPS).unlink(missing_ok=True)
    elif gaps != read_gaps(run):
        with replacing(run / GAPS) as file:
            file.write(_GAPS.dump_json(list(gaps), indent=1))
