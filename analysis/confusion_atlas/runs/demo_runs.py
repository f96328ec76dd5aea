"""The runs that ship with the package, with the findings that were computed for them beforehand."""

import itertools
import json
import shutil
from contextlib import suppress
from pathlib import Path

from confusion_atlas.runs.bundled import bundled
from confusion_atlas.runs.caches import CACHE_FAULTS, derived_cache
from confusion_atlas.runs.decisions import review_stamp
from confusion_atlas.runs.records import MANIFEST
from confusion_atlas.runs.writer import RESULTS_STEM, write_file

CACHED = ("findings", "cached.json")
"""Entries of the derived cache. Their keys hold the methods' versions, so an outdated one is never read."""


def copy_runs(folder: Path) -> list[str]:
    """Put a copy of each bundled run into the folder, since the user may attach images or review labels.

    A copy of the same run keeps such changes. A reviewed copy of an older run is kept under another name, and a
    sentence is returned about that.
    """
    sentences = []
    for source in bundled("runs").iterdir():
        copy = folder / source.name
        if (copy / MANIFEST).exists() and (copy / MANIFEST).read_bytes() == (source / MANIFEST).read_bytes():
            _renew_derived_files(source, copy)
            continue
        if review_stamp(copy) is not None:
            kept = copy.rename(_free_name(copy))
            sentences.append(f"The demo has a new {source.name}. The one that you reviewed is kept as {kept.name}.")
        shutil.rmtree(copy, ignore_errors=True)
        # The manifest comes last, so that a copy which was interrupted is no run.
        shutil.copytree(source, copy, ignore=shutil.ignore_patterns(MANIFEST), copy_function=shutil.copyfile)
        shutil.copyfile(source / MANIFEST, copy / MANIFEST)
    _fill_cache()
    return sentences


def _free_name(copy: Path) -> Path:
    names = (copy.with_name(f"{copy.name}-reviewed-{number}") for number in itertools.count(1))
    return next(name for name in names if not name.exists())


def _renew_derived_files(source: Path, copy: Path) -> None:
    """Give the copy the results that a newer release has computed for the same run, in the place of older ones."""
    for file in source.glob(f"*/{RESULTS_STEM}.*"):
        target = copy / file.relative_to(source)
        if not target.exists() or target.stat().st_mtime < file.stat().st_mtime:
            write_file(target, file.read_bytes(), copy)


def _fill_cache() -> None:
    entries = json.loads(bundled(*CACHED).read_bytes())
    with suppress(*CACHE_FAULTS):
        cache = derived_cache()
        with cache.transact():
            for key, text in entries.items():
                cache.add(key, text)
