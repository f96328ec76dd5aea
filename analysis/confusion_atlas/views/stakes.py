"""The one scale on which findings and the plan's actions are ranked: points of accuracy, plain or balanced."""

from typing import Literal

import numpy as np

from confusion_atlas.values.frames import Confusions

Metric = Literal["accuracy", "balanced_accuracy"]

UNEVEN_SIZES = 5
"""What "the classes' sizes differ widely" means: the largest has this many times the samples of the smallest."""


def default_metric(cells: Confusions) -> Metric:
    """Balanced accuracy where the classes' sizes differ widely, since plain accuracy then hides the small ones."""
    sizes = cells.support[cells.support > 0]
    return "balanced_accuracy" if sizes.max() >= UNEVEN_SIZES * sizes.min() else "accuracy"


def sample_weights(cells: Confusions, metric: Metric) -> np.ndarray:
    """For each class, the share of the metric that one of its samples decides. It is 0 for a class without samples."""
    is_present = cells.support > 0
    if metric == "accuracy":
        return is_present / cells.support.sum()
    return is_present / (is_present.sum() * np.where(is_present, cells.support, 1))
