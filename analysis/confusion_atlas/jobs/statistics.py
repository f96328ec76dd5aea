"""The two workers that compute for the runs that people are looking at.

One does what the page is waiting for, at the usual priority. The other resamples every frame, and gives way to all
other work.
"""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache, partial
from pathlib import Path

from filelock import Timeout
from pydantic import BaseModel, ValidationError

from confusion_atlas.findings.ranking import findings
from confusion_atlas.graphs.communities import DEFAULT_DETECTION, Detection
from confusion_atlas.jobs.launcher import start_unless_running, worker_lock
from confusion_atlas.jobs.queue import all_jobs
from confusion_atlas.runs.caches import derived, open_cache, recall
from confusion_atlas.values.errors import AtlasError
from confusion_atlas.values.frames import FrameKey
from confusion_atlas.views.statistics import chances, stabilities
from confusion_atlas.views.viewed_run import ViewedRun

NAME, FINDER = "statistics", "findings"
MOST_CLASSES_RESAMPLED_AT_ONCE = 200
INTEREST_SECONDS = 10
LINGER_SECONDS = 5
IN_VIEW, FINDINGS, SERIES, REST = range(4)


class Interest(BaseModel):
    path: Path
    revision: str
    key: FrameKey
    detection: Detection = DEFAULT_DETECTION


def ask_for(run: ViewedRun, key: FrameKey) -> None:
    """Say that someone is looking at this frame. Unless that is repeated, the worker soon stops."""
    if not _is_settled(run, key):
        interest = Interest(path=run.path, revision=run.revision, key=key, detection=run.detection).model_dump_json()
        open_cache("interests").set(interest, time.time(), expire=INTEREST_SECONDS, retry=True)
        start_unless_running(NAME, ["confusion_atlas.jobs.statistics"])
        if _awaited(run, key):
            start_unless_running(FINDER, ["confusion_atlas.jobs.statistics", FINDER])


def _is_settled(run: ViewedRun, key: FrameKey) -> bool:
    """The mark outlives results that the cache has evicted, or that another version made."""
    marked = recall(["settled", run.path, run.revision, run.detection]) is not None
    return marked and bool(chances(run, key, False)) and set(findings(run, computing=[]).pending) <= {"quick"}


def _is_small(run: ViewedRun) -> bool:
    return len(run.classes) <= MOST_CLASSES_RESAMPLED_AT_ONCE


def _awaited(run: ViewedRun, key: FrameKey) -> list[Callable[[], object]]:
    """What the page is waiting for and takes seconds at most, in the order in which it is wanted."""
    pending, small = findings(run, computing=[]).pending, _is_small(run)
    tasks: list[Callable[[], object]] = [partial(findings, run, computing=["search"])] * ("search" in pending)
    tasks += [
        partial(measure, run, key) for measure in (chances, stabilities) if small and measure(run, key, False) is None
    ]
    return tasks + [partial(findings, run)] * (small and "resampling" in pending)


def _interests() -> list[Interest]:
    """The newest first."""
    store = open_cache("interests")
    store.expire()
    newest = sorted(store.iterkeys(), key=lambda text: -store.get(text, 0))
    found = []
    for text in newest:
        with suppress(ValidationError):  # of another version
            found.append(Interest.model_validate_json(text))
    return found


@lru_cache(maxsize=32)
def _opened(path: Path, revision: str) -> ViewedRun:
    return ViewedRun(path)


def _tasks(run: ViewedRun, key: FrameKey, urgency: int) -> Iterator[tuple[object, Callable[[], object]]]:
    if urgency == FINDINGS:
        yield "findings", partial(findings, run)
        return
    keys = [key] if urgency == IN_VIEW else run.keys_of(key.series) if urgency == SERIES else run.records
    for each in keys:
        yield ("chances", each), partial(chances, run, each)
        if urgency != SERIES:
            yield ("stabilities", each), partial(stabilities, run, each)


def _work_on_one(tried: set[object]) -> bool:
    """Do the most urgent task. While a job is probing, only what is on someone's screen counts as one."""
    interests, busy = _interests(), any(job.active for job in all_jobs())
    for urgency in (IN_VIEW, FINDINGS) if busy else (IN_VIEW, FINDINGS, SERIES, REST):
        for interest in interests:
            with suppress(AtlasError, KeyError):  # the run changed or is damaged, and the page says so
                run = _opened(interest.path, interest.revision).under(interest.detection)
                for name, task in _tasks(run, interest.key, urgency):
                    if (mark := (run.path, run.revision, run.detection, name)) not in tried:
                        tried.add(mark)
                        task()
                        return True
                if urgency == REST:
                    derived(["settled", run.path, run.revision, run.detection], lambda: "yes")
    return False


def work() -> None:
    if hasattr(os, "nice"):
        os.nice(19)
    # Linux shares the CPU out among process sessions first, and each worker leads one of its own.
    with suppress(OSError):
        Path("/proc/self/autogroup").write_text("19")
    tried: set[object] = set()
    with suppress(Timeout), worker_lock(NAME).acquire(timeout=1):
        while _interests():
            if not _work_on_one(tried):
                time.sleep(0.2)


def find() -> None:
    with suppress(Timeout), worker_lock(FINDER).acquire(timeout=1):
        tried: set[str] = set()
        last = time.monotonic()
        while time.monotonic() - last < LINGER_SECONDS:
            if (interest := next((each for each in _interests() if each.model_dump_json() not in tried), None)) is None:
                time.sleep(0.2)
                continue
            tried.add(interest.model_dump_json())
            with suppress(AtlasError, KeyError):
                for task in _awaited(_opened(interest.path, interest.revision).under(interest.detection), interest.key):
                    task()
            last = time.monotonic()


if __name__ == "__main__":
    find() if sys.argv[1:] == [FINDER] else work()
