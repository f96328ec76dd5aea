"""The offer to fetch a run's images, with its progress."""

from typing import Any

from dash import html

from confusion_atlas.jobs.queue import Job
from confusion_atlas.runs.cifar_images import DOWNLOAD_MEGABYTES, lacks_cifar_images
from confusion_atlas.values.specs import FetchSpec
from confusion_atlas.views.viewed_run import ViewedRun
from confusion_atlas_app.components import bar, command, warning
from confusion_atlas_app.library import Library
from confusion_atlas_app.panel import Context, Panel


def is_offered(library: Library, run: ViewedRun) -> bool:
    return not library.read_only and lacks_cifar_images(run)


def last_fetch(library: Library, run: ViewedRun) -> Job | None:
    return next((job for job in reversed(library.jobs(run)) if isinstance(job.spec, FetchSpec)), None)


def _render(context: Context) -> list[Any]:
    library, run = context.library, context.plain_run
    if not is_offered(library, run):
        return []
    job = last_fetch(library, run)
    if job and job.active:
        return [html.P(f"{job.message}…", className="muted"), html.Progress(value=f"{job.share:.3f}", max=1)]
    fetched = any(isinstance(each.spec, FetchSpec) and each.state == "done" for each in library.jobs())
    title = "Attach CIFAR-100" if fetched else f"Fetch CIFAR-100 ({DOWNLOAD_MEGABYTES} MB)"
    button = command(title, "work", {"job": "fetch"}, id="fetch-images")
    if job and job.state == "failed":
        return [warning(job.message), bar(button)]
    return [bar(html.Span("No images yet", className="muted"), html.Span(className="spacer"), button)]


PANEL = Panel(inputs=("run",), news=("revision", "jobs"), render=_render)
