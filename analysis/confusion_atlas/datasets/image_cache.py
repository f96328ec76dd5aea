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
"""Room for 130,000 colour images of 224 pixels."""
KEEP_SECONDS = 7 * 24 * 3600
"""An entry outlasts a weekend, but not the project that it was made for."""
INDEX_ROOM_BYTES = 2**20
"""What an entry may grow by on a nearly full disk, so that a longer index does not cost it its images."""
NO_SLOT = -1
INDEX = np.dtype([("name", "<u8"), ("stamp", "<u8"), ("slot", "<i8"), ("size", "<i4", 2), ("crc", "<u4")])
"""An image's hashed id, the version of its file that was read, its slot, that file's width and height, and the CRC-32
of its pixels."""

_DAMAGED = (OSError, ValueError, LookupError, EOFError, zipfile.BadZipFile)


def limit_bytes() -> int:
    """The bound on all entries together."""
    gigabytes = os.environ.get(LIMIT_VARIABLE) or DEFAULT_LIMIT_GB
    with suppress(ValueError):
        if 0 <= float(gigabytes) < math.inf:
            return int(float(gigabytes) * 1e9)
    raise AtlasError(f"{LIMIT_VARIABLE} cannot be {gigabytes!r}. Give a number of gigabytes, or 0 to keep no images.")


@dataclass(frozen=True)
class Entry:
    """One entry. Whoever changes it holds its ``lock``. A reader needs none: its open file outlasts a removal."""

    key: str

    @property
    def pixels(self) -> Path:
        """The file of slots."""
        return home("images") / f"{self.key}.pixels"

    @property
    def lock(self) -> FileLock:
        return FileLock(self.pixels.with_suffix(".lock"))

    @property
    def size(self) -> int:
        """The bytes of all its files."""
        return sum(stat.st_size for _, stat in self._files())

    @property
    def used(self) -> float:
        """The time of its last use, in seconds since the epoch."""
        return max((stat.st_mtime for _, stat in self._files()), default=0)

    def read_index(self) -> tuple[np.ndarray, str]:
        """The index and the entry's description. Both are empty where the index is missing, damaged or outdated."""
        with suppress(*_DAMAGED), self.pixels.with_suffix(".index").open("rb") as file, np.load(file) as archive:
            index = archive["index"]
            if index.dtype == INDEX:
                return index, str(archive["description"])
        return np.zeros(0, INDEX), ""

    def write_index(self, index: np.ndarray, description: str) -> None:
        with replacing(self.pixels.with_suffix(".index")) as file:
            np.savez(file, index=index, description=description)

    def remove(self) -> None:
        """Delete its files, the index first. The caller holds the lock."""
        for file, _ in sorted(self._files()):
            file.unlink(missing_ok=True)

    def evict(self) -> bool:
        """Whether it could be removed, which it cannot while a job is filling it."""
        with suppress(Timeout, OSError), self.lock.acquire(timeout=0):
            self.remove()
            return True
        return False

    def _files(self) -> Iterator[tuple[Path, os.stat_result]]:
        for file in home("images").glob(f"{self.key}.*"):
            with suppress(FileNotFoundError):
                if file.suffix != ".lock":
                    yield file, file.stat()


def entries() -> list[Entry]:
    """Every entry, the least recently used first. Any other file in the folder counts as one, so that it is evicted."""
    keys = {file.name.partition(".")[0] for file in home("images").iterdir() if file.suffix != ".lock"}
    return sorted(map(Entry, keys - {""}), key=lambda entry: entry.used)


def make_room(entry: Entry, wanted_bytes: int) -> int:
    """The bytes that the entry may hold, after evicting other entries until that is ``wanted_bytes``."""
    limit = limit_bytes()
    others = [other for other in entries() if other != entry]
    others_bytes = sum(other.size for other in others)
    for other in others:
        has_expired = time.time() - other.used > KEEP_SECONDS
        if has_expired or others_bytes + wanted_bytes > limit:
            size = other.size
            if other.evict():
                others_bytes -= size
    # The run and the features need the disk too.
    half_of_disk = (entry.size + shutil.disk_usage(home("images")).free) // 2
    room_on_disk = max(half_of_disk, entry.size + INDEX_ROOM_BYTES)
    return max(0, min(limit - others_bytes, room_on_disk))
