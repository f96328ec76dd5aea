"""How each class fares in a frame."""

import numpy as np
import pandas as pd

from confusion_atlas.graphs.metrics import class_scores
from confusion_atlas.graphs.pruning import strongest_per_class
from confusion_atlas.graphs.significance import wilson
from confusion_atlas.values.frames import FrameKey
from confusion_atlas.views.viewed_run import ViewedRun

MOST_EPOCHS = 12


def scores_by_class(run: ViewedRun, key: FrameKey) -> pd.DataFrame:
    """A row for each class. What is undefined is missing: precision, F1 and the interval need counts."""
    cells, size = run.confusions(key), len(run.classes)
    precision, recall, f1 = class_scores(cells)
    low, high = np.where(cells.counted & (cells.support > 0), wilson(cells.correct, cells.support.clip(1)), np.nan)
    commonest = strongest_per_class(cells, 1)
    confused = cells.true[commonest]
    columns = {
        "class": run.classes,
        "samples": pd.array(cells.support if cells.counted else [None] * size, dtype="Int64"),
        "train_samples": pd.array([None] * size if run.train_counts is None else run.train_counts, dtype="Int64"),
        **{"precision": precision, "recall": recall, "recall_low": low, "recall_high": high, "f1": f1},
        "taken_for": pd.Series([run.classes[at] for at in cells.predicted[commonest]], confused, object),
        "taken_for_rate": pd.Series(cells.count[commonest] / cells.support[confused], confused),
    }
    return pd.DataFrame(columns, pd.RangeIndex(size))


def spread_over(epochs: list[int], including: int) -> list[int]:
    """About a dozen, evenly spread, with the first and the last."""
    places = np.linspace(0, len(epochs) - 1, min(len(epochs), MOST_EPOCHS)).round().astype(int)
    return sorted({epochs[at] for at in places} | {including})


def recall_courses(run: ViewedRun, key: FrameKey) -> np.ndarray:
    """(classes, some epochs of the key's series)."""
    epochs = spread_over([own.epoch for own in run.keys_of(key.series)], key.epoch)
    return np.stack([class_scores(run.confusions(key._replace(epoch=epoch)))[1] for epoch in epochs], 1)
