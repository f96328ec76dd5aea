"""The two workers that compute for the runs that people are looking at.

The worker ``FINDER`` does what the page is waiting for, at the usual priority. The worker ``NAME`` resamples every
frame, and gives way to all other work. Both leave their results in the cache of derived results.
"""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from enum import Enum, auto
from functools import lru_cache, partial
from pathlib import Path

from filelock import Timeout
from pydantic import BaseModel

from confusion_atlas.findings.ranking import findings
from confusion_atlas.graphs.communities import DEFAULT_DETECTION, Detection
from confusion_atlas.jobs.launcher import start_unless_running, worker_lock
from confusion_atlas.jobs.priority import lower_priority
from confusion_atlas.jobs.records import all_records
from confusion_atlas.runs.caches import keep, open_cache, recall
from confusion_atlas.values.errors import AtlasError
from confusion_atlas.values.frames import FrameKey
from confusion_atlas.views.statistics import chances, stabilities
from confusion_atlas.views.viewed_run import ViewedRun

NAME = "statistics"
FINDER = "findings"
MAX_CLASSES_RESAMPLED_AT_ONCE = 200
"""Resampling a larger graph takes too long to be done at the usual priority."""
INTEREST_SECONDS = 10
"""An open page asks again well within this time, so a request that is older comes from a closed one."""
LINGER_SECONDS = 30
"""Starting a worker takes seconds, so each stays for this long after the last request, ready for the next frame."""
RECHECK_SECONDS = 5
"""A frame that is still asked for is looked at again after this time, since an audit may have added to its work."""
POLL_SECONDS = 0.2
"""Often enough for a newly picked frame not to be kept waiting."""

Task = Callable[[], object]


class Urgency(Enum):
    """What there is to compute, the most urgent first."""

    FRAME_IN_VIEW = auto()
    FINDINGS = auto()
    SERIES_IN_VIEW = auto()
    WHOLE_RUN = auto()


class Interest(BaseModel):
    """Someone is looking at the frame ``key`` of a run, with communities found by ``detection``."""

    path: Path
    revision: str
    key: FrameKey
    detection: Detection = DEFAULT_DETECTION

    def open_run(self) -> ViewedRun:
        return _opened(self.path, self.revision).under(self.detection)


@lru_cache(maxsize=32)
def _opened(path: Path, revision: str) -> ViewedRun:
    return ViewedRun(path)


def ask_for(run: ViewedRun, key: FrameKey) -> None:
    """Say that someone is looking at this frame. Unless that is repeated, the workers soon stop."""
    if _is_settled(run, key):
        return
    interest = Interest(path=run.path, revision=run.revision, key=key, detection=run.detection)
    open_cache("interests").set(interest.model_dump_json(), time.time(), expire=INTEREST_SECONDS, retry=True)
    start_unless_running(NAME, ["confusion_atlas.jobs.statistics"])
    if _awaited_tasks(run, key):
        start_unless_running(FINDER, ["confusion_atlas.jobs.statistics", FINDER])


def _settled_mark(run: ViewedRun) -> list[object]:
    """The cache key which says that everything has been computed for this run."""
    return ["settled", run.path, run.revision, run.detection]


def _is_settled(run: ViewedRun, key: FrameKey) -> bool:
    """Whether nothing is left to compute. The mark alone does not tell, since the cache may have evicted results."""
    if recall(_settled_mark(run)) is None or not chances(run, key, False):
        return False
    return set(findings(run, computing=[]).pending) <= {"quick"}


def _awaited_tasks(run: ViewedRun, key: FrameKey) -> list[Task]:
    """What the page is waiting for and takes seconds at most, in the order in which it is wanted."""
    pending = findings(run, computing=[]).pending
    tasks: list[Task] = []
    if "search" in pending:
        tasks.append(partial(findings, run, computing=["search"]))
    if len(run.classes) > MAX_CLASSES_RESAMPLED_AT_ONCE:
        return tasks
    for statistic in (chances, stabilities):
        if statistic(run, key, False) is None:
            tasks.append(partial(statistic, run, key))
    if "resampling" in pending:
        tasks.append(partial(findings, run))
    return tasks


def _interests() -> list[Interest]:
    """Those that have not expired, the newest first."""
    store = open_cache("interests")
    store.expire()
    newest_first = sorted(store.iterkeys(), key=lambda text: -store.get(text, 0))
    return [Interest.model_validate_json(text) for text in newest_first]


def _tasks(run: ViewedRun, key_in_view: FrameKey, urgency: Urgency) -> Iterator[tuple[object, Task]]:
    """The tasks of that urgency, each with a name that tells it from the run's others."""
    if urgency is Urgency.FINDINGS:
        yield "findings", partial(findings, run)
    elif urgency is Urgency.SERIES_IN_VIEW:
        for key in run.keys_of(key_in_view.series):
            yield ("chances", key), partial(chances, run, key)
    else:
        for key in [key_in_view] if urgency is Urgency.FRAME_IN_VIEW else run.records:
            yield ("chances", key), partial(chances, run, key)
            yield ("stabilities", key), partial(stabilities, run, key)


def _do_most_urgent_task(interests: list[Interest], tried: set[object]) -> bool:
    """Whether there was one that is not in ``tried``. While a job is active, only what is on a screen counts."""
    a_job_is_active = any(job.active for job in all_records())
    urgencies = [Urgency.FRAME_IN_VIEW, Urgency.FINDINGS] if a_job_is_active else list(Urgency)
    for urgency in urgencies:
        for interest in interests:
            with suppress(AtlasError, KeyError):  # the run changed or is damaged, and the page says so
                run = interest.open_run()
                for name, task in _tasks(run, interest.key, urgency):
                    identity = (run.path, run.revision, run.detection, name)
                    if identity not in tried:
                        tried.add(identity)
                        task()
                        return True
                if urgency is Urgency.WHOLE_RUN and recall(_settled_mark(run)) is None:
                    keep(_settled_mark(run), "yes")
    return False


def _rounds() -> Iterator[list[Interest]]:
    """The current interests, again and again, until there have been none for ``LINGER_SECONDS``."""
    last_wanted = time.monotonic()
    while time.monotonic() - last_wanted < LINGER_SECONDS:
        if interests := _interests():
            yield interests
            last_wanted = time.monotonic()
        else:
            time.sleep(POLL_SECONDS)


def resample_in_the_background() -> None:
    """Be the worker ``NAME``, for as long as anyone is looking at a run."""
    lower_priority(os.getpid())
    tried: set[object] = set()
    with suppress(Timeout), worker_lock(NAME).acquire(timeout=1):
        for interests in _rounds():
            if not _do_most_urgent_task(interests, tried):
                time.sleep(POLL_SECONDS)


def compute_what_is_awaited() -> None:
    """Be the worker ``FINDER``, for as long as anyone is looking at a run."""
    due_at: dict[str, float] = {}
    with suppress(Timeout), worker_lock(FINDER).acquire(timeout=1):
        for interests in _rounds():
            now = time.monotonic()
            newest = next((each for each in interests if due_at.get(each.model_dump_json(), now) <= now), None)
            if newest is None:
                time.sleep(POLL_SECONDS)
                continue
            with suppress(AtlasError, KeyError):  # as above
                for task in _awaited_tasks(newest.open_run(), newest.key):
                    task()
            due_at[newest.model_dump_json()] = time.monotonic() + RECHECK_SECONDS


if __name__ == "__main__":
    if sys.argv[1:] == [FINDER]:
        compute_what_is_awaited()
    else:
        resample_in_the_background()
