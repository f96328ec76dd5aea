"""When the automatic analyses run: once a run is complete, and when a table or the page needs them."""

import warnings
from contextlib import suppress
from pathlib import Path

from confusion_atlas.analyses.registry import automatic_analyses
from confusion_atlas.jobs import client, queue, records
from confusion_atlas.jobs.queue import Job
from confusion_atlas.runs.folder import RunFolder
from confusion_atlas.values.errors import AtlasError, AtlasWarning
from confusion_atlas.values.specs import DerivedSpec

_queued_unasked: set[tuple[Path, str]] = set()
"""Each run's path and revision for which that has been done."""


def jobs_of(run: RunFolder, name: str | None = None) -> list[Job]:
    """The run's jobs, or those of the named analysis. Oldest first."""
    return [job for job in queue.all_jobs() if job.target == run.path.resolve() and name in (None, job.spec.kind)]


def ask_for(run: RunFolder, name: str, edge: tuple[int, int] | None = None, background: bool = False) -> Job:
    """The job that brings the named analysis up to date, which is queued unless an equal one is active."""
    if edge is not None and (edge[0] == edge[1] or max(edge) >= len(run.classes)):
        raise AtlasError("A confusion is between two different classes of this run.")
    spec = DerivedSpec(kind=name, out=run.path.resolve(), edge=edge)
    for job in jobs_of(run, name):
        if job.active and job.spec == spec:
            return job if background else client.to_foreground(job)
    return client.submit(spec, background)


def queue_after(job: Job) -> list[str]:
    """The names of the analyses that are due in a run which this job has completed. They are queued."""
    if not job.kind.completes(job.spec):
        return []
    queued = []
    with suppress(AtlasError):
        run = RunFolder(job.target)
        for analysis in automatic_analyses():
            if analysis.derived.is_due(run):
                ask_for(run, analysis.name, background=True)
                queued.append(analysis.name)
    return queued


def close_needless(job: Job) -> None:
    """Mark as done the run's queued background jobs whose analyses this job has brought up to date on its way."""
    with suppress(AtlasError):
        run = RunFolder(job.target)
        current = [analysis.name for analysis in automatic_analyses() if not analysis.derived.is_due(run)]
        done: records.Changes = {"state": "done", "share": 1, "message": "Another job has done this."}
        for other in jobs_of(run):
            if other.background and other.spec.kind in current:
                records.change(other.id, lambda record: done if record.state == "queued" else {})


def queue_unasked(run: RunFolder) -> None:
    """Queue the analyses of which a run that someone looks at has no result to show.

    Nothing is queued while a job works on the run, or after an analysis has failed, which would only fail again.
    """
    lacking = [each for each in automatic_analyses() if each.derived.is_due(run) and each.derived.latest(run) is None]
    if not lacking or (run.path, run.revision) in _queued_unasked:
        return
    jobs = jobs_of(run)
    if any(job.active for job in jobs):
        return
    _queued_unasked.add((run.path, run.revision))
    if jobs and isinstance(jobs[-1].spec, DerivedSpec) and jobs[-1].state != "done":
        return
    for analysis in lacking:
        ask_for(run, analysis.name, background=True)


def prepare_table(run: RunFolder, table: str) -> None:
    """Wait for the analyses that the table reads, where they are due. Open the run afresh afterwards."""
    # The last come first: each brings those that it needs up to date in its own job, which saves starting another.
    for analysis in reversed(automatic_analyses()):
        if not analysis.is_read_by(table) or not analysis.derived.is_due(run):
            continue
        try:
            client.wait(ask_for(run, analysis.name))
        except AtlasError as error:
            warnings.warn(f"The {analysis.name} of {run.path.name} failed. {error}", AtlasWarning, stacklevel=3)
        run = RunFolder(run.path)
