"""The runs that one server offers. A request can name only a run that this list contains."""

import os
import threading
import time
from collections import OrderedDict
from contextlib import suppress
from pathlib import Path

from confusion_atlas.jobs.queue import Job, all_jobs
from confusion_atlas.results.viewed_run import ViewedRun
from confusion_atlas.store.folder import is_run, revision
from confusion_atlas.values.errors import AtlasError, unknown

DEPTH = 3
RUNS_KEPT_OPEN = 24
LISTING_SECONDS = 1.0
VIEWING_SECONDS = 60


class Library:
    def __init__(self, folder: Path, read_only: bool = False) -> None:
        if not folder.is_dir():
            raise AtlasError(f"{folder} is not a folder. Give a run, or a folder of runs.")
        self.folder, self.read_only = folder.resolve(), read_only
        self._listed: tuple[float, dict[str, Path]] = (-LISTING_SECONDS, {})
        self._open: OrderedDict[Path, ViewedRun] = OrderedDict()
        self._lock = threading.Lock()

    def paths(self) -> dict[str, Path]:
        """Each run's folder by its id, which is its path within the served folder."""
        if time.monotonic() - self._listed[0] > LISTING_SECONDS:
            found = {path.relative_to(self.folder).as_posix(): path for path in _runs_under(self.folder, DEPTH)}
            self._listed = time.monotonic(), {self.folder.name: self.folder} if "." in found else found
        return self._listed[1]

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

    def jobs(self) -> list[Job]:
        """This user's jobs for the served folder, oldest first."""
        return [job for job in all_jobs() if job.target.is_relative_to(self.folder)]


def _runs_under(folder: Path, depth: int) -> list[Path]:
    with suppress(OSError):
        if is_run(folder) and _is_ours(folder):
            return [folder]
        with os.scandir(folder) as entries:
            inner = sorted(entry.path for entry in entries if depth and entry.name[0] not in "._" and entry.is_dir())
        # A folder of hundreds of folders, none of them a run, is a dataset.
        reach = depth - 1 if len(inner) < 100 else 0
        return [run for path in inner for run in _runs_under(Path(path), reach)]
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
