"""When causes are tested: once a run is complete, and when a table or the page needs them."""

import warnings
from contextlib import suppress
from pathlib import Path

from confusion_atlas.jobs import audits, client, queue
from confusion_atlas.jobs.queue import Job
from confusion_atlas.results.causes import is_current, obstacle, stored_causes
from confusion_atlas.store.folder import RunFolder
from confusion_atlas.values.errors import AtlasError, AtlasWarning
from confusion_atlas.values.specs import CausesSpec

TABLES_OF_CAUSES = ("causes", "findings")

_looked_at: set[tuple[Path, str]] = set()


def is_due(run: RunFolder) -> bool:
    return obstacle(run) is None and not is_current(run, stored_causes(run))


def ask_for_causes(run: RunFolder, edge: tuple[int, int] | None = None) -> Job:
    """Of the weightiest confusions, and of ``edge`` beside them."""
    if edge is not None and (edge[0] == edge[1] or not all(0 <= index < len(run.classes) for index in edge)):
        raise AtlasError("A confusion is between two different classes of this run.")
    spec = CausesSpec(out=run.path.resolve(), edge=edge)
    return next((job for job in queue.all_jobs() if job.active and job.spec == spec), None) or client.submit(spec)


def causes_after(job: Job) -> None:
    """Queue them for a run that this job completes."""
    with suppress(AtlasError):
        if job.kind.completes(job.spec) and is_due(run := RunFolder(job.target)):
            ask_for_causes(run)


def causes_unasked(run: RunFolder) -> None:
    """For a run that someone looks at: once, if it has none and no job is at work on it or has just failed."""
    if (mark := (run.path, run.revision)) in _looked_at or obstacle(run) or stored_causes(run) is not None:
        return
    jobs = [job for job in queue.all_jobs() if job.target == run.path.resolve()]
    if not any(job.active for job in jobs):
        _looked_at.add(mark)
        if not jobs or jobs[-1].spec.kind not in ("audit", "causes") or jobs[-1].state == "done":
            ask_for_causes(run)


def prepare_table(run: RunFolder, name: str) -> None:
    """Wait for the audit and the causes, if the table reads them and they are due. Open the run afresh afterwards."""
    if name in TABLES_OF_CAUSES and is_due(run):
        try:
            client.wait(ask_for_causes(run))
        except AtlasError as error:
            warnings.warn(f"Testing the causes in {run.path.name} failed. {error}", AtlasWarning, stacklevel=3)
        run = RunFolder(run.path)
    audits.prepare_table(run, name)
