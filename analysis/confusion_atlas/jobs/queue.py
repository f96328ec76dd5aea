"""The user's durable queue: adding, listing and cancelling jobs, and remembering which job made a run."""

import os
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Self

from pydantic import SerializeAsAny, ValidationError, field_validator, model_validator

from confusion_atlas.jobs import environments, records
from confusion_atlas.jobs.gpus import visible_gpus
from confusion_atlas.jobs.kinds import JobKind, job_kinds
from confusion_atlas.jobs.records import JobRecord
from confusion_atlas.values.errors import AtlasWarning, listing, unknown
from confusion_atlas.values.specs import JobSpec

FINISHED_KEPT = 100
"""Every look at the queue reads all of its jobs, so their number is bounded."""


class Job(JobRecord):
    """A job whose spec has been read, as the class that its kind declares."""

    spec: SerializeAsAny[JobSpec]

    @field_validator("spec", mode="before")
    @classmethod
    def _read_as_its_kind(cls, spec: object) -> object:
        if not isinstance(spec, dict):
            return spec
        if spec.get("kind") not in job_kinds():
            raise ValueError("it is a kind of job that this version does not have")
        return job_kinds()[spec["kind"]].spec.model_validate(spec)

    @model_validator(mode="after")
    def _note_what_the_worker_needs(self) -> Self:
        self.target = (self.context.folder / self.spec.target).resolve()
        self.device = self.kind.device(self.spec) if self.kind.device else "cpu"
        return self

    @property
    def kind(self) -> JobKind:
        return job_kinds()[self.spec.kind]


def all_jobs() -> list[Job]:
    """Every job, oldest first. Those that this version cannot read are reported and dropped."""
    jobs = {job_id: _parsed(text) for job_id, text in records.stored_texts().items()}
    unreadable = [job_id for job_id, job in jobs.items() if job is None]
    for job_id in unreadable:
        records.delete(job_id)
    if unreadable:
        warnings.warn(
            f"The queue held jobs that this version of Confusion Atlas cannot read, so they were dropped: "
            f"{listing(unreadable)}. If one had not finished, repeat the command that submitted it.",
            AtlasWarning,
            stacklevel=2,
        )
    return sorted((job for job in jobs.values() if job is not None), key=lambda job: job.submitted)


def find_job(job_id: str) -> Job | None:
    return _parsed(records.stored_text(job_id))


def get_job(job_id: str) -> Job:
    job = find_job(job_id)
    if job is None:
        raise unknown("job", job_id, [other for other in records.stored_texts() if other != job_id])
    return job


def enqueue(job: Job) -> Job:
    """The job, now queued to run in this process's environment, or an equal one that has not started yet."""
    if job.device not in ("cpu", "mps"):
        job = job.model_copy(update={"gpus": visible_gpus(job.context.environment)})
    with records.transaction():
        jobs = all_jobs()
        for other in jobs:
            is_equal = (other.spec, other.context, other.background) == (job.spec, job.context, job.background)
            if is_equal and other.state == "queued" and environments.kept(other.id) == dict(os.environ):
                return other
        finished = [other for other in jobs if not other.active]
        for old in finished[:-FINISHED_KEPT]:
            records.delete(old.id)
        environments.keep(job.id)
        records.save(job)
    return job


def cancel(job_id: str) -> Job:
    """The job, which is cancelled unless it had ended."""
    cancelled: records.Changes = {"state": "cancelled", "message": "Cancelled. Finished checkpoints are kept."}
    with records.transaction():
        if get_job(job_id).active:
            records.change(job_id, lambda _: cancelled)
        return get_job(job_id)


def remember(run_id: str, job: Job) -> None:
    """Record that this user made the run with this job. Only then may the page ask for more work on it."""
    with records.opened_store() as store:
        store.set(_maker_key(run_id, job.target), job.model_dump_json(), retry=True)


def job_that_made(run_id: str, path: Path) -> Job | None:
    """The job that was remembered for the run at ``path``, if this user made it."""
    with records.opened_store() as store:
        return _parsed(store.get(_maker_key(run_id, path), retry=True))


def _maker_key(run_id: str, path: Path) -> str:
    return f"run:{run_id}:{path.resolve()}"


def _parsed(text: str | None) -> Job | None:
    if text is not None:
        with suppress(ValidationError):
            return Job.model_validate_json(text)
    return None
