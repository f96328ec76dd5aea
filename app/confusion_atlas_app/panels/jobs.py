"""The jobs menu: progress, causes of failure, and asking for more."""

from typing import Any

from dash import html

from confusion_atlas.jobs.client import NOT_YOURS
from confusion_atlas.jobs.queue import Job, job_that_made
from confusion_atlas.results.viewed_run import ViewedRun
from confusion_atlas_app.library import Library
from confusion_atlas_app.panels.parts import choice, command, remark
from confusion_atlas_app.state import View

MOST_FINISHED = 5
READ_ONLY = "This server is read-only, and starts no jobs."


def why_not_more(library: Library, run: ViewedRun) -> str | None:
    """The reason why the page cannot have the run's model loaded, if there is one."""
    if library.read_only:
        return READ_ONLY
    return None if job_that_made(run.manifest.id, run.path) else NOT_YOURS


def listing(library: Library) -> tuple[Any, list[Any]]:
    """The menu's title, and its jobs."""
    jobs = library.jobs()[::-1]
    active, finished = (
        [job for job in jobs if job.active],
        [job for job in jobs if not job.active][:MOST_FINISHED],
    )
    title: Any = "Jobs"
    if active:
        title = html.Span(f"{_name(active[-1])}: {active[-1].share:.0%}", className="busy")
    elif finished and (finished[0].state == "failed" or finished[0].problems):
        title = html.Span("Jobs: a problem", className="failed")
    items = [_item(library, job) for job in active + finished]
    return title, [
        html.H2("Jobs"),
        *(items or [remark("None for these runs. `confusion-atlas analyze` starts one.")]),
    ]


def _name(job: Job) -> str:
    return f"{job.kind.verb} {job.target.name[:24]}"


def _item(library: Library, job: Job) -> html.Div:
    action = "cancel" if job.active else "retry" if job.state != "done" or job.problems else None
    button = action and command(
        action.capitalize(),
        "work",
        {"job": action, "id": job.id},
        className="chip",
        disabled=library.read_only,
    )
    return html.Div(
        [
            html.Div(
                [html.B(_name(job)), html.Small(job.state), html.Span(className="spacer"), button],
                className="bar",
            ),
            *([html.Progress(value=f"{job.share:.3f}", max=1)] if job.active else []),
            html.P(job.message, className="warning" if job.state == "failed" else "muted"),
            *(html.P(problem, className="warning") for problem in job.problems if problem != job.message),
        ],
        className="job",
    )


def more_work(library: Library, view: View) -> list[Any]:
    run = library.open(view.run)
    reason, known = why_not_more(library, run), {key.lam for key in run.records}
    layers: dict[str | None, str] = {
        None: "Layer…",
        **{layer: layer for layer in run.manifest.available_layers if layer not in run.layers},
    }
    lambdas: dict[float | None, str] = {
        None: "λ…",
        **{lam: f"{lam:g}" for lam in (0, 0.1, 0.25, 0.5, 0.75, 0.9, 1) if lam not in known},
    }
    off: dict[str, Any] = {"disabled": reason is not None}
    form = [
        choice(layers, None, name="layer", **off),
        choice(lambdas, None, name="lam", **off),
        command("Add", "work", {"job": "extend"}, id="extend", **off),
    ]
    return [
        html.H2("Probe more of this run"),
        html.Div(form, className="form"),
        *([remark(reason)] if reason else []),
    ]
