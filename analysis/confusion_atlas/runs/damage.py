"""Opening a run's archives, and remembering those that turn out to be damaged."""

import math
import os
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from confusion_atlas.values.errors import AtlasError

MOST_INFLATION = 100
"""Of an array above ``LARGE_BYTES``. No measurement of that size compresses so well."""
LARGE_BYTES = 48_000_000
FAULTS = (ValueError, TypeError, LookupError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error)

Stamp = tuple[int, int, int]
"""Changes whenever its file does."""

_damaged: set[Stamp] = set()


class DamagedFile(AtlasError):
    """A file of a run that cannot be read."""

    def __init__(self, path: Path, state: str = "damaged") -> None:
        super().__init__(
            f"{path.parent.name}/{path.name} in the run {path.parent.parent.name} is {state}. "
            "Restore it, or repeat the command that made the run."
        )


class _Archive(np.lib.npyio.NpzFile):
    """NumPy sets aside whatever an array's header declares, so that is checked first."""

    def __getitem__(self, name: str) -> Any:
        assert self.zip is not None
        entry = self.zip.getinfo(f"{name}.npy")
        with self.zip.open(entry) as member:
            if np.lib.format.read_magic(member) == (1, 0):
                shape, _, dtype = np.lib.format.read_array_header_1_0(member)
            else:
                shape, _, dtype = np.lib.format.read_array_header_2_0(member)
        if math.prod(shape) * dtype.itemsize > entry.file_size:
            raise ValueError("the array declares more than the file holds")
        return super().__getitem__(name)


@contextmanager
def checked_archive(file: BinaryIO, size: int) -> Iterator[Any]:
    """The archive in a file of ``size`` bytes. Raises one of ``FAULTS`` before it would take absurd memory."""
    with _Archive(file, allow_pickle=False) as archive:
        for entry in archive.zip.infolist() if archive.zip else []:
            if entry.file_size > max(LARGE_BYTES, MOST_INFLATION * min(entry.compress_size, size)):
                raise ValueError("an array inflates beyond belief")
        yield archive


@contextmanager
def _checked(path: Path) -> Iterator[Any]:
    with path.open("rb") as file, checked_archive(file, path.stat().st_size) as archive:
        yield archive


@contextmanager
def opened(path: Path) -> Iterator[Any]:
    """The archive. Any fault in reading it, inside the block too, is raised as ``DamagedFile``."""
    try:
        with _checked(path) as archive:
            yield archive
    except (OSError, *FAULTS) as error:
        is_intact(path)  # which remembers the file as damaged, if it is
        raise DamagedFile(path) from error


def is_intact(path: Path) -> bool:
    """Whether the whole file agrees with its checksums. One that fails is known as damaged until it is replaced."""
    with suppress(OSError):
        stamp = stamp_of(path.stat())
        with suppress(*FAULTS), _checked(path) as archive:
            if archive.zip.testzip() is None:
                return True
        _damaged.add(stamp)
    return False


def is_known_as_damaged(path: Path) -> bool:
    """Whether this process has found that very file to be damaged."""
    with suppress(OSError):
        return bool(_damaged) and stamp_of(path.stat()) in _damaged
    return False


def stamp_of(stat: os.stat_result) -> Stamp:
    """The file's inode, size and time of change."""
    return stat.st_ino, stat.st_size, stat.st_ctime_ns
