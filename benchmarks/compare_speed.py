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

SAMPLES = 100_000
CLASSES = 1000
PATIENTS = 20_000
REPEATS = 3
METRICS = ("accuracy", "balanced_accuracy", "macro_f1", "cost")


def seconds(*words: object) -> float:
    """The median time that Python takes with those arguments."""
    times = []
    for _ in range(REPEATS):
        start = time.perf_counter()
        subprocess.run([sys.executable, *map(str, words)], check=True, capture_output=True)
        times.append(time.perf_counter() - start)
    return float(np.median(times))


def write_predictions(files: list[Path]) -> None:
    """Equally good models, each file with its rows in another order."""
    rng = np.random.default_rng(0)
    true = rng.integers(CLASSES, size=SAMPLES)
    samples = pd.DataFrame({"id": [f"images/{row}.jpg" for row in range(SAMPLES)], "true": true}).assign(
        camera=rng.choice(list("ABCDEFGH"), SAMPLES),
        age=rng.normal(size=SAMPLES),
        site=rng.integers(50, size=SAMPLES),
        patient=rng.integers(PATIENTS, size=SAMPLES),
    )
    for file in files:
        predicted = np.where(rng.random(SAMPLES) < 0.75, true, rng.integers(CLASSES, size=SAMPLES))
        samples.assign(predicted=predicted).sample(frac=1, random_state=rng).to_csv(file, index=False)


def write_policy(file: Path, metric: str) -> Path:
    """A policy that asks for everything: groups, and a floor and a cost for every class."""
    floors = "".join(f"{name} = 0.4\n" for name in range(CLASSES))
    costs = "".join(f"[[costs]]\ntrue = {name}\npredicted = {name - 1}\ncost = 5\n" for name in range(1, CLASSES))
    file.write_text(f'metric = "{metric}"\ngroup = "patient"\n[floors]\n{floors}{costs}')
    return file


def main(folder: Path) -> None:
    files = [folder / "before.csv", folder / "after.csv"]
    write_predictions(files)
    reading = seconds("-c", "import sys, pandas; [pandas.read_csv(file) for file in sys.argv[1:]]", *files)
    cases = {"verdict": [], "with an HTML report": ["--out", folder / "report.html"]}
    for metric in METRICS:
        cases[f"policy of {metric}"] = ["--policy", write_policy(folder / f"{metric}.toml", metric)]
    for name, options in cases.items():
        taken = seconds("-m", "confusion_atlas_app", "compare", *files, "--check", *options)
        print(f"{name}: {taken:.1f} s, {taken / reading:.1f} times the {reading:.1f} s of reading", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
