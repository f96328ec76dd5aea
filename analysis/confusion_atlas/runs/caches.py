"""diskcache, holding only text and bytes, and the cache of everything that can be computed again."""

import shutil
import sqlite3
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import diskcache

from confusion_atlas.runs.home import home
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
    folder = home(name)
    try:
        return _connection(folder, settings)
    except sqlite3.OperationalError:
        raise
    except sqlite3.DatabaseError:
        shutil.rmtree(folder)
        return _connection(home(name), settings)


def _connection(folder: Path, settings: dict[str, Any]) -> diskcache.Cache:
    """To the file that is there now. An open connection would go on using one that has been deleted."""
    database = folder / diskcache.core.DBNAME
    if not database.exists():
        _connect.cache_clear()
        database.touch()
    return _connect(folder, database.stat().st_ino, tuple(settings.items()))


@cache
def _connect(folder: Path, inode: int, settings: tuple[tuple[str, Any], ...]) -> diskcache.Cache:
    return diskcache.Cache(str(folder), disk=_NoPickle, **dict(settings))


def recall(key: object) -> str | None:
    with suppress(*CACHE_FAULTS):
        found: str | None = open_cache("derived", size_limit=DERIVED_LIMIT_BYTES).get(digest(key))
        return found
    return None


def keep(key: object, text: str) -> None:
    with suppress(*CACHE_FAULTS):
        open_cache("derived", size_limit=DERIVED_LIMIT_BYTES).set(digest(key), text)


def forget(key: object) -> None:
    """Remove an entry, if there is one."""
    with suppress(*CACHE_FAULTS):
        open_cache("derived", size_limit=DERIVED_LIMIT_BYTES).delete(digest(key))


def derived(key: object, compute: Callable[[], str]) -> str:
    """``key`` holds the inputs' fingerprints, the parameters and the algorithm's version."""
    found = recall(key)
    if found is None:
        keep(key, found := compute())
    return found


def forget_derived() -> None:
    """Whoever has the cache open goes on with a new one."""
    shutil.rmtree(home("derived"))
