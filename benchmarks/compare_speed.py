"""Seconds for `compare --check` on two files of 100,000 predictions of 1,000 classes, beside reading them in pandas.

python benchmarks/compare_speed.py
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

SAMPLES, CLASSES, REPEATS = 100_000, 1000, 3


def seconds(*words: object) -> float:
    taken = []
    for _ in range(REPEATS):
        start = time.perf_counter()
        subprocess.run([sys.executable, *map(str, words)], check=True, stdout=subprocess.DEVNULL)
        taken.append(time.perf_counter() - start)
    return float(np.median(taken))


with tempfile.TemporaryDirectory() as folder:
    rng, files = np.random.default_rng(0), [Path(folder, name) for name in ("before.csv", "after.csv")]
    true = rng.integers(CLASSES, size=SAMPLES)
    samples = pd.DataFrame({"id": [f"images/{row}.jpg" for row in range(SAMPLES)], "true": true}).assign(
        camera=rng.choice(list("ABCDEFGH"), SAMPLES), age=rng.normal(size=SAMPLES), site=rng.integers(50, size=SAMPLES)
    )
    for file in files:
        predicted = np.where(rng.random(SAMPLES) < 0.75, true, rng.integers(CLASSES, size=SAMPLES))
        samples.assign(predicted=predicted).sample(frac=1, random_state=rng).to_csv(file, index=False)
    reading = seconds("-c", "import sys, pandas; [pandas.read_csv(file) for file in sys.argv[1:]]", *files)
    for name, more in (("verdict", []), ("with an HTML report", ["--out", Path(folder, "report.html")])):
        taken = seconds("-m", "confusion_atlas_app", "compare", *files, "--check", *more)
        print(f"{name}: {taken:.1f} s, {taken / reading:.1f} times the {reading:.1f} s of reading")
