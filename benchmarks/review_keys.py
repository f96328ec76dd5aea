"""What one key of a review costs as its log grows: python benchmarks/review_keys.py"""

import statistics
import tempfile
import time
from pathlib import Path

import numpy as np

from confusion_atlas import from_predictions
from confusion_atlas.review.steps import Choice, Step, store_step
from confusion_atlas.runs.folder import RunFolder
from confusion_atlas.runs.sample_index import index_samples
from confusion_atlas_app.library import Library
from confusion_atlas_app.server.dashboard import create_app

SAMPLES = 120_000
STORED = (10, 100_000)
KEYS = 50


def keeping(run: RunFolder, samples: range) -> Step:
    identities = map(index_samples(run).identity, samples)
    choices = [Choice(split=split, sample=identity, action="keep") for split, identity in identities]
    return Step(id=str(samples), reviewer="A", choices=choices)


with tempfile.TemporaryDirectory() as folder:
    labels = np.arange(SAMPLES) % 10
    runs = {}
    for stored in STORED:
        path = from_predictions(labels, np.roll(labels, 1), Path(folder, str(stored)), ids=range(SAMPLES)).path
        runs[stored] = RunFolder(path)
        store_step(runs[stored], keeping(runs[stored], range(stored)))
    server = create_app(Library(Path(folder))).server.test_client()
    seconds = {stored: [] for stored in STORED}
    for sample in range(SAMPLES - KEYS, SAMPLES):
        for stored, run in runs.items():
            body = {"steps": [keeping(run, range(sample, sample + 1)).model_dump()]}
            start = time.perf_counter()
            answer = server.post(f"/api/review?run={stored}", json=body)
            seconds[stored].append(time.perf_counter() - start)
            assert len(answer.json["lines"]) == 1
    few, many = (statistics.median(seconds[stored]) for stored in STORED)
    print(
        f"A key takes {1000 * few:.1f} ms beside {STORED[0]} decisions, and {1000 * many:.1f} ms beside {STORED[1]:,}."
    )
    print(f"Ratio: {many / few:.2f}")
