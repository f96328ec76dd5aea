"""Submitting work and following it."""

import os
import time
from collections.abc import Callable
from pathlib import Path

from confusion_atlas.jobs import queue
from confusion_atlas.jobs.environments import fingerprint
from confusion_atlas.jobs.launcher import ensure_workers
from confusion_atlas.jobs.queue import Job
from confusion_atlas.runs.destination import check_destination
from confusion_atlas.runs.folder import RunFolder
from confusion_atlas.values.errors import AtlasError, listing, unknown
from confusion_atlas.values.specs import AnalysisSpec, Experiment, ExperimentSpec, JobSpec, Options, checked

POLL_SECONDS = 0.2
DELETION_SECONDS = 2
REQUEUED = "The queue was deleted with the cache folder, so the job was queued again. It does only what is lacking."
NOT_YOURS = (
    "More can be computed only for a run that you made on this machine from a model spec. "
    "A run holds results, but not the model."
)


def submit(spec: JobSpec) -> Job:
    """Queue the work and see that a worker is there. Mistakes that show without torch are refused here."""
    if isinstance(spec, AnalysisSpec):
        check_destination(spec.out)
        if spec.checkpoints is not None and not spec.checkpoints.exists():
            raise AtlasError(
                f"The checkpoints {spec.checkpoints} do not exist. Give a checkpoint file or a folder of them."
            )
        file = spec.model.rpartition(":")[0]
        if file.endswith(".py") and not Path(file).is_file():
            raise AtlasError(f"The model file {file} does not exist. Check the path before the colon in --model.")
    return _start(Job(spec=spec))


def retry(job_id: str) -> Job:
    job = queue.get_job(job_id)
    return job if job.active else _start(Job(spec=job.spec, context=job.context))


def _made(run: RunFolder) -> tuple[AnalysisSpec, queue.Context]:
    made = queue.job_that_made(run.manifest.id, run.path)
    if made is None or not isinstance(made.spec, AnalysisSpec):
        raise AtlasError(NOT_YOURS)
    return made.spec, made.context


def try_change(run: RunFolder, experiment: Experiment) -> Job:
    """Ask for the model of a run that this user made to be run on changed images."""
    spec, context = _made(run)
    return _start(Job(spec=ExperimentSpec(out=spec.out, analysis=spec, experiment=experiment), context=context))


def extend(run: RunFolder, layer: str | None, lam: float | None) -> Job:
    """Ask for a further layer or λ in every epoch of a run that this user made."""
    spec, context = _made(run)
    if layer and layer not in run.manifest.available_layers:
        raise unknown("layer", layer, run.manifest.available_layers)
    probed = [key for key in run.records if key.lam is not None]
    layers = dict.fromkeys([*(key.layer for key in probed), *([layer] if layer else [])])
    lambdas = {key.lam for key in probed} | ({lam} if lam is not None else set())
    more = {"layers": tuple(layers), "lambdas": tuple(lambdas) or spec.options.lambdas}
    options = checked(Options, **{**dict(spec.options), **more})
    adding = " and ".join([f"the layer {layer}"] * bool(layer) + ([] if lam is None else [f"λ = {lam:g}"]))
    return _start(Job(spec=spec.model_copy(update={"options": options, "adding": adding}), context=context))


def _start(job: Job) -> Job:
    if other := [name for name, value in job.context.reads.items() if value != fingerprint(name, os.environ)]:
        raise AtlasError(
            f"This run's code reads {listing(other)} from the environment, which was different when the run was made. "
            "Repeat the command there, or start this program with the same values."
        )
    job = queue.enqueue(job)
    ensure_workers()
    return job


def _followed(job: Job) -> Job:
    """The job as it stands. If the queue has been deleted, a new one carries on from what the run holds."""

    def look() -> Job:
        ensure_workers()
        return queue.find_job(job.id) or _start(Job(spec=job.spec, context=job.context, notes=[REQUEUED]))

    try:
        return look()
    except (queue.QueueFault, OSError):
        time.sleep(DELETION_SECONDS)  # the folder may be half deleted
        return look()


def wait(job: Job, watch: Callable[[Job], None] = lambda job: None) -> Job:
    """Block until the job is done, and raise its error if it is not. Ctrl-C cancels it."""
    try:
        while (job := _followed(job)).active:
            watch(job)
            time.sleep(POLL_SECONDS)
    except KeyboardInterrupt:
        queue.cancel(job.id)
        raise
    watch(job)
    if job.state != "done":
        raise AtlasError(job.message)
    return job
