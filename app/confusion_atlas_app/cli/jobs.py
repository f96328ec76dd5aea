"""The commands for the queue and its worker."""

import sys
from typing import Annotated

from typer import Option

from confusion_atlas.values.errors import AtlasError
from confusion_atlas_app.cli import options as given


def worker(device: given.Device = "auto") -> None:
    """Keep a worker in the foreground. Otherwise one is started whenever there is work."""
    from confusion_atlas.jobs.launcher import default_devices
    from confusion_atlas.jobs.worker import work
    from confusion_atlas.values.specs import options_of

    device = options_of({"device": device}).device  # which refuses a name that is no device
    if device == "auto":
        device = default_devices()[0]
    elif device == "cuda":
        device = "cuda:0"
    print(f"Waiting for jobs on {device}. Ctrl-C stops.", file=sys.stderr)
    if not work(device):
        raise AtlasError(f"A worker is running on {device} already.")


def jobs(
    cancel: Annotated[
        str | None, Option(metavar="JOB", help="Stop this job. Its finished checkpoints are kept.")
    ] = None,
    retry: Annotated[
        str | None, Option(metavar="JOB", help="Queue this job again. It does only what is lacking.")
    ] = None,
) -> None:
    """List your jobs, oldest first."""
    from confusion_atlas.jobs import client, launcher, queue

    if cancel:
        queue.cancel(cancel)
    if retry:
        client.retry(retry)
    all_jobs = queue.all_jobs()
    launcher.ensure_workers()
    for job in all_jobs:
        message = job.message.replace("\n", "\n          ")
        print(f"{job.id}  {job.state:9}  {job.share:4.0%}  {job.spec.kind:10}  {job.target}  {message}")
        for problem in job.problems:
            print(f"          Warning: {problem}")
    if not all_jobs:
        print("There are no jobs.", file=sys.stderr)
