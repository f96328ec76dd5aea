"""The worker: claims one device's jobs and runs each in a process of its own.

The user's model is thus imported afresh for each job, a crash takes only that job with it, and
cancelling is immediate. The worker itself stays small and never imports torch.
"""

import math
import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
from filelock import Timeout

from confusion_atlas.jobs import environments, queue
from confusion_atlas.jobs.gpus import visible_gpus
from confusion_atlas.jobs.launcher import devices_for, worker_lock
from confusion_atlas.jobs.lifetimes import WORKER
from confusion_atlas.jobs.queue import Job
from confusion_atlas.runs.home import home
from confusion_atlas.values.secrets import redacted

POLL_SECONDS = 0.2
HEARTBEAT_SECONDS = 5
KEEPING_FREED_MEMORY = {"MALLOC_TRIM_THRESHOLD_": str(2**28), "MALLOC_MMAP_THRESHOLD_": str(2**25)}
"""Otherwise glibc hands each batch's activations back to the system, and the next batch faults them in again."""


def work(device: str) -> bool:
    """Be the worker of what this process calls ``device``, for good. False if that has a worker already."""
    return _work(visible_gpus(os.environ).get(device, device), math.inf)


def _work(device: str, idle_seconds: float) -> bool:
    """Run jobs until none has come for ``idle_seconds``. ``device`` is named as the whole machine numbers it."""

    def accepts(job: Job) -> bool:
        return device in devices_for(job)

    while True:
        try:
            lock = worker_lock(device).acquire(timeout=1)
        except Timeout:
            return False
        with lock as held:
            last, file = time.monotonic(), Path(held.lock_file)
            ours = _inode(file)
            # If the cache folder is deleted, the lock goes with it, and another worker may take the new one.
            while time.monotonic() - last < idle_seconds and _inode(file) == ours:
                if job := queue.claim(device, accepts):
                    _supervise(job, devices_for(job)[device])
                    last = time.monotonic()
                else:
                    time.sleep(POLL_SECONDS)
        # Whoever submitted a job just now saw our lock, and started no worker.
        if idle_seconds < math.inf and not any(job.state == "queued" and accepts(job) for job in queue.all_jobs()):
            return True


def _inode(file: Path) -> int | None:
    with suppress(OSError):
        return file.stat().st_ino
    return None


def _supervise(job: Job, device: str) -> None:
    given = {
        **KEEPING_FREED_MEMORY,
        **(environments.kept(job.id) or os.environ),
        **job.context.environment,
        "CONFUSION_ATLAS_HOME": str(home()),
    }
    given[WORKER] = str(os.getpid())
    environment = {name: value for name, value in given.items() if value is not None}
    log_path = home("logs") / f"{job.id}.log"
    try:
        with log_path.open("ab") as log:
            task = subprocess.Popen(
                [job.context.python, "-P", "-m", "confusion_atlas.jobs.task", job.id, device],
                stdin=subprocess.PIPE,  # a job of the first release ends when this closes
                stdout=log,
                stderr=log,
                cwd=job.context.folder,
                env=environment,
                start_new_session=True,
            )
    except OSError as error:
        message = f"The job could not be started: {error}."
        queue.change(job.id, lambda _: {"state": "failed", "message": message})
        return
    try:
        while task.poll() is None and (now := queue.find_job(job.id)) and now.state != "cancelled":
            if time.time() - now.heartbeat > HEARTBEAT_SECONDS:
                queue.change(job.id, lambda _: {"heartbeat": time.time()})
            time.sleep(POLL_SECONDS)
    finally:
        _end(task)
        _tidy(log_path, environment)
    cause = f"signal {-task.returncode}" if task.returncode < 0 else f"exit status {task.returncode}"
    if queue.find_job(job.id):
        queue.change(job.id, lambda job: _after_exit(job, f"The process died ({cause}). Its output is in {log_path}."))


def _tidy(log: Path, environment: dict[str, str]) -> None:
    with suppress(OSError):
        if text := log.read_text("utf-8", "replace"):
            log.write_text(redacted(text, environment), "utf-8")
        else:
            log.unlink()


def _end(task: subprocess.Popen[bytes]) -> None:
    with suppress(psutil.Error):
        for child in psutil.Process(task.pid).children(recursive=True) if task.poll() is None else ():
            child.kill()
    task.kill()
    task.communicate()


def _after_exit(job: Job, cause: str) -> dict[str, object]:
    if job.state != "running":
        return {}
    if job.piece is None:
        return {"state": "failed", "message": cause}
    return {"state": "queued", "attempts": 0, "crashes": [*job.crashes, job.piece], "message": cause}


if __name__ == "__main__":
    _work(sys.argv[1], float(sys.argv[2]))
