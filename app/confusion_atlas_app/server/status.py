"""The server's status, which an open page polls every second or so."""

from contextlib import suppress
from typing import Any

from confusion_atlas.audit.stored import AUDIT
from confusion_atlas.findings.ranking import findings
from confusion_atlas.jobs.analyses import queue_unasked
from confusion_atlas.jobs.launcher import ensure_workers
from confusion_atlas.jobs.queue import Job
from confusion_atlas.jobs.statistics import ask_for
from confusion_atlas.runs.caches import CACHE_FAULTS
from confusion_atlas.runs.decisions import review_stamp
from confusion_atlas.values.digests import digest
from confusion_atlas.values.errors import AtlasError
from confusion_atlas.views.statistics import chances
from confusion_atlas_app import payloads
from confusion_atlas_app.panel import Context

NO_RUNS = (
    "Make one in this folder, and it appears here.\n\n"
    "From checkpoints: confusion-atlas analyze --help\n"
    "From predictions: confusion-atlas import predictions.csv --out my-run\n"
    "To look around first: confusion-atlas demo"
)


def status(context: Context, with_statistics: bool) -> dict[str, Any]:
    """Apart from ``statistics``, each value only tells the page that something has changed."""
    library = context.library
    run_id = context.state.run
    jobs = library.jobs()
    if not library.read_only and any(job.active for job in jobs):
        ensure_workers()
    news: dict[str, Any] = {
        "runs": list(library.paths()),
        "run": run_id,
        "jobs": digest([(job.id, job.state, job.message, round(job.share, 2), job.problems) for job in jobs]),
        "finished": digest([job.id for job in jobs if not job.active], any(job.active for job in jobs)),
    }
    if run_id is None:
        return {**news, "notice": _waiting(jobs) or ("No runs here yet", NO_RUNS)}
    try:
        run = context.plain_run
    except AtlasError as error:
        return {**news, "notice": ("This run cannot be opened", str(error))}
    news["revision"] = payloads.revision(run)
    if not run.records:
        advice = run.problems[0] if run.problems else "Repeat the command that made it."
        return {
            **news,
            "notice": _waiting(library.jobs(run)) or ("This run has no frames", advice),
        }
    with suppress(AtlasError, *CACHE_FAULTS):
        news |= _audit(context, jobs)
    with suppress(AtlasError, *CACHE_FAULTS):
        news |= _statistics(context, with_statistics)
    return news


def _audit(context: Context, jobs: list[Job]) -> dict[str, Any]:
    run = context.plain_run
    if not context.library.read_only:
        queue_unasked(run)
    audit_jobs = [(job.id, job.message) for job in jobs if job.spec.kind == AUDIT.name and job.target == run.path]
    return {"audit": digest(AUDIT.stamp(run), AUDIT.is_due(run), audit_jobs), "review": review_stamp(run.path)}


def _statistics(context: Context, wanted: bool) -> dict[str, Any]:
    run, key = context.run, context.key
    ask_for(run.within(None), key)
    return {
        "findings": [cost for cost in findings(run, computing=[]).pending if cost != "quick"],
        "chances": all(chances(run, each, wait=False) for each in reversed(run.keys_of(key.series))),
        "statistics": payloads.statistics(run, key) if wanted else None,
    }


def _waiting(jobs: list[Job]) -> tuple[str, str] | None:
    if jobs and jobs[-1].active:
        return "The first epoch is on its way", f"{jobs[-1].message}. It appears here by itself."
    if jobs and jobs[-1].state != "done":
        return (
            f"The job {'failed' if jobs[-1].state == 'failed' else 'was cancelled'}",
            f"{jobs[-1].message}\n\nYou can retry it under Jobs.",
        )
    return None
