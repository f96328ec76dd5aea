"""The runs that ship with the package, with the findings that were computed for them beforehand."""

import json
import shutil
from contextlib import suppress
from pathlib import Path

from confusion_atlas.runs.bundled import bundled
from confusion_atlas.runs.caches import CACHE_FAULTS, DERIVED_LIMIT_BYTES, open_cache
from confusion_atlas.runs.records import MANIFEST

CACHED = ("findings", "cached.json")
"""Entries of the derived cache. Their keys hold the methods' versions, so an outdated one is never read."""


def copy_runs(folder: Path) -> Path:
    """Copies, since the user may attach images or review labels. One that is there already keeps such changes."""
    for source in bundled("runs").iterdir():
        copy = folder / source.name
        if not (copy / MANIFEST).exists() or (copy / MANIFEST).read_bytes() != (source / MANIFEST).read_bytes():
            shutil.rmtree(copy, ignore_errors=True)
            shutil.copytree(source, copy, ignore=shutil.ignore_patterns(MANIFEST), copy_function=shutil.copyfile)
            shutil.copyfile(source / MANIFEST, copy / MANIFEST)
    with suppress(*CACHE_FAULTS), (cache := open_cache("derived", size_limit=DERIVED_LIMIT_BYTES)).transact():
        for key, text in json.loads(bundled(*CACHED).read_bytes()).items():
            cache.add(key, text)
    return folder
