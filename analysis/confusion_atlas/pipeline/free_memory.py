"""How much memory this process can still take, which in a container or under SLURM is less than the host has free."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

import psutil

MEMBERSHIPS = Path("/proc/self/cgroup")
CGROUPS = Path("/sys/fs/cgroup")

_VERSION_1 = ("memory.limit_in_bytes", ("total_rss", "total_shmem"))
_VERSION_2 = ("memory.max", ("anon", "shmem"))
"""A control group's file with its limit, and the entries of its ``memory.stat`` that cannot be evicted."""


def free_memory() -> int:
    """The bytes that are free on the host, and within the limit of every control group that this process is in."""
    return max(min([psutil.virtual_memory().available, *_room_in_cgroups()]), 0)


def _room_in_cgroups() -> Iterator[int]:
    for folder, (limit_file, held_entries) in _cgroup_folders():
        with suppress(OSError, ValueError):  # it is not mounted here, or its limit reads "max"
            limit = int((folder / limit_file).read_text())
            statistics = dict(line.split() for line in (folder / "memory.stat").read_text().splitlines())
            yield limit - sum(int(statistics.get(entry, 0)) for entry in held_entries)


def _cgroup_folders() -> Iterator[tuple[Path, tuple[str, tuple[str, str]]]]:
    """This process's groups and all above them. A container sees its own group at the top."""
    lines = MEMBERSHIPS.read_text().splitlines() if MEMBERSHIPS.exists() else []
    for line in lines:
        _, controllers, path = line.split(":", 2)
        group = PurePosixPath(path.lstrip("/"))
        for level in (group, *group.parents):
            if not controllers:
                yield CGROUPS / level, _VERSION_2
            elif "memory" in controllers.split(","):
                yield CGROUPS / "memory" / level, _VERSION_1
