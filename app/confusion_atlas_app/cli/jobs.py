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

    device = {"auto": default_devices()[0], "cuda": "cuda:0"}.get(options_of({"device": device}).device, device)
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
    launcher.ensure_workers()
    for job in queue.all_jobs():
        print(f"{job.id}  {job.state:9}  {job.share:4.0%}  {job.spec.kind:10}  {job.target}  {job.message}")
        for problem in job.problems:
            print(f"          Warning: {problem}")
    if not queue.all_jobs():
        print("There are no jobs.", file=sys.stderr)
