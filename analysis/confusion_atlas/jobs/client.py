"""Submitting work and waiting for it."""

import time
from collections.abc import Callable
from pathlib import Path

from confusion_atlas.jobs import queue, records
from confusion_atlas.jobs.environments import refuse_changed_variables
from confusion_atlas.jobs.launcher import ensure_workers
from confusion_atlas.jobs.queue import Job
from confusion_atlas.jobs.records import Context, QueueFault
from confusion_atlas.runs.destination import check_destination
from confusion_atlas.runs.folder import RunFolder
from confusion_atlas.values.errors import AtlasError, unknown
from confusion_atlas.values.specs import AnalysisSpec, Experiment, ExperimentSpec, JobSpec, Options, checked

POLL_SECONDS = 0.2
"""Often enough for a progress bar to look alive."""
DELETION_SECONDS = 2
"""The time that someone who is deleting the cache folder is given to finish."""
REQUEUED = "The queue was deleted with the cache folder, so the job was queued again. It does only what is lacking."
NOT_YOURS = (
    "More can be computed only for a run that you made on this machine from a model spec. "
    "A run holds results, but not the model."
)


def submit(spec: JobSpec, background: bool = False) -> Job:
    """The queued job, for which a worker is there. Mistakes that show without torch are refused here.

    A ``background`` job is one that nobody waits for. It gives way to all other work.
    """
    if isinstance(spec, AnalysisSpec):
        _check_paths(spec)
    return _start(Job(spec=spec, background=background))


def _check_paths(spec: AnalysisSpec) -> None:
    check_destination(spec.out)
    if spec.checkpoints is not None and not spec.checkpoints.exists():
        raise AtlasError(
            f"The checkpoints {spec.checkpoints} do not exist. Give a checkpoint file or a folder of them."
        )
    model_file = spec.model.rpartition(":")[0]
    if model_file.endswith(".py") and not Path(model_file).is_file():
        raise AtlasError(f"The model file {model_file} does not exist. Check the path before the colon in --model.")


def to_foreground(job: Job) -> Job:
    """The job, for which someone now waits. If it is running in the background, its worker queues it again."""
    records.change(job.id, lambda _: {"background": False})
    ensure_workers()
    return queue.get_job(job.id)


def retry(job_id: str) -> Job:
    """A new job that repeats this one, or this one if it is still active."""
    job = queue.get_job(job_id)
    return job if job.active else _start(Job(spec=job.spec, context=job.context))


def try_change(run: RunFolder, experiment: Experiment) -> Job:
    """A job that tries the model of a run that this user made on changed images."""
    spec, context = _how_it_was_made(run)
    return _start(Job(spec=ExperimentSpec(out=spec.out, analysis=spec, experiment=experiment), context=context))


def extend(run: RunFolder, layer: str | None, lam: float | None) -> Job:
    """A job that probes a further layer or λ in every epoch of a run that this user made."""
    spec, context = _how_it_was_made(run)
    probes = [key for key in run.records if key.lam is not None]
    layers = [key.layer for key in probes]
    lambdas = {key.lam for key in probes}
    additions = []
    if layer:
        if layer not in run.manifest.available_layers:
            raise unknown("layer", layer, run.manifest.available_layers)
        layers.append(layer)
        additions.append(f"the layer {layer}")
    if lam is not None:
        lambdas.add(lam)
        additions.append(f"λ = {lam:g}")
    probing = {"layers": tuple(dict.fromkeys(layers)), "lambdas": tuple(lambdas) or spec.options.lambdas}
    options = checked(Options, **(dict(spec.options) | probing))
    extended = spec.model_copy(update={"options": options, "adding": " and ".join(additions)})
    return _start(Job(spec=extended, context=context))


def _how_it_was_made(run: RunFolder) -> tuple[AnalysisSpec, Context]:
    job = queue.job_that_made(run.manifest.id, run.path)
    if job is None or not isinstance(job.spec, AnalysisSpec):
        raise AtlasError(NOT_YOURS)
    return job.spec, job.context


def _start(job: Job) -> Job:
    refuse_changed_variables(job.context.reads)
    job = queue.enqueue(job)
    ensure_workers()
    return job


def wait(job: Job, watch: Callable[[Job], None] = lambda job: None) -> Job:
    """The job once it is done. If it ends otherwise, its error is raised. Ctrl-C cancels it."""
    try:
        job = _refreshed(job)
        while job.active:
            watch(job)
            time.sleep(POLL_SECONDS)
            job = _refreshed(job)
    except KeyboardInterrupt:
        queue.cancel(job.id)
        raise
    watch(job)
    if job.state != "done":
        raise AtlasError(job.message)
    return job


def _refreshed(job: Job) -> Job:
    """The job as it stands. If the queue has been deleted, a new job carries on from what the run holds."""

    def find_or_requeue() -> Job:
        ensure_workers()
        return queue.find_job(job.id) or _start(Job(spec=job.spec, context=job.context, notes=[REQUEUED]))

    try:
        return find_or_requeue()
    except (QueueFault, OSError):
        time.sleep(DELETION_SECONDS)
        return find_or_requeue()
