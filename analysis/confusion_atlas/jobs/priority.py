"""Keeping work that nobody waits for out of the way."""

import os
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import psutil

LOWEST_NICENESS = 19
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")


def lower_priority(pid: int) -> None:
    """Give a process the lowest priority. It must lead a process session of its own."""
    with suppress(psutil.Error):
        psutil.Process(pid).nice(psutil.IDLE_PRIORITY_CLASS if sys.platform == "win32" else LOWEST_NICENESS)
    # Linux shares the CPU out among process sessions first, and only then by niceness.
    with suppress(OSError):
        Path(f"/proc/{pid}/autogroup").write_text(str(LOWEST_NICENESS))


def half_of_the_threads(environment: Mapping[str, str]) -> dict[str, str]:
    """The variables that hold the numerical libraries to half of the threads that ``environment`` allows."""
    allowed = environment.get("OMP_NUM_THREADS", "")
    if allowed.isdecimal():
        threads = int(allowed)
    elif hasattr(os, "sched_getaffinity"):
        threads = len(os.sched_getaffinity(0))
    else:
        threads = os.cpu_count() or 1
    return dict.fromkeys(_THREAD_VARIABLES, str(max(threads // 2, 1)))
