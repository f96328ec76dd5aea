"""How each class fares in a frame."""

import numpy as np
import pandas as pd

from confusion_atlas.graphs.metrics import class_scores
from confusion_atlas.graphs.pruning import strongest_per_class
from confusion_atlas.graphs.significance import wilson
from confusion_atlas.values.frames import FrameKey
from confusion_atlas.views.viewed_run import ViewedRun

MOST_EPOCHS = 12
"""A small picture of a course has room for about so many points, and each costs the reading of a frame."""


def scores_by_class(run: ViewedRun, key: FrameKey) -> pd.DataFrame:
    """A row for each class. What is undefined is missing: precision, F1 and the interval need counts."""
    cells = run.confusions(key)
    unknown = [None] * len(run.classes)
    precision, recall, f1 = class_scores(cells)
    has_interval = cells.counted & (cells.support > 0)
    low, high = np.where(has_interval, wilson(cells.correct, cells.support.clip(1)), np.nan)
    commonest = strongest_per_class(cells, 1)
    confused = cells.true[commonest]
    columns = {
        "class": run.classes,
        "samples": pd.array(cells.support if cells.counted else unknown, dtype="Int64"),
        "train_samples": pd.array(unknown if run.train_counts is None else run.train_counts, dtype="Int64"),
        "precision": precision,
        "recall": recall,
        "recall_low": low,
        "recall_high": high,
        "f1": f1,
        "taken_for": pd.Series([run.classes[index] for index in cells.predicted[commonest]], confused, object),
        "taken_for_rate": pd.Series(cells.count[commonest] / cells.support[confused], confused),
    }
    return pd.DataFrame(columns, pd.RangeIndex(len(run.classes)))


def spread_over(epochs: list[int], including: int) -> list[int]:
    """About a dozen of the epochs, evenly spread, with the first, the last and ``including``."""
    positions = np.linspace(0, len(epochs) - 1, min(len(epochs), MOST_EPOCHS)).round().astype(int)
    return sorted({epochs[position] for position in positions} | {including})


def recall_courses(run: ViewedRun, key: FrameKey) -> np.ndarray:
    """Each class's recall in about a dozen epochs of the key's series, shaped (classes, epochs)."""
    epochs = spread_over([frame.epoch for frame in run.keys_of(key.series)], key.epoch)
    recalls = []
    for epoch in epochs:
        _, recall, _ = class_scores(run.confusions(key._replace(epoch=epoch)))
        recalls.append(recall)
    return np.stack(recalls, axis=1)
