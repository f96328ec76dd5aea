"""Ending a process together with the one that started it."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress

import psutil

POLL_SECONDS = 0.1
"""Shorter than a new worker takes to start, so that a dead worker's job has ended before it is taken over."""
WORKER_PID_VARIABLE = "CONFUSION_ATLAS_WORKER"
"""The variable in which a job finds its worker's process id. On Windows that is not its parent's."""


def when_gone(pid: int, end: Callable[[], object]) -> None:
    """Call ``end`` in a background thread once that process has ended.

    It polls, because on Windows a thread that waits on a pipe to standard input stops native libraries from loading.
    """

    def watch() -> None:
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(pid)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(POLL_SECONDS)
        end()

    threading.Thread(target=watch, daemon=True).start()
