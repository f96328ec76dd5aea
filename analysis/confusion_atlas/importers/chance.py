"""Whether predictions are right more often than luck would make them."""

import numpy as np
from scipy.special import bdtr, ndtr

from confusion_atlas.values.frames import Confusions

LEVEL = 0.01
"""The level of both tests: a misread table should seldom pass, and a small table should seldom be refused."""


def chance_accuracy(cells: Confusions) -> float:
    """The accuracy that the same predictions would have, on average, in a random order."""
    labels, predictions = _shares(cells)
    return float(labels @ predictions)


def is_no_better_than_chance(cells: Confusions) -> bool:
    """Whether Cohen's κ is not significantly above 0, and significantly below ½.

    The second test leaves alone a table that has too few rows to tell. The first uses the variance of the agreement
    between independent labels (Fleiss, Cohen and Everitt 1969).
    """
    samples = int(cells.count.sum())
    right = int(cells.correct.sum())
    if not samples:
        return False
    labels, predictions = _shares(cells)
    chance = min(chance_accuracy(cells), 1.0)
    variance = chance + chance**2 - (labels * predictions) @ (labels + predictions)
    excess = right / samples - chance
    above_chance = excess > 0 and variance > 0 and ndtr(-excess / np.sqrt(variance / samples)) < LEVEL
    below_half_way = bdtr(right, samples, (1 + chance) / 2) < LEVEL
    return bool(below_half_way and not above_chance)


def _shares(cells: Confusions) -> tuple[np.ndarray, np.ndarray]:
    """Each class's share of the labels, and of the predictions."""
    samples = cells.count.sum()
    return cells.support / samples, np.bincount(cells.predicted, cells.count, cells.classes) / samples
