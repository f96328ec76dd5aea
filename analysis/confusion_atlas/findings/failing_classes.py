"""The test of whether a class is recognised far less often than the others, on one confusion matrix.

The finder in ``classes.py`` applies it to a run and words the result.
"""

import numpy as np
import scipy

from confusion_atlas.graphs.significance import false_discovery_rates
from confusion_atlas.values.frames import Confusions

MIN_RECALL_GAP = 0.2
"""What "failing" means. Significance alone would list every class below average, given enough samples."""
SMALL_SHARE = 1 / 3
"""What "small in training" means: at most this share of the other classes' median size."""


def failing(cells: Confusions, level: float) -> dict[int, float]:
    """For each failing class, the accuracy on the samples of all other classes.

    A class fails if its recall is at least ``MIN_RECALL_GAP`` below that accuracy, and significantly so by Fisher's
    exact test, with a false discovery rate of ``level`` over the classes.
    """
    total = int(cells.support.sum())
    total_correct = int(cells.correct.sum())
    tested = np.flatnonzero((cells.support > 0) & (cells.support < total))
    if not len(tested):
        return {}
    samples = cells.support[tested].astype(int)
    correct = cells.correct[tested]

    # Each p takes 0.3 ms, so classes with the same counts share one.
    (distinct_correct, distinct_samples), table_index = np.unique([correct, samples], axis=1, return_inverse=True)
    p = scipy.stats.hypergeom.cdf(distinct_correct, total, total_correct, distinct_samples)[table_index]
    q = false_discovery_rates(p, len(tested))

    recall = correct / samples
    accuracy_of_rest = (total_correct - correct) / (total - samples)
    fails = (q <= level) & (accuracy_of_rest - recall >= MIN_RECALL_GAP)
    return dict(zip(tested[fails].tolist(), accuracy_of_rest[fails].tolist(), strict=True))


def usual_size(train_counts: np.ndarray, index: int) -> float | None:
    """The other classes' median size in training, if this class is small beside that, and else ``None``."""
    median = float(np.median(np.delete(train_counts, index)))
    is_small = median > 0 and train_counts[index] <= SMALL_SHARE * median
    return median if is_small else None
