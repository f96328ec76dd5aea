"""The runs that one server offers. A request can name only a run that this list contains."""

import math
import os
import re
import threading
import time
from collections import OrderedDict
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from confusion_atlas.jobs.queue import Job, all_jobs
from confusion_atlas.runs.folder import RunFolder, is_run, revision
from confusion_atlas.values.errors import AtlasError, unknown
from confusion_atlas.views.viewed_run import ViewedRun

DEPTH = 3
MANY_FOLDERS = 100
RUNS_KEPT_OPEN = 24
LISTING_SECONDS = 1.0
VIEWING_SECONDS = 60


class Library:
    def __init__(self, folder: Path, read_only: bool = False) -> None:
        if folder.exists() and not folder.is_dir():
            raise AtlasError(f"{folder} is not a folder. Give a run, or a folder of runs.")
        self.folder, self.read_only = folder.resolve(), read_only
        self._listed: dict[str, Path] = {}
        self._listing_due = -math.inf
        self._open: OrderedDict[Path, ViewedRun] = OrderedDict()
        self._lock = threading.Lock()

    def paths(self) -> dict[str, Path]:
        """Each run's folder by its id, which is its path within the served folder."""
        if (start := time.monotonic()) > self._listing_due:
            found = {path.relative_to(self.folder).as_posix(): path for path in _runs_under(self.folder, DEPTH)}
            self._listed = {self.folder.name: self.folder} if "." in found else found
            self._listing_due = start + max(LISTING_SECONDS, 10 * (time.monotonic() - start))
        return self._listed

    def first(self) -> str | None:
        return next(iter(self.paths()), None)

    def open(self, run_id: str | None) -> ViewedRun:
        path = self.paths().get(run_id or "")
        if path is None:
            raise unknown("run", run_id, self.paths())
        run = self._open.get(path)
        if run is None or (run.revision != revision(path) and not _awaits_its_views(path)):
            run = ViewedRun(path)
        with self._lock:
            self._open[path] = run
            self._open.move_to_end(path)
            if len(self._open) > RUNS_KEPT_OPEN:
                self._open.popitem(last=False)
        return run

    def jobs(self, run: RunFolder | None = None) -> list[Job]:
        """This user's jobs for that run, or for the served folder and the runs that it links to. Oldest first."""
        jobs = all_jobs()
        if run is not None:
            return [job for job in jobs if job.target == run.path.resolve()]
        outside = {job.target for job in jobs if not job.target.is_relative_to(self.folder)}
        outside -= {_resolved(path, self._listing_due) for path in self.paths().values()} if outside else set()
        return [job for job in jobs if job.target not in outside]


@lru_cache(maxsize=4096)
def _resolved(path: Path, listing: float) -> Path:
    return path.resolve()


def _runs_under(folder: Path, depth: int) -> list[Path]:
    with suppress(OSError):
        if is_run(folder) and _is_ours(folder):
            return [folder]
        inner = _folders_in(folder) if depth else []
        # Hundreds of folders that hold only files are a dataset's classes, which would take long to look through.
        flat = len(inner) >= MANY_FOLDERS and not any(map(_folders_in, [*inner[:: len(inner) // 10], inner[-1]]))
        return [run for path in inner for run in _runs_under(path, 0 if flat else depth - 1)]
    return []


def _folders_in(folder: Path) -> list[Path]:
    """In natural order: trial2 comes before trial10."""
    with suppress(OSError), os.scandir(folder) as entries:
        names = [entry.name for entry in entries if entry.name[0] not in "._" and entry.is_dir()]
        names.sort(key=lambda name: (re.sub(r"\d+", lambda digits: digits[0].zfill(20), name.casefold()), name))
        return [folder / name for name in names]
    return []


def _is_ours(folder: Path) -> bool:
    """Other programs write a manifest.json too."""
    return (folder / ".lock").exists() or (folder / "epochs").is_dir() or (folder / "samples").is_dir()


def _awaits_its_views(path: Path) -> bool:
    """An epoch has just arrived, and its views are about to. The server would only compute them as well."""
    with suppress(OSError, ValueError):
        newest = max((path / "epochs").glob("[0-9]*.npz"), key=lambda file: file.stat().st_mtime)
        return (
            0 <= time.time() - newest.stat().st_mtime < VIEWING_SECONDS and not (path / "views" / newest.name).exists()
        )
    return False
