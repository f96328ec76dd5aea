"""Seeded, stratified selections of samples."""

import numpy as np

HELD_OUT_SHARE = 0.2


def _position_in_class(labels: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Each sample's place in a shuffle of its class, and the size of that class."""
    shuffled = np.random.default_rng(seed).permutation(len(labels))
    order = shuffled[np.argsort(labels[shuffled], kind="stable")]
    sizes = np.bincount(labels)
    place = np.empty(len(labels), dtype=np.int64)
    place[order] = np.arange(len(labels)) - (np.cumsum(sizes) - sizes)[labels[order]]
    return place, sizes[labels]


def hold_out(labels: np.ndarray, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Rows to keep and rows to hold out: a fifth of each class. A class's only sample is kept."""
    place, size = _position_in_class(labels, seed)
    held = place < np.minimum(np.maximum(np.round(size * HELD_OUT_SHARE), 1), size - 1)
    return np.flatnonzero(~held), np.flatnonzero(held)


def at_most(labels: np.ndarray, most: int | None) -> np.ndarray:
    """At most ``most`` rows, with the classes in their original proportions."""
    if most is None or most >= len(labels):
        return np.arange(len(labels))
    place, size = _position_in_class(labels, seed=1)
    return np.sort(np.argsort(place / size, kind="stable")[:most])
