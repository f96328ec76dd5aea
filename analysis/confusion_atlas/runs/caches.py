"""diskcache, holding only text and bytes, and the cache of everything that can be computed again."""

import shutil
import sqlite3
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import diskcache

from confusion_atlas.runs.home import host_home
from confusion_atlas.values.digests import digest

DERIVED_LIMIT_BYTES = 2**30
CACHE_FAULTS = (sqlite3.Error, OSError, diskcache.Timeout)


class _NoPickle(diskcache.Disk):
    """diskcache unpickles whatever it finds (CVE-2025-69872). Here a pickled row reads as missing."""

    def fetch(self, mode: int, filename: str, value: Any, read: bool) -> Any:
        if mode == diskcache.core.MODE_PICKLE:
            raise OSError("refusing to unpickle a cached value")
        return super().fetch(mode, filename, value, read)

    def get(self, key: Any, raw: bool) -> Any:
        return super().get(key, raw) if raw else ""


def open_cache(name: str, **settings: Any) -> diskcache.Cache:
    """The named cache of this user. One that is corrupt is started afresh."""
    folder = host_home(name)
    try:
        return _connection(folder, settings)
    except sqlite3.OperationalError:  # locked or on a full disk, but not corrupt
        raise
    except sqlite3.DatabaseError:
        shutil.rmtree(folder)
        return _connection(host_home(name), settings)


def _connection(folder: Path, settings: dict[str, Any]) -> diskcache.Cache:
    """A connection to the file that is there now. An open one would go on using a file that has been deleted."""
    database = folder / diskcache.core.DBNAME
    if not database.exists():
        _connect.cache_clear()
        database.touch()
    return _connect(folder, database.stat().st_ino, tuple(settings.items()))


@cache
def _connect(folder: Path, inode: int, settings: tuple[tuple[str, Any], ...]) -> diskcache.Cache:
    return diskcache.Cache(str(folder), disk=_NoPickle, **dict(settings))


def derived_cache() -> diskcache.Cache:
    """The cache of what can be computed again."""
    return open_cache("derived", size_limit=DERIVED_LIMIT_BYTES)


def recall(key: object) -> str | None:
    """The cached text, or ``None``. A cache that fails is as good as empty."""
    with suppress(*CACHE_FAULTS):
        text: str | None = derived_cache().get(digest(key))
        return text
    return None


def keep(key: object, text: str) -> None:
    """Cache the text, if the cache works."""
    with suppress(*CACHE_FAULTS):
        derived_cache().set(digest(key), text)


def forget(key: object) -> None:
    """Remove an entry, if there is one."""
    with suppress(*CACHE_FAULTS):
        derived_cache().delete(digest(key))


def derived(key: object, compute: Callable[[], str]) -> str:
    """The cached text, computed first if need be. ``key`` holds the inputs' fingerprints and the method's version."""
    text = recall(key)
    if text is None:
        text = compute()
        keep(key, text)
    return text


def forget_derived() -> None:
    """Delete the cache. Whoever has it open goes on with a new one."""
    shutil.rmtree(host_home("derived"))
