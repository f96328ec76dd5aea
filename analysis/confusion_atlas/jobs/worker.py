"""The worker: claims one device's jobs and runs each in a process of its own.

The user's model is thus imported afresh for each job, a crash takes only that job with it, and
cancelling is immediate. The worker itself stays small: it imports neither torch nor any analysis.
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

from confusion_atlas.jobs import environments, records
from confusion_atlas.jobs.gpus import visible_gpus
from confusion_atlas.jobs.launcher import devices_for, ensure_workers, worker_lock
from confusion_atlas.jobs.lifetimes import WORKER_PID_VARIABLE
from confusion_atlas.jobs.priority import half_of_the_threads, lower_priority
from confusion_atlas.jobs.records import Changes, JobRecord
from confusion_atlas.runs.home import home
from confusion_atlas.values.secrets import redacted

POLL_SECONDS = 0.2
"""Often enough for starting and cancelling to feel immediate."""
HEARTBEAT_SECONDS = 5
"""Far below ``records.STALE_SECONDS``, after which another worker takes the job over."""
KEEPING_FREED_MEMORY = {"MALLOC_TRIM_THRESHOLD_": str(2**28), "MALLOC_MMAP_THRESHOLD_": str(2**25)}
"""Otherwise glibc hands each batch's activations back to the system, and the next batch faults them in again."""


def work(device: str) -> bool:
    """Be the worker of what this process calls ``device``, for good. False if that has a worker already."""
    return _work(visible_gpus(os.environ).get(device, device), math.inf)


def _work(device: str, idle_seconds: float) -> bool:
    """Run jobs until none has come for ``idle_seconds``. ``device`` is named as the whole machine knows it."""
    while True:
        try:
            acquired = worker_lock(device).acquire(timeout=1)
        except Timeout:
            return False
        with acquired as lock:
            _run_jobs(device, idle_seconds, Path(lock.lock_file))
        # Whoever submitted a job just now saw our lock, and started no worker.
        queued = [job for job in records.all_records() if job.state == "queued" and device in devices_for(job)]
        if idle_seconds < math.inf and not queued:
            return True


def _run_jobs(device: str, idle_seconds: float, lock_file: Path) -> None:
    """Stops too if the lock was deleted with the cache folder, since another worker may then take the new one."""
    locked_inode = _inode(lock_file)
    idle_since = time.monotonic()
    while time.monotonic() - idle_since < idle_seconds and _inode(lock_file) == locked_inode:
        job = records.claim(device, accepts=lambda job: device in devices_for(job))
        if job is None:
            time.sleep(POLL_SECONDS)
        else:
            _supervise(job, devices_for(job)[device])
            idle_since = time.monotonic()


def _inode(file: Path) -> int | None:
    with suppress(OSError):
        return file.stat().st_ino
    return None


def _supervise(job: JobRecord, device: str) -> None:
    """Run the job's process until it ends, or the job is cancelled or has to give way."""
    environment = _environment_for(job)
    log_path = home("logs") / f"{job.id}.log"
    try:
        with log_path.open("ab") as log:
            task = subprocess.Popen(
                [job.context.python, "-P", "-m", "confusion_atlas.jobs.task", job.id, device],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=job.context.folder,
                env=environment,
                start_new_session=True,
            )
    except OSError as error:
        message = f"The job could not be started: {error}."
        records.change(job.id, lambda _: {"state": "failed", "message": message})
        return
    try:
        if job.background:
            lower_priority(task.pid)
        gives_way = _keep_heartbeat(job, task)
    finally:
        _kill_with_children(task)
        _redact_log(log_path, environment)
    ending = f"signal {-task.returncode}" if task.returncode < 0 else f"exit status {task.returncode}"
    cause = f"The process died ({ending}). Its output is in {log_path}."
    if records.find_record(job.id) is not None:
        records.change(job.id, lambda record: _changes_after_exit(record, cause, gives_way))
    if gives_way:
        ensure_workers()


def _environment_for(job: JobRecord) -> dict[str, str]:
    """The submitter's environment, with what the job takes over from the one that made its run."""
    variables = {
        **KEEPING_FREED_MEMORY,
        **(environments.kept(job.id) or os.environ),
        **job.context.environment,
        "CONFUSION_ATLAS_HOME": str(home()),
        WORKER_PID_VARIABLE: str(os.getpid()),
    }
    environment = {name: value for name, value in variables.items() if value is not None}
    return environment | half_of_the_threads(environment) if job.background else environment


def _keep_heartbeat(job: JobRecord, task: subprocess.Popen[bytes]) -> bool:
    """Whether the job has to give way. Otherwise its process has ended, or it has been cancelled or deleted."""
    while task.poll() is None:
        record = records.find_record(job.id)
        if record is None or record.state == "cancelled":
            return False
        # A job for which someone has come to wait starts again too, since a process cannot regain its priority.
        if job.background and record.state == "running" and records.must_give_way(job, records.all_records()):
            return True
        if time.time() - record.heartbeat > HEARTBEAT_SECONDS:
            records.change(job.id, lambda _: {"heartbeat": time.time()})
        time.sleep(POLL_SECONDS)
    return False


def _kill_with_children(task: subprocess.Popen[bytes]) -> None:
    if task.poll() is None:
        with suppress(psutil.Error):
            for child in psutil.Process(task.pid).children(recursive=True):
                child.kill()
        task.kill()
    task.wait()


def _redact_log(log: Path, environment: dict[str, str]) -> None:
    """Take the environment's secrets out of the log, or delete it if it is empty."""
    with suppress(OSError):
        text = log.read_text("utf-8", "replace")
        if text:
            log.write_text(redacted(text, environment), "utf-8")
        else:
            log.unlink()


def _changes_after_exit(job: JobRecord, cause: str, gave_way: bool) -> Changes:
    """None for a job that ended in order. One that died during a checkpoint is queued again, and any other fails."""
    if job.state != "running":
        return {}
    if gave_way:
        return {"state": "queued", "attempts": 0, "share": 0, "message": "Waiting for the worker"}
    if job.piece is None:
        return {"state": "failed", "message": cause}
    return {"state": "queued", "attempts": 0, "crashes": [*job.crashes, job.piece], "message": cause}


if __name__ == "__main__":
    _work(sys.argv[1], float(sys.argv[2]))
