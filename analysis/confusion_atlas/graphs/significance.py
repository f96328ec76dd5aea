"""The test of a graph's edges, and the intervals and corrections that the library's other tests share."""

from dataclasses import dataclass

import numpy as np
import scipy

from confusion_atlas.values.frames import Confusions

LEVEL = 0.05
"""The conventional significance level, and the false discovery rate of every family of tests."""
_Z_95 = 1.959964
"""The standard normal quantile of a two-sided 95% interval."""
_TINY = 1e-12
"""The least divisor, for a frame in which one class makes or draws all errors."""


def wilson(count: np.ndarray | float, total: np.ndarray | float) -> tuple[np.ndarray, np.ndarray]:
    """The lower and upper end of the 95% interval of ``count / total`` (Wilson 1927), for many shares at once."""
    count = np.asarray(count, float)
    total = np.maximum(total, 1.0)
    centre = (count + _Z_95**2 / 2) / (total + _Z_95**2)
    half_width = _Z_95 * np.sqrt(count * (total - count) / total + _Z_95**2 / 4) / (total + _Z_95**2)
    return np.maximum(centre - half_width, 0), np.minimum(centre + half_width, 1)


def paired_interval(before: np.ndarray, after: np.ndarray, confidence: float = 0.95) -> tuple[float, float]:
    """The interval of the change in a share, measured twice on the same samples (Bonett and Price 2012).

    ``before`` and ``after`` have a boolean for each sample.
    """
    # The method adds one sample that gains and one that loses.
    samples = len(before) + 2
    gained = (np.sum(after & ~before) + 1) / samples
    lost = (np.sum(before & ~after) + 1) / samples
    change = gained - lost
    standard_error = np.sqrt((gained + lost - change**2) / samples)
    half_width = scipy.special.ndtri((1 + confidence) / 2) * standard_error
    return float(max(change - half_width, -1)), float(min(change + half_width, 1))


def at_least(count: np.ndarray, trials: np.ndarray | int, chance: np.ndarray | float) -> np.ndarray:
    """The binomial probability of ``count`` or more successes, where each trial succeeds with ``chance``."""
    upper_tail = scipy.special.betainc(np.maximum(count, 1), trials - count + 1, chance)
    return np.where(count > 0, upper_tail, 1.0)


def false_discovery_rates(p: np.ndarray, tests: int) -> np.ndarray:
    """The Benjamini–Hochberg q-value of each ``p``, in a family of ``tests`` whose other members have p = 1.

    SciPy's function would need those others written out: a million of them for a thousand classes.
    """
    order = np.argsort(p, kind="stable")
    scaled = p[order] * tests / np.arange(1, len(p) + 1)
    q = np.empty(len(p))
    q[order] = np.minimum.accumulate(scaled[::-1])[::-1]
    return np.minimum(q, 1)


@dataclass(frozen=True)
class EdgeTests:
    """For each cell: the count that the error totals would give, and its q-value. The diagonal has q = 1."""

    expected: np.ndarray
    q: np.ndarray


def edge_tests(confusions: Confusions) -> EdgeTests:
    """A binomial test of each confusion against its two classes' error totals, corrected over all pairs of classes.

    The null hypothesis is quasi-independence: each class's errors spread over the other classes in proportion to
    how much each of those attracts. So a hub's many edges are not significant just because it is a hub.
    """
    classes, errors = confusions.classes, confusions.errors
    true = confusions.true[errors]
    predicted = confusions.predicted[errors]
    count = confusions.count[errors]
    errors_made = np.bincount(true, count, classes)
    errors_received = np.bincount(predicted, count, classes)

    attraction = _attractions(errors_made, errors_received)
    null_probability = np.minimum(attraction[predicted] / _sum_of_others(attraction)[true], 1)
    p = at_least(count, errors_made[true], null_probability)

    expected = np.zeros(len(errors))
    expected[errors] = errors_made[true] * null_probability
    q = np.ones(len(errors))
    q[errors] = false_discovery_rates(p, classes * (classes - 1))
    return EdgeTests(expected, q)


def _attractions(errors_made: np.ndarray, errors_received: np.ndarray) -> np.ndarray:
    """The column weights with which a matrix of rank one, less its diagonal, has these row and column sums.

    No class can receive its own errors, so there is no closed form. This is iterative proportional fitting.
    """
    column_weights = errors_received.astype(float)
    for _ in range(50):
        row_weights = errors_made / _sum_of_others(column_weights)
        column_weights = errors_received / _sum_of_others(row_weights)
    return column_weights


def _sum_of_others(weights: np.ndarray) -> np.ndarray:
    return np.maximum(weights.sum() - weights, _TINY)
