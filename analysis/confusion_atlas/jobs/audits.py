"""When a run is audited: once it is complete, and when a table or the page needs it."""

import warnings
from contextlib import suppress
from pathlib import Path

from confusion_atlas.jobs import client, queue
from confusion_atlas.jobs.queue import Job
from confusion_atlas.results.audits import auditable, is_current, stored_audit
from confusion_atlas.store.folder import RunFolder
from confusion_atlas.values.errors import AtlasError, AtlasWarning
from confusion_atlas.values.specs import AuditSpec

AUDITED_TABLES = ("relabel", "duplicates", "outliers", "samples", "findings")

_looked_at: set[tuple[Path, str]] = set()


def is_due(run: RunFolder) -> bool:
    return auditable(run) and not is_current(run, stored_audit(run))


def audit_after(job: Job) -> None:
    """Queue the audit of a run that this job completes. Where there is no CPU worker, it starts one."""
    with suppress(AtlasError):
        if job.kind.completes(job.spec) and is_due(run := RunFolder(job.target)):
            ask_for_audit(run)


def audits_of(run: RunFolder) -> list[Job]:
    """Oldest first."""
    return [job for job in queue.all_jobs() if isinstance(job.spec, AuditSpec) and job.target == run.path.resolve()]


def ask_for_audit(run: RunFolder) -> Job:
    waiting = [job for job in audits_of(run) if job.active]
    return waiting[0] if waiting else client.submit(AuditSpec(out=run.path.resolve()))


def audit_unasked(run: RunFolder) -> None:
    """For a run that someone looks at: once, if it has no audit and no job is at work on it."""
    if (mark := (run.path, run.revision)) in _looked_at or stored_audit(run) is not None or not auditable(run):
        return
    jobs = [job for job in queue.all_jobs() if job.target == run.path.resolve()]
    if not any(job.active for job in jobs):
        _looked_at.add(mark)
        if not jobs or not isinstance(jobs[-1].spec, AuditSpec) or jobs[-1].state == "done":
            ask_for_audit(run)


def prepare_table(run: RunFolder, name: str) -> None:
    """Wait for the audit, if the table reads one and it is due. Open the run afresh afterwards."""
    if name not in AUDITED_TABLES or not is_due(run):
        return
    try:
        client.wait(ask_for_audit(run))
    except AtlasError as error:
        warnings.warn(f"The audit of {run.path.name} failed. {error}", AtlasWarning, stacklevel=3)
