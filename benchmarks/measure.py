"""Running each contender in a fresh process, so that its time and peak memory are its own."""

import multiprocessing
import os
import resource
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

Result = dict[str, Any]
Clock = Callable[[], float]


@contextmanager
def timed(result: Result, name: str = "seconds", clock: Clock = time.perf_counter) -> Iterator[None]:
    start = clock()
    yield
    result[name] = result.get(name, 0) + clock() - start


def _with_peak(function: Callable[..., Result], *arguments: Any) -> Result:
    result = function(*arguments)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return {**result, "peak GB": peak / 1e9}


def apart(name: str, function: Callable[..., Result], *arguments: Any) -> Result:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        result = pool.submit(_with_peak, function, *arguments).result()
    report(name, result)
    return result


def run_parts(parts: list[Callable[[Path], Result]]) -> None:
    """Those that the command line names, or all, each with a folder and a cache of its own."""
    named = {part.__name__.rstrip("_"): part for part in parts}
    for name in sys.argv[1:] or named:
        with tempfile.TemporaryDirectory() as scratch:
            os.environ["CONFUSION_ATLAS_HOME"] = f"{scratch}/home"
            apart(name, named[name], Path(scratch))


def report(name: str, result: Result) -> None:
    def shown(value: Any) -> str:
        if isinstance(value, list):
            return " ".join(map(shown, value))
        return f"{value:.4g}" if isinstance(value, float) else str(value)

    parts = (f"{key} {shown(value)}" for key, value in result.items() if not key.startswith("_"))
    print(f"{name}: {'; '.join(parts)}", flush=True)
