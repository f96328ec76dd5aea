"""The samples that stand for their class, and those that belong to none."""

from collections.abc import Sequence

import numpy as np
import scipy

from confusion_atlas.audit.methods.discriminant import Block, chunks, class_sums

TYPICAL = 8
FEWEST_SAMPLES = 50
FAR, VERY_FAR = 2.5, 6.0
LEAST_SPREAD = 0.05
MIXED = 0.3
"""The share of the usual agreement among neighbours' labels, beyond chance, below which they are mixed."""


def typical_members(labels: np.ndarray, classes: int, support: np.ndarray) -> np.ndarray:
    """(classes, ``TYPICAL``) rows, padded with -1: from all of the best-supported quarter, for variety."""
    found = np.full((classes, TYPICAL), -1, np.int32)
    rows = np.flatnonzero(support > 0)
    rows = rows[np.lexsort((-support[rows], labels[rows]))]
    for label, own in enumerate(np.split(rows, np.cumsum(np.bincount(labels[rows], minlength=classes))[:-1])):
        chosen = own[: (len(own) + 1) // 2][:: max(len(own) // 4 // TYPICAL, 1)][:TYPICAL]
        found[label, : len(chosen)] = chosen
    return found


def outliers(layers: Sequence[Block], labels: np.ndarray, neighbours: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Rows, remotest first, and their remoteness: robust standard deviations of the log distance to the nearest class.

    A striking member of a class is far from its centre too, so its neighbours' labels must be mixed, or if it is
    very far, other than its own.
    """
    if len(labels) < FEWEST_SAMPLES:
        return np.empty(0, np.int32), np.empty(0, np.float32)
    present = np.unique(labels, return_inverse=True)[1]
    remoteness = np.max([_remoteness(block, present) for block in layers], 0)
    chance = np.square(np.bincount(labels) / len(labels)).sum()
    own = (labels[neighbours] == labels[:, None]).mean(1) - chance
    around = own[neighbours].mean(1)
    low = MIXED * np.median(around)
    rows = np.flatnonzero(((remoteness > VERY_FAR) & (own < low)) | ((remoteness > FAR) & (around < low)))
    rows = rows[np.argsort(-remoteness[rows], kind="stable")]
    return rows.astype(np.int32), remoteness[rows].astype(np.float32)


def _remoteness(block: Block, labels: np.ndarray) -> np.ndarray:
    rows, sizes = np.arange(len(labels)), np.bincount(labels)
    sums = sum(class_sums(values, labels[part], len(sizes)) for part, values in chunks([block], rows))
    centres = (sums / sizes[:, None]).astype(np.float32)
    squares = [
        (np.square(centres).sum(1) - 2 * values @ centres.T).min(1) + np.square(values).sum(1)
        for _, values in chunks([block], rows, len(sizes))
    ]
    logs = np.log(np.concatenate(squares).clip(1e-12))
    return (logs - np.median(logs)) / max(scipy.stats.median_abs_deviation(logs, scale="normal"), LEAST_SPREAD)
