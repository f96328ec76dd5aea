"""Which confusions are more than the classes' error totals alone would give, and how exact their rates are."""

from dataclasses import dataclass

import numpy as np
import scipy

from confusion_atlas.values.frames import Confusions

LEVEL = 0.05
_Z = 1.959964


def wilson(count: np.ndarray | float, total: np.ndarray | float) -> tuple[np.ndarray, np.ndarray]:
    """The 95% interval of a share (Wilson 1927)."""
    count, total = np.asarray(count, float), np.maximum(total, 1.0)
    centre = (count + _Z**2 / 2) / (total + _Z**2)
    half = _Z * np.sqrt(count * (total - count) / total + _Z**2 / 4) / (total + _Z**2)
    return np.maximum(centre - half, 0), np.minimum(centre + half, 1)


def at_least(count: np.ndarray, trials: np.ndarray | int, chance: np.ndarray | float) -> np.ndarray:
    """The binomial probability of ``count`` or more."""
    return np.where(count > 0, scipy.special.betainc(np.maximum(count, 1), trials - count + 1, chance), 1.0)


def false_discovery_rates(p: np.ndarray, tests: int) -> np.ndarray:
    """Benjamini–Hochberg q-values. Those of the ``tests`` that are not given have p = 1."""
    order = np.argsort(p, kind="stable")
    q = np.empty(len(p))
    q[order] = np.minimum.accumulate((p[order] * tests / np.arange(1, len(p) + 1))[::-1])[::-1]
    return np.minimum(q, 1)


@dataclass(frozen=True)
class EdgeTests:
    """For each cell: the count that the error totals would give, and its q-value. The diagonal has q = 1."""

    expected: np.ndarray
    q: np.ndarray


def edge_tests(confusions: Confusions) -> EdgeTests:
    """The null spreads each class's errors over the other classes in proportion to how much each attracts."""
    size, errors = confusions.classes, confusions.errors
    true, predicted, count = confusions.true[errors], confusions.predicted[errors], confusions.count[errors]
    made, received = np.bincount(true, count, size), np.bincount(predicted, count, size)
    # No class can receive its own errors, so the attractions that reproduce the totals are found by iteration.
    attraction = received.astype(float)
    for _ in range(50):
        offer = made / np.maximum(attraction.sum() - attraction, 1e-12)
        attraction = received / np.maximum(offer.sum() - offer, 1e-12)
    chance = np.minimum(attraction[predicted] / np.maximum(attraction.sum() - attraction[true], 1e-12), 1)
    expected, q = np.zeros(len(errors)), np.ones(len(errors))
    expected[errors] = made[true] * chance
    q[errors] = false_discovery_rates(at_least(count, made[true], chance), size * (size - 1))
    return EdgeTests(expected, q)


def paired_interval(before: np.ndarray, after: np.ndarray, confidence: float = 0.95) -> tuple[float, float]:
    """The interval of the change in a share, measured twice on the same samples (Bonett and Price 2012)."""
    gained, lost = ((np.sum(flips) + 1) / (len(before) + 2) for flips in (after & ~before, before & ~after))
    half = scipy.special.ndtri((1 + confidence) / 2) * np.sqrt(
        (gained + lost - (gained - lost) ** 2) / (len(before) + 2)
    )
    return float(max(gained - lost - half, -1)), float(min(gained - lost + half, 1))
