"""Which workers there should be, and starting those that are not running."""

import os
import subprocess
import sys
import threading

from filelock import FileLock, Timeout

from confusion_atlas.jobs.environments import allocation
from confusion_atlas.jobs.gpus import visible_gpus
from confusion_atlas.jobs.records import JobRecord, all_records
from confusion_atlas.runs.home import home, host_home

IDLE_SECONDS = 1.0
"""A worker stays for this long after its last job, so that a script's next job need not start another."""

BACKGROUND = "background"
"""The worker of the jobs that nobody waits for. They have their own, so that no other job queues behind them."""

_started: dict[str, subprocess.Popen[bytes]] = {}
"""The workers that this process has started, by the path of their lock."""
_starting = threading.Lock()


def default_devices() -> list[str]:
    """The GPUs that this process sees, or else the CPU."""
    return list(visible_gpus(os.environ)) or ["cpu"]


def devices_for(job: JobRecord) -> dict[str, str]:
    """The workers that may run the job, each with what the job's own process calls that worker's device."""
    if job.background:
        return {BACKGROUND: "cpu"}
    if job.device not in ("auto", "cuda"):
        return {job.gpus.get(job.device, job.device): job.device}
    if job.gpus:
        return {worker: seen_as for seen_as, worker in job.gpus.items()}
    fallback = "cpu" if job.device == "auto" else "cuda:0"
    return {fallback: fallback}


def worker_lock(name: str) -> FileLock:
    """The lock that the worker of this name holds while it runs. A job's worker is named after its device."""
    return FileLock(host_home("workers") / f"{name.replace(':', '-')}{allocation()}.lock", timeout=0.05)


def ensure_workers() -> None:
    """Start a worker for each device that has work and none. It outlives this process, and ends when idle."""
    devices = {device for job in all_records() if job.active for device in devices_for(job)}
    for device in devices:
        start_unless_running(device, ["confusion_atlas.jobs.worker", device, str(IDLE_SECONDS)])


def start_unless_running(name: str, module_and_arguments: list[str]) -> None:
    """Run ``python -m`` with those arguments as the worker of this name."""
    lock_path = worker_lock(name).lock_file
    with _starting:
        # One that has only just been started does not hold its lock yet.
        is_alive = lock_path in _started and _started[lock_path].poll() is None
        if is_alive or _is_locked(name):
            return
        with (home("logs") / "worker.log").open("ab") as log:
            worker = subprocess.Popen(
                [sys.executable, "-m", *module_and_arguments],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=home(),
                env={**os.environ, "CONFUSION_ATLAS_HOME": str(home())},
                start_new_session=True,
            )
        _started[lock_path] = worker
        threading.Thread(target=worker.wait, daemon=True).start()  # or it would stay as a zombie


def _is_locked(name: str) -> bool:
    try:
        with worker_lock(name):
            return False
    except Timeout:
        return True


def stop_own(name: str) -> None:
    """End the worker of that name, if this process started it."""
    worker = _started.get(worker_lock(name).lock_file)
    if worker is not None:
        worker.kill()
