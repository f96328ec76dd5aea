"""The user's durable queue. Jobs are JSON in a diskcache that never evicts, changed only in transactions."""

import os
import sys
import time
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Literal

import diskcache
from pydantic import BaseModel, Field, SerializeAsAny, field_validator

from confusion_atlas.pipeline.kinds import JOB_KINDS, JobKind
from confusion_atlas.store.caches import open_cache
from confusion_atlas.values.errors import unknown
from confusion_atlas.values.specs import JobSpec

MOST_ATTEMPTS = 5
STALE_SECONDS = 120
FINISHED_KEPT = 100
# What decides which model, data and GPU a spec means. Tokens and the like stay out of the queue.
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
    """Where the user stood when submitting, so that relative paths and imports mean the same to the worker."""

    python: str = Field(default_factory=lambda: sys.executable)
    folder: Path = Field(default_factory=Path.cwd)
    environment: dict[str, str | None] = Field(
        default_factory=lambda: {name: os.environ.get(name) for name in _CARRIED}
    )


class Job(BaseModel):
    """``piece`` is the checkpoint in hand. ``crashes`` lists those during which the process died."""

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
        if isinstance(spec, dict) and spec.get("kind") in JOB_KINDS:
            return JOB_KINDS[spec["kind"]].spec.model_validate(spec)
        return spec

    @property
    def kind(self) -> JobKind:
        return JOB_KINDS[self.spec.kind]

    @property
    def active(self) -> bool:
        return self.state in ("queued", "running")

    @property
    def target(self) -> Path:
        return (self.context.folder / self.spec.target).resolve()


def _store() -> diskcache.Cache:
    return open_cache("jobs", eviction_policy="none", sqlite_synchronous=2)


def _save(job: Job) -> Job:
    _store().set(f"job:{job.id}", job.model_dump_json(), retry=True)
    return job


def all_jobs() -> list[Job]:
    """Oldest first."""
    store = _store()
    texts = (store.get(key, retry=True) for key in store.iterkeys() if key.startswith("job:"))
    return sorted((Job.model_validate_json(text) for text in texts if text), key=lambda job: job.submitted)


def get_job(job_id: str) -> Job:
    text = _store().get(f"job:{job_id}", retry=True)
    if text is None:
        raise unknown("job", job_id, (job.id for job in all_jobs()))
    return Job.model_validate_json(text)


def change(job_id: str, edit: Callable[[Job], dict[str, object]]) -> Job:
    """Update a job with the fields that ``edit`` returns for its present state."""
    with _store().transact(retry=True):
        job = get_job(job_id)
        return _save(job.model_copy(update=edit(job)))


def enqueue(job: Job) -> Job:
    """Add the job, or return an equal one that has not started."""
    with _store().transact(retry=True):
        jobs = all_jobs()
        for other in jobs:
            if other.state == "queued" and (other.spec, other.context) == (job.spec, job.context):
                return other
        for old in [other for other in jobs if not other.active][:-FINISHED_KEPT]:
            _store().delete(f"job:{old.id}")
        return _save(job)


def claim(worker: str, accepts: Callable[[Job], bool]) -> Job | None:
    """The oldest waiting job for this worker whose run nobody else is writing.

    The caller holds this worker's lock, so a job still running under its name lost its process.
    """
    with _store().transact(retry=True):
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
    _store().set(f"run:{run_id}:{job.target}", job.model_dump_json(), retry=True)


def job_that_made(run_id: str, path: Path) -> Job | None:
    text = _store().get(f"run:{run_id}:{path.resolve()}", retry=True)
    return None if text is None else Job.model_validate_json(text)
