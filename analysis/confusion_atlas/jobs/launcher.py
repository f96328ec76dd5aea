"""Which workers there should be, and starting those that are not running."""

import os
import subprocess
import sys
import threading

from filelock import FileLock, Timeout

from confusion_atlas.jobs.gpus import visible_gpus
from confusion_atlas.jobs.queue import Job, all_jobs
from confusion_atlas.runs.home import home

IDLE_SECONDS = 1.0


def default_devices() -> list[str]:
    """One for each GPU that this process sees, or else the CPU."""
    return list(visible_gpus(os.environ)) or ["cpu"]


def devices_for(job: Job) -> dict[str, str]:
    """The workers that may run the job, each with what the job's own process calls that worker's device."""
    device = job.kind.device(job.spec) if job.kind.device else "cpu"
    gpus = visible_gpus(job.context.environment)
    if device not in ("auto", "cuda"):
        return {gpus.get(device, device): device}
    fallback = "cpu" if device == "auto" else "cuda:0"
    return {worker: seen_as for seen_as, worker in gpus.items()} or {fallback: fallback}


def worker_lock(device: str) -> FileLock:
    return FileLock(home("workers") / f"{device.replace(':', '-')}.lock", timeout=0.05)


def is_running(device: str) -> bool:
    try:
        with worker_lock(device):
            return False
    except Timeout:
        return True


_started: dict[str, subprocess.Popen[bytes]] = {}
_starting = threading.Lock()


def ensure_workers() -> None:
    """Start a worker for each device that has work and none. It outlives us, and ends when idle."""
    for device in {device for job in all_jobs() if job.active for device in devices_for(job)}:
        start_unless_running(device, ["confusion_atlas.jobs.worker", device, str(IDLE_SECONDS)])


def start_unless_running(name: str, module_and_arguments: list[str]) -> None:
    key = str(worker_lock(name).lock_file)
    with _starting:
        if (key in _started and _started[key].poll() is None) or is_running(name):
            return
        with (home("logs") / "worker.log").open("ab") as log:
            _started[key] = subprocess.Popen(
                [sys.executable, "-m", *module_and_arguments],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=home(),
                env={**os.environ, "CONFUSION_ATLAS_HOME": str(home())},
                start_new_session=True,
            )
        threading.Thread(target=_started[key].wait, daemon=True).start()


def stop_own(name: str) -> None:
    """End the worker of that name, if this process started it."""
    if started := _started.get(str(worker_lock(name).lock_file)):
        started.kill()
