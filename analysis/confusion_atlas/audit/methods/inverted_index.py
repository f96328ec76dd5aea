"""Approximate nearest neighbours by an inverted index: a query is compared only with the points of its nearest cells.

The cells come from k-means. A library for this would bring a further OpenMP runtime, and on macOS two in one process
can abort it.
"""

import math

import numpy as np
from scipy import sparse

CELL_POINTS = 512
"""The mean size of a cell. Large enough for matrix products to run at full speed."""
PROBED_CELLS = 16
"""Among 30,000 CIFAR-100 images, so many find 99% of the 20 nearest neighbours."""
_QUERIES_AT_ONCE = 2048
"""This bounds the memory of one product."""


def approximate_neighbours(points: np.ndarray, queries: np.ndarray, count: int) -> np.ndarray:
    """(queries, ``count``) rows of ``points``, nearest first by Euclidean distance, and -1 where too few were met."""
    cells = _cells(points)
    centres = np.stack([points[cell].mean(0) for cell in cells])
    probing = _queries_of_cells(centres, queries)
    neighbours = np.full((len(queries), count), -1, np.int32)
    distances = np.full((len(queries), count), np.inf, points.dtype)
    for index, cell in enumerate(cells):
        members = points[cell]
        for rows in _blocks(probing.indices[probing.indptr[index] : probing.indptr[index + 1]], _QUERIES_AT_ONCE):
            to_members = _shifted_distances(queries[rows], members)
            improves = to_members.min(1) < distances[rows].max(1)
            rows = rows[improves]
            candidate_distances = np.hstack([distances[rows], to_members[improves]])
            kept = np.argpartition(candidate_distances, count - 1, axis=1)[:, :count]
            earlier = np.take_along_axis(neighbours[rows], kept.clip(max=count - 1), 1)
            neighbours[rows] = np.where(kept < count, earlier, cell[(kept - count).clip(min=0)])
            distances[rows] = np.take_along_axis(candidate_distances, kept, 1)
    return np.take_along_axis(neighbours, np.argsort(distances, axis=1, kind="stable"), 1)


def _cells(points: np.ndarray) -> list[np.ndarray]:
    """The rows of each cell. A crowded cluster, as of exact copies, is cut up, so that no query meets all of it."""
    from sklearn.cluster import MiniBatchKMeans  # seconds to import, and viewers never need it

    clusters = math.ceil(len(points) / CELL_POINTS)
    labels = MiniBatchKMeans(clusters, init="random", n_init=1, max_iter=3, random_state=0).fit_predict(points)
    by_cluster = np.split(np.argsort(labels, kind="stable"), np.cumsum(np.bincount(labels))[:-1])
    return [cell for rows in by_cluster for cell in _blocks(rows, 3 * CELL_POINTS)]


def _queries_of_cells(centres: np.ndarray, queries: np.ndarray) -> sparse.csc_matrix:
    """(queries, cells), with an entry where the cell is among the query's nearest."""
    probes = min(PROBED_CELLS, len(centres))
    nearest = np.empty((len(queries), probes), np.int32)
    for rows in _blocks(np.arange(len(queries)), _QUERIES_AT_ONCE):
        nearest[rows] = np.argpartition(_shifted_distances(queries[rows], centres), probes - 1, axis=1)[:, :probes]
    entries = (np.ones(nearest.size, bool), nearest.ravel(), np.arange(0, nearest.size + 1, probes))
    return sparse.csr_matrix(entries, shape=(len(queries), len(centres))).tocsc()


def _shifted_distances(queries: np.ndarray, points: np.ndarray) -> np.ndarray:
    """(queries, points) squared distances, less the query's squared length, which changes no order."""
    distances = queries @ (-2 * points.T)
    distances += np.einsum("ij,ij->i", points, points)
    return distances


def _blocks(rows: np.ndarray, size: int) -> list[np.ndarray]:
    return [rows[start : start + size] for start in range(0, len(rows), size)]
