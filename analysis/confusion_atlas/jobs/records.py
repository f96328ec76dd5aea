"""Where the queue is stored: JSON in a diskcache that never evicts, changed only in transactions.

This is all that a worker needs of the queue. It leaves a job's spec unread, because reading one means importing
every analysis, which would delay each job. ``queue`` has the jobs with their specs.
"""

import sqlite3
import sys
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any, Literal

import diskcache
from pydantic import BaseModel, Field, ValidationError

from confusion_atlas.jobs import environments
from confusion_atlas.runs.caches import open_cache
from confusion_atlas.runs.home import home
from confusion_atlas.values.errors import AtlasError, unknown

MAX_ATTEMPTS = 5
"""A job that keeps killing its worker, as by exhausting the memory, must not hold up the queue for ever."""
STALE_SECONDS = 120
"""Many heartbeats long, so that a worker on a machine that is swapping does not lose its job to another."""

Changes = dict[str, object]
"""New values for some of a record's fields."""


class Context(BaseModel):
    """Where the user stood when submitting, so that relative paths and imports mean the same to the worker.

    ``reads`` has a fingerprint of each further environment variable on which the user's model may depend.
    """

    python: str = Field(default_factory=lambda: sys.executable)
    folder: Path = Field(default_factory=Path.cwd)
    environment: dict[str, str | None] = Field(default_factory=environments.carried_variables)
    reads: dict[str, str] = {}


class JobRecord(BaseModel):
    """A job as it is stored. It writes the folder ``target``, and asks for ``device``.

    ``gpus`` are those that its submitter saw, as ``visible_gpus`` gives them. Nobody waits for a ``background`` job.

    ``share`` is its progress, from 0 to 1. ``piece`` names the checkpoint in hand, and ``crashes`` those during which
    its process died. ``attempts`` counts the workers that have taken it since it last finished a checkpoint.
    """

    id: str = Field(default_factory=lambda: uuid.uuid4().hex[:8])
    spec: Any
    context: Context = Field(default_factory=Context)
    target: Path = Path()
    device: str = "auto"
    gpus: dict[str, str] = {}
    background: bool = False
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

    @property
    def active(self) -> bool:
        return self.state in ("queued", "running")


class QueueFault(AtlasError):
    """The queue's database cannot be read or written."""


_store_in_transaction: ContextVar[diskcache.Cache | None] = ContextVar("store_in_transaction", default=None)


@contextmanager
def opened_store() -> Iterator[diskcache.Cache]:
    """The queue's database. Within a transaction it is that one's connection, for which any other would wait."""
    try:
        store = _store_in_transaction.get()
        if store is None:
            store = open_cache("jobs", eviction_policy="none", sqlite_synchronous=2)
        yield store
    except (sqlite3.Error, OSError) as error:
        raise QueueFault(
            f"The queue in {home()} cannot be used: {error}. Make room there, or set CONFUSION_ATLAS_HOME to a folder "
            "on another local disk."
        ) from error


@contextmanager
def transaction() -> Iterator[None]:
    """Keep every other process from changing the queue meanwhile."""
    with opened_store() as store, store.transact(retry=True):
        token = _store_in_transaction.set(store)
        try:
            yield
        finally:
            _store_in_transaction.reset(token)


def _job_prefix() -> str:
    return f"job{environments.allocation()}:"


def save(record: JobRecord) -> None:
    """Store the record. A job's environment is deleted as the job ends."""
    with opened_store() as store:
        store.set(_job_prefix() + record.id, record.model_dump_json(), retry=True)
    if not record.active:
        environments.forget(record.id)


def delete(job_id: str) -> None:
    with opened_store() as store:
        store.delete(_job_prefix() + job_id, retry=True)
    environments.forget(job_id)


def stored_text(job_id: str) -> str | None:
    """The job's JSON, or ``None`` if there is no such job."""
    with opened_store() as store:
        text: str | None = store.get(_job_prefix() + job_id, retry=True)
    return text


def stored_texts() -> dict[str, str]:
    """Every job's JSON, by its id."""
    prefix = _job_prefix()
    with opened_store() as store:
        ids = [key.removeprefix(prefix) for key in store.iterkeys() if key.startswith(prefix)]
    texts = {job_id: stored_text(job_id) for job_id in ids}
    return {job_id: text for job_id, text in texts.items() if text is not None}


def all_records() -> list[JobRecord]:
    """The readable records, oldest first. The others are left for ``queue.all_jobs``, which a user hears from."""
    records = []
    for text in stored_texts().values():
        with suppress(ValidationError):
            records.append(JobRecord.model_validate_json(text))
    return sorted(records, key=lambda record: record.submitted)


def find_record(job_id: str) -> JobRecord | None:
    text = stored_text(job_id)
    return None if text is None else JobRecord.model_validate_json(text)


def change(job_id: str, edit: Callable[[JobRecord], Changes]) -> JobRecord:
    """The record, after it was given the changes that ``edit`` returns for its present state."""
    with transaction():
        record = find_record(job_id)
        if record is None:
            raise unknown("job", job_id, stored_texts())
        return _changed(record, edit(record))


def claim(worker: str, accepts: Callable[[JobRecord], bool]) -> JobRecord | None:
    """The oldest queued job that this worker accepts and whose run no other job is writing, now marked as running."""
    with transaction():
        records = [_released(record) if _is_abandoned(record, worker) else record for record in all_records()]
        being_written = {record.target for record in records if record.state == "running"}
        for record in records:
            can_start = record.target not in being_written and not must_give_way(record, records)
            if record.state == "queued" and can_start and accepts(record):
                started: Changes = {
                    "state": "running",
                    "worker": worker,
                    "heartbeat": time.time(),
                    "attempts": record.attempts + 1,
                    "message": "Starting",
                    "piece": None,
                }
                return _changed(record, started)
    return None


def must_give_way(job: JobRecord, records: list[JobRecord]) -> bool:
    """Whether it is a background job whose run a job that someone waits for needs."""
    return job.background and any(
        other.active and not other.background and other.target == job.target for other in records
    )


def _is_abandoned(record: JobRecord, claiming_worker: str) -> bool:
    """Whether the job's worker has died. The one that is claiming holds its lock, and so has no job running."""
    if record.state != "running":
        return False
    return record.worker == claiming_worker or time.time() - record.heartbeat >= STALE_SECONDS


def _released(record: JobRecord) -> JobRecord:
    """An abandoned job, queued again or else given up."""
    if record.attempts < MAX_ATTEMPTS:
        return _changed(record, {"state": "queued"})
    message = f"The worker died {record.attempts} times without finishing a checkpoint. It may be short of memory."
    return _changed(record, {"state": "failed", "message": message})


def _changed(record: JobRecord, changes: Changes) -> JobRecord:
    record = record.model_copy(update=changes)
    save(record)
    return record
