"""Where this user's queue and caches live."""

import os
import socket
from contextlib import suppress
from functools import cache
from pathlib import Path

import platformdirs
import psutil

_NETWORK_FILE_SYSTEMS = ("nfs", "cifs", "smb", "afs", "lustre", "gpfs", "beegfs", "ceph", "panfs", "weka", "gluster")


def home(*parts: str) -> Path:
    """A private folder under ``CONFUSION_ATLAS_HOME`` or the user's cache folder, made on demand."""
    root = Path(os.environ.get("CONFUSION_ATLAS_HOME") or platformdirs.user_cache_dir("confusion-atlas"))
    root.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder = root.absolute().joinpath(*parts)
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def host_home(name: str) -> Path:
    """A folder like ``home(name)`` that no other host uses. SQLite's files and the workers' locks need one."""
    if _is_on_the_network(home()):
        return home("hosts", socket.gethostname(), name)
    return home(name)


@cache
def _is_on_the_network(folder: Path) -> bool:
    real_folder = folder.resolve()
    mounts = [mount for mount in psutil.disk_partitions(all=True) if real_folder.is_relative_to(mount.mountpoint)]
    # Of several mounts at one place, as where autofs has mounted a share, the last is in effect.
    innermost = max(reversed(mounts), key=lambda mount: len(mount.mountpoint), default=None)
    return innermost is not None and innermost.fstype.removeprefix("fuse.").startswith(_NETWORK_FILE_SYSTEMS)


def size_of(folder: Path) -> int:
    """The bytes in all the folder's files. A job may remove some meanwhile."""
    total = 0
    for parent, _, files in os.walk(folder):
        for name in files:
            with suppress(FileNotFoundError):
                total += Path(parent, name).lstat().st_size
    return total
