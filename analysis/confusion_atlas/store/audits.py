"""An audit as a NumPy archive, and review decisions as JSON."""

import io
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from confusion_atlas.store.damage import DamagedFile, opened
from confusion_atlas.values.audits import Audit, AuditHeader, Decision
from confusion_atlas.values.errors import AtlasError

AUDIT_FILE = Path("audit", "results.npz")
DECISIONS_FILE = Path("review", "decisions.json")
_DECISIONS = TypeAdapter(list[Decision])


def audit_bytes(audit: Audit) -> bytes:
    buffer = io.BytesIO()
    np.savez(buffer, **{**vars(audit), "header": np.frombuffer(audit.header.model_dump_json().encode(), np.uint8)})
    return buffer.getvalue()


def read_audit(run: Path) -> Audit | None:
    """``None`` if it is damaged too: an audit can always be made again."""
    with suppress(DamagedFile), opened(run / AUDIT_FILE) as archive:
        return _audit_in(archive)
    return None


def parse_audit(content: bytes) -> Audit:
    with np.load(io.BytesIO(content), allow_pickle=False) as archive:
        return _audit_in(archive)


def _audit_in(archive: Any) -> Audit:
    arrays = {name: archive[name] for name in Audit.__annotations__ if name != "header"}
    return Audit(AuditHeader.model_validate_json(archive["header"].tobytes()), **arrays)


def decisions_bytes(decisions: list[Decision]) -> bytes:
    """A line each, so that version control shows what changed."""
    return ("[\n" + ",\n".join(each.model_dump_json(exclude_none=True) for each in decisions) + "\n]\n").encode()


def read_decisions(run: Path) -> list[Decision]:
    try:
        return _DECISIONS.validate_json((run / DECISIONS_FILE).read_bytes())
    except FileNotFoundError:
        return []
    except (OSError, ValueError) as error:
        raise AtlasError(
            f"{DECISIONS_FILE.as_posix()} in the run {run.name} is damaged. Repair or restore it. "
            "Deleting it discards the review's decisions."
        ) from error
