"""Seeded, stratified selections of samples.

The seeds and the method decide which samples a run holds, so stored runs can be extended only while they stay.
"""

import numpy as np
import pandas as pd

HELD_OUT_SHARE = 0.2
"""The customary 80:20 split."""

CARVED_NOTE = (
    "The dataset has no validation split, so a fifth of each class serves as one. "
    "If the network trained on those samples, its accuracy there is flattering."
)


def hold_out(labels: np.ndarray, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Rows to keep and rows to hold out: a fifth of each class, and at least one. A class's only sample is kept."""
    rank, class_size = _rank_in_class(labels, seed)
    wanted = np.maximum(np.round(class_size * HELD_OUT_SHARE), 1)
    is_held_out = rank < np.minimum(wanted, class_size - 1)
    return np.flatnonzero(~is_held_out), np.flatnonzero(is_held_out)


def carve_validation(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The training rows and the validation rows of a dataset that has no validation split."""
    return hold_out(labels, seed=2)


def at_most(labels: np.ndarray, limit: int | None) -> np.ndarray:
    """At most ``limit`` ascending rows, with the classes in their original proportions."""
    if limit is None or limit >= len(labels):
        return np.arange(len(labels))
    rank, class_size = _rank_in_class(labels, seed=1)
    by_quantile = np.argsort(rank / class_size, kind="stable")
    return np.sort(by_quantile[:limit])


def across_classes(labels: np.ndarray, count: int) -> np.ndarray:
    """At most ``count`` ascending rows: each class's first, then each class's second, and so on.

    Early rows are taken because a loader has to be read as far as the last of them.
    """
    rank = pd.Series(labels).groupby(labels).cumcount().to_numpy()
    return np.sort(np.argsort(rank, kind="stable")[:count])


def _rank_in_class(labels: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Each sample's place in a shuffle of its class, and the size of that class."""
    shuffled = np.random.default_rng(seed).permutation(len(labels))
    by_class = shuffled[np.argsort(labels[shuffled], kind="stable")]
    class_sizes = np.bincount(labels)
    class_starts = np.cumsum(class_sizes) - class_sizes
    rank = np.empty(len(labels), dtype=np.int64)
    rank[by_class] = np.arange(len(labels)) - class_starts[labels[by_class]]
    return rank, class_sizes[labels]
