"""The demo: the bundled runs, and a small network that is trained and probed while the user watches."""

import sys
import threading
import time
from pathlib import Path

from confusion_atlas.jobs import client, queue
from confusion_atlas.runs.demo_runs import copy_runs
from confusion_atlas.runs.home import home
from confusion_atlas.values.specs import Options, TrainingSpec
from confusion_atlas_app.library import Library
from confusion_atlas_app.server.listener import serve_library

LIVE_RUN = "fashion-mnist-live"
HEAD_START = 3
"""The training waits this many times as long as the command took to start, so a slow machine waits longer."""


def live_spec(folder: Path) -> TrainingSpec:
    return TrainingSpec(
        out=home("demo-checkpoints"),
        data="fashion-mnist-demo",
        network="convnet",
        width=8,
        epochs=6,
        run=folder / LIVE_RUN,
        options=Options(device="cpu"),
    )


def run_demo(host: str, port: int | None, browser: bool) -> None:
    """The live run is trained once; a demo that was stopped early carries it on."""
    folder = home("demo")
    for sentence in copy_runs(folder):
        print(sentence, file=sys.stderr)
    spec = live_spec(folder)
    jobs: list[queue.Job] = []
    # The first graph should not have to share two cores with torch starting up.
    starter = threading.Timer(HEAD_START * time.process_time(), lambda: jobs.append(client.submit(spec)))
    starter.daemon = True
    try:
        serve_library(Library(folder), host, port, browser, started=starter.start)
    finally:
        starter.cancel()
        for job in jobs:
            queue.cancel(job.id)
