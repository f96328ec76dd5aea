"""The samples that stand for their class, and those that belong to none."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import scipy

from confusion_atlas.audit.methods.discriminant import Block, chunks, class_sums
from confusion_atlas.audit.methods.repeats import RANK, Neighbourhoods

TYPICAL = 8
FEWEST_SAMPLES = 50
FAR = 2.5
VERY_FAR = 6.0
"""Both in robust standard deviations. A normal variable exceeds the first once in 160, and the second hardly ever."""
LEAST_SPREAD = 0.05
"""Of a logarithm, so about 5%. Where distances differ by less, a few standard deviations mean nothing."""
MIXED = 0.3
"""The share of the usual support for a label, beyond chance, below which it lacks support."""
MOST_STEPS = 20
"""Nine walks in ten have then ended, even where only one neighbour in ten is of a core."""


def typical_members(labels: np.ndarray, classes: int, support: np.ndarray) -> np.ndarray:
    """(classes, ``TYPICAL``) rows, padded with -1: from all of the best-supported quarter, for variety."""
    found = np.full((classes, TYPICAL), -1, np.int32)
    rows = np.flatnonzero(support > 0)
    rows = rows[np.lexsort((-support[rows], labels[rows]))]
    for label, own in enumerate(np.split(rows, np.cumsum(np.bincount(labels[rows], minlength=classes))[:-1])):
        chosen = own[: (len(own) + 1) // 2][:: max(len(own) // 4 // TYPICAL, 1)][:TYPICAL]
        found[label, : len(chosen)] = chosen
    return found


def outliers(layers: Sequence[Block], labels: np.ndarray, near: Neighbourhoods) -> tuple[np.ndarray, np.ndarray]:
    """Rows, remotest first, and their remoteness: robust standard deviations of the log distance to the nearest class.

    A striking member of a class is far from its centre too, so unless it is very far, the labels around it must lack
    support. A label's support is the share of the sample's walks that end at that label, as in label propagation (Zhu
    and Ghahramani 2002). The walks lead out of a small group, so its members do not support each other. A group that
    they cannot leave is large enough to be a part of its class.
    """
    if len(labels) < FEWEST_SAMPLES:
        return np.empty(0, np.int32), np.empty(0, np.float32)
    present = np.unique(labels, return_inverse=True)[1]
    remoteness = np.max([_remoteness(block, present) for block in layers], 0)
    # A class's core is its less remote half.
    is_core = remoteness <= pd.Series(remoteness).groupby(labels).transform("median").to_numpy()
    ends = _walk_to_cores(near.distinct, is_core)

    by_chance = np.square(np.bincount(labels) / len(labels)).sum()
    support = np.mean(labels[ends] == labels[:, None], axis=1) - by_chance
    support_around = support[near.of_all.others[:, :RANK]].mean(1)
    lacks_support = support_around < MIXED * np.median(support_around)
    is_in_small_group = is_core[ends].any(1)
    rows = np.flatnonzero(((remoteness > VERY_FAR) & is_in_small_group) | ((remoteness > FAR) & lacks_support))
    rows = rows[np.argsort(-remoteness[rows], kind="stable")]
    return rows.astype(np.int32), remoteness[rows].astype(np.float32)


def _walk_to_cores(neighbours: np.ndarray, is_core: np.ndarray) -> np.ndarray:
    """Where a random walk from each of the (samples, neighbours) ends: at the first core sample, or after its steps."""
    random = np.random.default_rng(0)
    places = neighbours.copy()
    for _ in range(MOST_STEPS):
        walking = ~is_core[places]
        places[walking] = neighbours[places[walking], random.integers(neighbours.shape[1], size=walking.sum())]
    return places


def _remoteness(block: Block, labels: np.ndarray) -> np.ndarray:
    """The log distance to the nearest class's centre, in robust standard deviations."""
    rows = np.arange(len(labels))
    sizes = np.bincount(labels)
    sums = sum(class_sums(values, labels[part], len(sizes)) for part, values in chunks([block], rows))
    centres = (sums / sizes[:, None]).astype(np.float32)
    squares = [
        (np.square(centres).sum(1) - 2 * values @ centres.T).min(1) + np.square(values).sum(1)
        for _, values in chunks([block], rows, len(sizes))
    ]
    logs = np.log(np.concatenate(squares).clip(1e-12))
    return (logs - np.median(logs)) / max(scipy.stats.median_abs_deviation(logs, scale="normal"), LEAST_SPREAD)
