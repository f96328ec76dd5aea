"""Writing a file so that a reader sees all of it or none of it."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

PARTIAL_SUFFIX = ".partial"


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A temporary file that is synced and renamed to ``path`` when the block ends without an error."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = _partial_beside(path)
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        if error.errno and not error.filename:  # as when the disk is full
            error.filename = str(path)
        raise
    finally:
        partial.unlink(missing_ok=True)


class Staging:
    """Files that must change together. All are written first, and then renamed one straight after the other."""

    def __init__(self) -> None:
        self.staged: dict[Path, Path | None] = {}

    def instead_of(self, path: Path) -> Path:
        """Where to write what is to take that file's place."""
        self.staged[path] = staged = _partial_beside(path)
        return staged

    def remove(self, path: Path) -> None:
        """Have that file deleted, if it exists."""
        self.staged[path] = None


@contextmanager
def replacing_together() -> Iterator[Staging]:
    """A staging whose files take their places when the block ends without an error."""
    staging = Staging()
    try:
        yield staging
        for path, staged in staging.staged.items():
            if staged is None:
                path.unlink(missing_ok=True)
            else:
                staged.replace(path)
    finally:
        for staged in filter(None, staging.staged.values()):
            staged.unlink(missing_ok=True)


def _partial_beside(path: Path) -> Path:
    return path.with_name(f".{uuid.uuid4().hex}{PARTIAL_SUFFIX}")
