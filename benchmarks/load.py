"""Twenty viewers scrubbing their own runs while the worker trains and probes: python benchmarks/load.py"""

import http.client
import json
import os
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import psutil

from confusion_atlas import from_predictions
from confusion_atlas.jobs import client, queue
from confusion_atlas.values.specs import TrainingSpec
from measure import report
from scale import predictions

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from worlds import serving

VIEWERS, EPOCHS, REQUESTS_EACH, ROUNDS = 20, 6, 100, 5


def scrub(port: int, viewer: int, accuracies: list[float]) -> list[float]:
    """As fast as the server answers, with a page's poll every tenth frame. Each answer must be its own run's."""
    connection, times = http.client.HTTPConnection("127.0.0.1", port), []
    for step in range(REQUESTS_EACH):
        for route in ["frame"] + ["status"] * (step % 10 == 0):
            start = time.perf_counter()
            connection.request("GET", f"/api/{route}?run=run{viewer}&epoch={step % EPOCHS}")
            answer = json.load(connection.getresponse())
            if route == "frame":
                times.append(1000 * (time.perf_counter() - start))
                assert answer["metrics"]["accuracy"] == accuracies[step % EPOCHS]
    return times


def main(folder: Path) -> None:
    accuracies: list[list[float]] = [[] for _ in range(VIEWERS)]
    for viewer, epoch in np.ndindex(VIEWERS, EPOCHS):
        true, predicted = predictions(100, 100, viewer * EPOCHS + epoch)
        from_predictions(true, predicted, folder / f"run{viewer}", epoch=epoch)
        accuracies[viewer].append(np.mean(true == predicted))
    job = client.submit(
        TrainingSpec(out=folder / ".weights", data="fashion-mnist-demo", epochs=999, run=folder / "live")
    )
    try:
        with serving(folder) as server, ThreadPoolExecutor(VIEWERS) as pool:
            times, memory = [], []
            for _ in range(ROUNDS):
                for own in pool.map(scrub, [urlsplit(server.url).port] * VIEWERS, range(VIEWERS), accuracies):
                    times += own
                memory.append(psutil.Process(server.pid).memory_info().rss / 1e6)
            latency = {"median ms": float(np.median(times)), "95th percentile ms": float(np.quantile(times, 0.95))}
            report(
                "load",
                {
                    "frames": len(times),
                    **latency,
                    "server MB after each fifth": memory,
                    "worker": queue.get_job(job.id).state,
                },
            )
    finally:
        queue.cancel(job.id)
        time.sleep(3)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["CONFUSION_ATLAS_HOME"] = f"{scratch}/.home"
        main(Path(scratch))
