"""Neighbours with the repeats of a sample counted once.

After oversampling or stored augmentation a sample's nearest neighbours are its own copies. They then say nothing of
how far apart different samples lie, nor of the labels around it.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from confusion_atlas.audit.methods.discriminant import Block
from confusion_atlas.audit.methods.neighbours import nearest, search_space, unit

RANK = 10
"""The rank of the neighbour whose distance counts as ordinary. It is half of those that the search gives."""
CLOSER = 0.5
"""A distance under this share of the usual one is taken to be among copies."""
ROUNDING = 0.01
"""About the distance that storing the features in a byte each puts between two nearly equal samples."""
_CHUNK_ROWS = 64
"""So many samples' neighbours stay in the processor's cache."""
_SCALED_ROWS = 8192
"""This bounds the float32 copy of the features."""
_SPREAD_ROWS = 5000
"""A component's spread is estimated from about so many samples, to within 1%."""


@dataclass(frozen=True, eq=False)
class Neighbours:
    """The ``others`` near each of the samples ``rows``, and their ``distances``. Both are (rows, neighbours)."""

    rows: np.ndarray
    others: np.ndarray
    distances: np.ndarray


@dataclass(frozen=True, eq=False)
class Neighbourhoods:
    """Who is near whom, the nearest first. An original is a sample that repeats no other.

    ``of_all`` has every sample's neighbours, and ``of_originals`` each original's ``RANK`` nearest originals.
    ``to_original`` has one for every sample: the original that it repeats, or else itself. ``distinct`` is shaped
    (samples, neighbours), and has all the originals that were found near each sample's own, in turn until it is full.
    """

    of_all: Neighbours
    of_originals: Neighbours
    to_original: Neighbours
    distinct: np.ndarray


def find_neighbourhoods(layers: Sequence[Block], labels: np.ndarray, training: np.ndarray) -> Neighbourhoods:
    """The neighbourhoods in one epoch's layers. Of a sample's repeats, a training sample is the original if any is.

    Repeats are set aside, and the samples that they crowded are searched again, until each has ``RANK`` neighbours.
    """
    searched = search_space(layers)
    points = _directions(layers)
    everyone = np.arange(len(labels))
    reach = CLOSER * _class_spacing(points, labels)[labels] + ROUNDING
    priority = np.where(training, everyone, everyone + len(labels))

    of_all = _measured(points, everyone, nearest(searched))
    others = of_all.others.copy()
    distances = of_all.distances.copy()
    original = everyone.copy()
    fresh = of_all
    while True:
        original = _with_repeats(original, fresh, reach, priority)
        is_original = original == everyone
        originals = np.flatnonzero(is_original)
        wanted = min(RANK, len(originals) - 1)
        crowded = np.flatnonzero(is_original[others[originals]].sum(1) < wanted)
        if not len(crowded):
            break
        fresh = _measured(points, originals[crowded], originals[nearest(searched[originals], crowded)])
        # With few originals left, the new neighbours fill only the first columns. A repeat pads the rest.
        others[fresh.rows, : fresh.others.shape[1]] = fresh.others
        others[fresh.rows, fresh.others.shape[1] :] = np.argmin(is_original)
        distances[fresh.rows, : fresh.others.shape[1]] = fresh.distances

    counts = is_original[others].sum(1, keepdims=True)
    columns = np.argsort(~is_original[others], axis=1, kind="stable")
    columns = np.take_along_axis(columns, np.arange(others.shape[1]) % np.maximum(counts, 1), 1)
    others = np.take_along_axis(others, columns, 1)
    distances = np.take_along_axis(distances, columns, 1)
    return Neighbourhoods(
        of_all=of_all,
        of_originals=Neighbours(originals, others[originals, :wanted], distances[originals, :wanted]),
        to_original=_measured(points, everyone, original[:, None]),
        distinct=others[original],
    )


def _with_repeats(original: np.ndarray, near: Neighbours, reach: np.ndarray, priority: np.ndarray) -> np.ndarray:
    """Each sample's original, after each of ``near.rows`` has joined its nearest earlier neighbour within reach."""
    is_repeated = (near.distances <= reach[near.rows, None]) & (priority[near.others] < priority[near.rows, None])
    joining = np.flatnonzero(is_repeated.any(1))
    original = original.copy()
    original[near.rows[joining]] = near.others[joining, is_repeated[joining].argmax(1)]
    while (original[original] != original).any():
        original = original[original]
    return original


def _class_spacing(points: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """For each class, the median distance from a member to the nearest of ``RANK`` members that are drawn at random.

    Repeating every sample leaves this as it is, unlike the distance to any of a sample's nearest neighbours.
    """
    random = np.random.default_rng(0)
    sizes = np.bincount(labels)
    spacing = np.zeros(len(sizes))
    for label, members in enumerate(np.split(np.argsort(labels, kind="stable"), np.cumsum(sizes)[:-1])):
        if len(members):
            rows = random.permutation(members)[:_CHUNK_ROWS]
            drawn = random.choice(members, (len(rows), RANK))
            spacing[label] = np.median(_measured(points, rows, drawn).distances[:, 0])
    return spacing


def _directions(layers: Sequence[Block]) -> np.ndarray:
    """(samples, width) of length 1. Layers count alike, and the small components, which hold detail, count more."""
    points = np.empty((len(layers[0].codes), sum(len(block.scale) for block in layers)), np.float16)
    some_rows = slice(None, None, len(points) // _SPREAD_ROWS + 1)
    spreads = [np.sqrt(block.values(some_rows).std(0) + 1e-6) for block in layers]
    for start in range(0, len(points), _SCALED_ROWS):
        rows = slice(start, start + _SCALED_ROWS)
        parts = [unit(block.values(rows) / spread) for block, spread in zip(layers, spreads, strict=True)]
        points[rows] = unit(np.hstack(parts))
    return points


def _measured(points: np.ndarray, rows: np.ndarray, others: np.ndarray) -> Neighbours:
    """The (rows, neighbours) ``others`` with their distances among the ``points``, in the order of those."""
    distances = np.empty(others.shape, np.float32)
    for start in range(0, len(rows), _CHUNK_ROWS):
        part = slice(start, start + _CHUNK_ROWS)
        differences = np.subtract(points[others[part]], points[rows[part], None], dtype=np.float32)
        distances[part] = np.sqrt(np.einsum("ijk,ijk->ij", differences, differences))
    order = np.argsort(distances, axis=1, kind="stable")
    return Neighbours(rows, np.take_along_axis(others, order, 1), np.take_along_axis(distances, order, 1))
