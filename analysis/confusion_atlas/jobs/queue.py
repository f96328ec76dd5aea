"""The user's durable queue. Jobs are JSON in a diskcache that never evicts, changed only in transactions."""

import os
import sqlite3
import sys
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Literal

import diskcache
from pydantic import BaseModel, ConfigDict, Field, SerializeAsAny, ValidationError, field_validator

from confusion_atlas.jobs import environments
from confusion_atlas.jobs.kinds import JobKind, job_kinds
from confusion_atlas.runs.caches import open_cache
from confusion_atlas.runs.home import home
from confusion_atlas.values.errors import AtlasError, unknown
from confusion_atlas.values.specs import JobSpec

MOST_ATTEMPTS = 5
STALE_SECONDS = 120
FINISHED_KEPT = 100
# What later jobs of the same run take over. None is a secret, so they may outlast the job.
_CARRIED = (
    "PYTHONPATH",
    "CUDA_VISIBLE_DEVICES",
    "CUDA_DEVICE_ORDER",
    "OMP_NUM_THREADS",
    "HF_HOME",
    "HF_HUB_OFFLINE",
    "TORCH_HOME",
)


class Context(BaseModel):
    """Where the user stood when submitting, so that relative paths and imports mean the same to the worker.

    ``reads`` has the fingerprints of the other variables that the user's code has read.
    """

    model_config = ConfigDict(extra="allow")  # a newer version's fields are kept

    python: str = Field(default_factory=lambda: sys.executable)
    folder: Path = Field(default_factory=Path.cwd)
    environment: dict[str, str | None] = Field(
        default_factory=lambda: {name: os.environ.get(name) for name in _CARRIED}
    )
    reads: dict[str, str] = {}


class Job(BaseModel):
    """``piece`` is the checkpoint in hand. ``crashes`` lists those during which the process died."""

    model_config = ConfigDict(extra="allow")

    id: str = Field(default_factory=lambda: uuid.uuid4().hex[:8])
    spec: SerializeAsAny[JobSpec]
    context: Context = Field(default_factory=Context)
    state: Literal["queued", "running", "done", "failed", "cancelled"] = "queued"
    submitted: float = Field(default_factory=time.time)
    heartbeat: float = 0
    worker: str | None = None
    attempts: int = 0
    message: str = "Waiting for the worker"
    share: float = 0
    piece: str | None = None
    crashes: list[str] = []
    notes: list[str] = []
    problems: list[str] = []

    @field_validator("spec", mode="before")
    @classmethod
    def _of_its_kind(cls, spec: object) -> object:
        if not isinstance(spec, dict):
            return spec
        if spec.get("kind") not in job_kinds():
            raise ValueError("it is a kind of job that this version does not have")
        return job_kinds()[spec["kind"]].spec.model_validate(spec)

    @property
    def kind(self) -> JobKind:
        return job_kinds()[self.spec.kind]

    @property
    def active(self) -> bool:
        return self.state in ("queued", "running")

    @property
    def target(self) -> Path:
        return (self.context.folder / self.spec.target).resolve()


class QueueFault(AtlasError):
    pass


_transacting: ContextVar[diskcache.Cache | None] = ContextVar("transacting", default=None)


@contextmanager
def _store() -> Iterator[diskcache.Cache]:
    """Within a transaction, its own connection. Any other would wait for that transaction for ever."""
    try:
        held = _transacting.get()
        yield open_cache("jobs", eviction_policy="none", sqlite_synchronous=2) if held is None else held
    except (sqlite3.Error, OSError) as error:
        raise QueueFault(
            f"The queue in {home()} cannot be used: {error}. Make room there, or set CONFUSION_ATLAS_HOME to a folder "
            "on another local disk."
        ) from error


@contextmanager
def _transaction() -> Iterator[diskcache.Cache]:
    with _store() as store, store.transact(retry=True):
        before = _transacting.set(store)
        try:
            yield store
        finally:
            _transacting.reset(before)


def _save(job: Job) -> Job:
    with _store() as store:
        store.set(f"job:{job.id}", job.model_dump_json(), retry=True)
    if not job.active:
        environments.forget(job.id)
    return job


def _read(key: str) -> Job | None:
    """Several versions share the queue. What this one cannot read is left to the one that wrote it."""
    with _store() as store:
        text = store.get(key, retry=True)
    try:
        return Job.model_validate_json(text or "")
    except ValidationError:
        return None


def all_jobs() -> list[Job]:
    """Oldest first."""
    with _store() as store:
        keys = [key for key in store.iterkeys() if key.startswith("job:")]
    return sorted(filter(None, map(_read, keys)), key=lambda job: job.submitted)


def find_job(job_id: str) -> Job | None:
    return _read(f"job:{job_id}")


def get_job(job_id: str) -> Job:
    if (job := find_job(job_id)) is None:
        raise unknown("job", job_id, (job.id for job in all_jobs()))
    return job


def change(job_id: str, edit: Callable[[Job], dict[str, object]]) -> Job:
    """Update a job with the fields that ``edit`` returns for its present state."""
    with _transaction():
        job = get_job(job_id)
        return _save(job.model_copy(update=edit(job)))


def enqueue(job: Job) -> Job:
    """Add the job, or return an equal one that has not started. It will run in this process's environment."""
    with _transaction() as store:
        jobs = all_jobs()
        for other in jobs:
            alike = other.state == "queued" and (other.spec, other.context) == (job.spec, job.context)
            if alike and environments.kept(other.id) == dict(os.environ):
                return other
        for old in [other for other in jobs if not other.active][:-FINISHED_KEPT]:
            store.delete(f"job:{old.id}")
        environments.keep(job.id)
        return _save(job)


def claim(worker: str, accepts: Callable[[Job], bool]) -> Job | None:
    """The oldest waiting job for this worker whose run nobody else is writing.

    The caller holds this worker's lock, so a job still running under its name lost its process.
    """
    with _transaction():
        jobs = [_reclaimed(job, worker) for job in all_jobs()]
        busy = {job.target for job in jobs if job.state == "running"}
        job = next((job for job in jobs if job.state == "queued" and job.target not in busy and accepts(job)), None)
        if job is None:
            return None
        started = {
            "state": "running",
            "worker": worker,
            "heartbeat": time.time(),
            "attempts": job.attempts + 1,
        }
        return _save(job.model_copy(update={**started, "message": "Starting", "piece": None}))


def _reclaimed(job: Job, worker: str) -> Job:
    if job.state != "running" or (job.worker != worker and time.time() - job.heartbeat < STALE_SECONDS):
        return job
    if job.attempts < MOST_ATTEMPTS:
        return _save(job.model_copy(update={"state": "queued"}))
    message = f"The worker died {job.attempts} times without finishing a checkpoint. It may be short of memory."
    return _save(job.model_copy(update={"state": "failed", "message": message}))


def cancel(job_id: str) -> Job:
    stopped: dict[str, object] = {
        "state": "cancelled",
        "message": "Cancelled. Finished checkpoints are kept.",
    }
    return change(job_id, lambda job: stopped if job.active else {})


def remember(run_id: str, job: Job) -> None:
    """Record that this user made the run with this job. Only then may the page ask for more work on it."""
    with _store() as store:
        store.set(f"run:{run_id}:{job.target}", job.model_dump_json(), retry=True)


def job_that_made(run_id: str, path: Path) -> Job | None:
    return _read(f"run:{run_id}:{path.resolve()}")
