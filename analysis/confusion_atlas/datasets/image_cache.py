"""The cache of decoded images: one entry for each dataset and preprocessing, all within one bound.

An entry is a file of equally sized slots, and an index that says which image lies in which.
"""

import math
import os
import shutil
import time
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from filelock import FileLock, Timeout

from confusion_atlas.runs.files import replacing
from confusion_atlas.runs.home import home
from confusion_atlas.values.errors import AtlasError

LIMIT_VARIABLE = "CONFUSION_ATLAS_IMAGE_CACHE_GB"
DEFAULT_LIMIT_GB = 20
KEEP_SECONDS = 7 * 24 * 3600
INDEX_ROOM_BYTES = 2**20
NO_SLOT = -1
INDEX = np.dtype([("name", "<u8"), ("stamp", "<u8"), ("slot", "<i8"), ("size", "<i4", 2)])
"""An image's hashed id, the version of its file that was read, its slot, and that file's width and height."""


def limit_bytes() -> int:
    given = os.environ.get(LIMIT_VARIABLE) or DEFAULT_LIMIT_GB
    with suppress(ValueError):
        if 0 <= float(given) < math.inf:
            return int(float(given) * 1e9)
    raise AtlasError(f"{LIMIT_VARIABLE} cannot be {given!r}. Give a number of gigabytes, or 0 to keep no images.")


@dataclass(frozen=True)
class Entry:
    """Whoever changes one holds its ``lock``. A reader needs none: its open file outlasts a removal."""

    key: str

    @property
    def pixels(self) -> Path:
        return home("images") / f"{self.key}.pixels"

    @property
    def lock(self) -> FileLock:
        return FileLock(self.pixels.with_suffix(".lock"))

    def _files(self) -> Iterator[tuple[Path, os.stat_result]]:
        for file in home("images").glob(f"{self.key}.*"):
            with suppress(FileNotFoundError):
                if file.suffix != ".lock":
                    yield file, file.stat()

    @property
    def size(self) -> int:
        return sum(stat.st_size for _, stat in self._files())

    @property
    def used(self) -> float:
        return max((stat.st_mtime for _, stat in self._files()), default=0)

    def read_index(self) -> tuple[np.ndarray, str]:
        """With the entry's description. Both are empty where the index is missing or damaged."""
        faults = (OSError, ValueError, LookupError, EOFError, zipfile.BadZipFile)
        with suppress(*faults), self.pixels.with_suffix(".index").open("rb") as file, np.load(file) as archive:
            return archive["index"], str(archive["description"])
        return np.zeros(0, INDEX), ""

    def write_index(self, index: np.ndarray, description: str) -> None:
        with replacing(self.pixels.with_suffix(".index")) as file:
            np.savez(file, index=index, description=description)

    def remove(self) -> None:
        for file, _ in sorted(self._files()):
            file.unlink(missing_ok=True)

    def evict(self) -> bool:
        """False where a job is filling it."""
        with suppress(Timeout, OSError), self.lock.acquire(timeout=0):
            self.remove()
            return True
        return False


def entries() -> list[Entry]:
    """The least recently used first. They include those of release 0.1, which are never read."""
    keys = {file.name.partition(".")[0] for file in home("images").iterdir() if file.suffix != ".lock"}
    return sorted(map(Entry, keys - {""}), key=lambda entry: entry.used)


def make_room(entry: Entry, wanted: int) -> int:
    """Evict other entries until this one may hold ``wanted`` bytes in all. Gives how many it may hold."""
    limit, others = limit_bytes(), [other for other in entries() if other != entry]
    held = sum(other.size for other in others)
    for other in others:
        if held + wanted > limit or time.time() - other.used > KEEP_SECONDS:
            size = other.size
            held -= size * other.evict()
    # The run and the features need the disk too.
    half = (entry.size + shutil.disk_usage(home("images")).free) // 2
    return max(0, min(limit - held, max(half, entry.size + INDEX_ROOM_BYTES)))
