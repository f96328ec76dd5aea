"""Runs of many epochs or many classes: python benchmarks/long_runs.py [epochs export matrix]

The inputs are generated, since only their size matters.
"""

import statistics
import subprocess
import sys
from pathlib import Path

import numpy as np

from measure import Result, run_parts, timed
from scale import predictions

ATLAS = [sys.executable, "-m", "confusion_atlas_app"]
TURNS = 15


def epochs(folder: Path) -> Result:
    """A frame of 100 classes and 10,000 samples in each epoch. The two runs take turns to grow."""
    from confusion_atlas import from_predictions, open_run

    def add(run: str, epoch: int) -> float:
        true, predicted = predictions(100, 100, epoch)
        with timed(once := {}):
            from_predictions(true, predicted, folder / run, epoch=epoch)
        return once["seconds"]

    for length in (30, 300):
        for epoch in range(length - TURNS):
            add(str(length), epoch)
    turns = [(add("30", 30 - left), add("300", 300 - left)) for left in range(TURNS, 0, -1)]
    short, long = map(statistics.median, zip(*turns, strict=True))
    result = {"adding an epoch at 30": short, "at 300": long, "ratio": long / short}
    with timed(result, "the metrics table of 300"):
        table = open_run(folder / "300").table("metrics")
    return {**result, "rows with a chance level": int(table["modularity_chance"].count())}


def export(folder: Path) -> Result:
    """The page of 10,000 classes with 50 samples each, through the command, with nothing cached."""
    from confusion_atlas import from_predictions

    run, result = from_predictions(*predictions(10_000, 50), folder / "run"), {}
    with timed(result):
        subprocess.run([*ATLAS, "export", run.path, "--out", folder / "run.html"], check=True)
    return {**result, "MB": (folder / "run.html").stat().st_size / 1e6}


def matrix(folder: Path) -> Result:
    """Importing a 10,000 × 10,000 .npy with 200 cells, in turns with a 10 × 10 one, which is start-up alone."""
    random, result = np.random.default_rng(0), {}
    for side, cells in ((10_000, 200), (10, 20)):
        counts = np.lib.format.open_memmap(folder / f"{side}.npy", "w+", np.int64, (side, side))
        counts[tuple(random.integers(0, side, (2, cells)))] = 5
        counts.flush()
    for turn in range(3):
        for side in (10_000, 10):
            line = [*ATLAS, "import", folder / f"{side}.npy", "--out", folder / f"{side}-{turn}"]
            with timed(once := {}):
                subprocess.run(line, check=True, capture_output=True)
            result.setdefault(f"{side} classes", []).append(once["seconds"])
    return result


if __name__ == "__main__":
    run_parts([epochs, export, matrix])
