"""The jobs menu: progress, causes of failure, and asking for more."""

from typing import Any

from dash import html

from confusion_atlas.jobs.client import NOT_YOURS
from confusion_atlas.jobs.queue import Job, job_that_made
from confusion_atlas.views.viewed_run import ViewedRun
from confusion_atlas_app.components import command, form, form_choice, remark
from confusion_atlas_app.library import Library
from confusion_atlas_app.panel import Context, Panel

MOST_FINISHED = 5
READ_ONLY = "This server is read-only, and starts no jobs."


def why_not_more(library: Library, run: ViewedRun) -> str | None:
    """The reason why the page cannot have the run's model loaded, if there is one."""
    if library.read_only:
        return READ_ONLY
    return None if job_that_made(run.manifest.id, run.path) else NOT_YOURS


def _shown(library: Library) -> tuple[list[Job], list[Job]]:
    """The active jobs and the last finished ones, newest first."""
    jobs = library.jobs()[::-1]
    return [job for job in jobs if job.active], [job for job in jobs if not job.active][:MOST_FINISHED]


def _title(context: Context) -> list[Any]:
    active, finished = _shown(context.library)
    if active:
        job = active[-1]
        doing = html.Span(f"{job.kind.verb} {job.target.name}", title=_name(job))
        return [html.Span([doing, f": {job.share:.0%}"], className="busy")]
    if finished and (finished[0].state == "failed" or finished[0].problems):
        return [html.Span("Jobs: a problem", className="failed")]
    return ["Jobs"]


def _list(context: Context) -> list[Any]:
    library, every = context.library, context.library.jobs()
    shown = [job for jobs in _shown(library) for job in jobs]
    items = [_item(library, job, [other for other in every if other.submitted > job.submitted]) for job in shown]
    return [html.H2("Jobs"), *(items or [remark("None for these runs. `confusion-atlas analyze` starts one.")])]


def _name(job: Job) -> str:
    return f"{job.kind.verb} {job.target.parent.name}/{job.target.name}"


def _item(library: Library, job: Job, later: list[Job]) -> html.Div:
    repeated = any((other.spec, other.target) == (job.spec, job.target) for other in later)
    action = "cancel" if job.active else "retry" if (job.state != "done" or job.problems) and not repeated else None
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
            html.Small(job.spec.subject),
            *([html.Progress(value=f"{job.share:.3f}", max=1)] if job.active else []),
            html.P(job.message, className="warning" if job.state == "failed" else "muted"),
            *(html.P(problem, className="warning") for problem in job.problems if problem != job.message),
        ],
        className="job",
    )


def _more(context: Context) -> list[Any]:
    library, run = context.library, context.plain_run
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
    fields = form(
        form_choice(layers, None, "layer", w=170, **off),
        form_choice(lambdas, None, "lam", **off),
        command("Add", "work", {"job": "extend"}, id="extend", **off),
    )
    return [html.H2("Probe more of this run"), fields, *([remark(reason)] if reason else [])]


TITLE = Panel(inputs=(), news=("jobs",), render=_title)
LIST = Panel(inputs=(), news=("jobs",), render=_list)
MORE = Panel(inputs=("run",), news=("revision", "finished"), render=_more)
