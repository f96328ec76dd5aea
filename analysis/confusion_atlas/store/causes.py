"""The causes of a run's confusions, as JSON."""

from contextlib import suppress
from pathlib import Path

from confusion_atlas.values.causes import Causes

CAUSES_FILE = Path("causes", "results.json")


def read_causes(run: Path) -> Causes | None:
    """``None`` if they are damaged too: they can always be found again."""
    with suppress(OSError, ValueError):
        return Causes.model_validate_json((run / CAUSES_FILE).read_bytes())
    return None
