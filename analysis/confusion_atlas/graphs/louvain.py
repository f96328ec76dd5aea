"""Directed Louvain (Dugué and Perez 2015), on many graphs and seeds in one call.

On a hundred classes, a call of scikit-network spends most of its time outside the search. So the graphs are put side
by side with equal weights. At a resolution multiplied by their number, the modularity of that union is the mean of
their own, and each is searched as it would be alone.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

MAX_JOINED_EDGES = 200_000
"""It bounds the memory of one call. Larger graphs are searched one at a time."""
TOLERANCE = 1e-5
"""The gain in modularity below which a search stops, well under the third decimal in which seeds differ."""


class _Search(NamedTuple):
    """A graph, and each node's position in the order in which Louvain visits the nodes."""

    edges: sparse.coo_matrix
    position: np.ndarray


def searches(
    graphs: Sequence[sparse.csr_matrix], resolution: float, seeds: int, tolerance: float = TOLERANCE
) -> list[list[np.ndarray]]:
    """For each graph and each seed, the community of every node.

    A seed is an order of visiting the nodes. Every graph must have an edge.
    """
    pending = []
    for graph in graphs:
        random = np.random.RandomState(0)
        edges = graph.tocoo()
        for _ in range(seeds):
            order = random.permutation(graph.shape[0])
            pending.append(_Search(edges, np.argsort(order)))

    largest = max((graph.nnz for graph in graphs), default=1)
    per_call = max(MAX_JOINED_EDGES // largest, 1)
    partitions = []
    for start in range(0, len(pending), per_call):
        partitions += _search_side_by_side(pending[start : start + per_call], resolution, tolerance)
    return [partitions[start : start + seeds] for start in range(0, len(partitions), seeds)]


def _search_side_by_side(batch: Sequence[_Search], resolution: float, tolerance: float) -> list[np.ndarray]:
    """The community of every node in each search, from one run of Louvain on the union of their graphs."""
    from sknetwork.clustering import Louvain, reindex_labels  # slow to import, and viewers seldom need it

    weights, rows, columns, numbers_in_union = [], [], [], []
    size = 0
    for edges, position in batch:
        number = size + position  # Louvain visits the nodes in the order of their numbers
        weights.append(edges.data / edges.data.sum())
        rows.append(number[edges.row])
        columns.append(number[edges.col])
        numbers_in_union.append(slice(size, size + len(position)))
        size += len(position)
    union = sparse.csr_matrix(
        (np.concatenate(weights), (np.concatenate(rows), np.concatenate(columns))), shape=(size, size)
    )
    louvain = Louvain(
        resolution=resolution * len(batch),
        modularity="dugue",
        tol_optimization=tolerance,
        tol_aggregation=tolerance,
        sort_clusters=False,
        return_probs=False,
        return_aggregate=False,
    )
    labels = louvain.fit_predict(union)
    return [
        reindex_labels(labels[numbers])[search.position]
        for search, numbers in zip(batch, numbers_in_union, strict=True)
    ]
