"""Where this user's queue and caches live."""

import os
from contextlib import suppress
from pathlib import Path

import platformdirs


def home(*parts: str) -> Path:
    """A private folder under ``CONFUSION_ATLAS_HOME`` or the user's cache folder, made on demand."""
    root = Path(os.environ.get("CONFUSION_ATLAS_HOME") or platformdirs.user_cache_dir("confusion-atlas"))
    root.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder = root.absolute().joinpath(*parts)
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def size_of(folder: Path) -> int:
    """The bytes in all the folder's files. A job may remove some meanwhile."""
    total = 0
    for parent, _, files in os.walk(folder):
        for name in files:
            with suppress(FileNotFoundError):
                total += Path(parent, name).lstat().st_size
    return total
