"""Classes that are recognised far less often than the others."""

import numpy as np
import scipy

from confusion_atlas.graphs.significance import false_discovery_rates
from confusion_atlas.values.frames import Confusions

LEAST_GAP = 0.2
SMALL_SHARE = 1 / 3


def failing(cells: Confusions, level: float) -> dict[int, float]:
    """Each class whose recall is significantly, and at least 20 points, below the accuracy on all others: that
    accuracy. Fisher's exact test, with the false discovery rate held over the classes."""
    tested = np.flatnonzero((cells.support > 0) & (cells.support < cells.support.sum()))
    if not len(tested):
        return {}
    samples, right = cells.support[tested].astype(int), cells.correct[tested]
    total, total_right = int(cells.support.sum()), int(cells.correct.sum())
    (hits, sizes), alike = np.unique([right, samples], axis=1, return_inverse=True)  # each p takes 0.3 ms
    q = false_discovery_rates(scipy.stats.hypergeom.cdf(hits, total, total_right, sizes)[alike], len(tested))
    others = (total_right - right) / (total - samples)
    found = (q <= level) & (others - right / samples >= LEAST_GAP)
    return dict(zip(tested[found].tolist(), others[found].tolist(), strict=True))


def usual_size(train_counts: np.ndarray, index: int) -> float | None:
    """The other classes' median size in training, if this class has at most a third of that."""
    usual = float(np.median(np.delete(train_counts, index)))
    return usual if usual and train_counts[index] <= SMALL_SHARE * usual else None
