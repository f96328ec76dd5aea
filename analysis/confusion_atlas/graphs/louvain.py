"""Directed Louvain (Dugué and Perez 2015), on many graphs and seeds in one call.

On a hundred classes, a call of scikit-network spends most of its time outside the search. So the graphs are put side
by side with equal weights. At a resolution multiplied by their number, the modularity of that union is the mean of
their own, and each is searched as it would be alone.
"""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

MOST_JOINED_EDGES = 200_000
TOLERANCE = 1e-5


def searches(
    graphs: Sequence[sparse.csr_matrix], resolution: float, seeds: int, tolerance: float = TOLERANCE
) -> list[list[np.ndarray]]:
    """For each graph, each seed's labels. A seed is an order of visiting the nodes. Every graph has an edge."""
    tasks = []
    for graph in graphs:
        random, edges = np.random.RandomState(0), graph.tocoo()
        tasks += [(edges, np.argsort(random.permutation(graph.shape[0]))) for _ in range(seeds)]
    step = max(MOST_JOINED_EDGES // max((graph.nnz for graph in graphs), default=1), 1)
    found = [
        labels for at in range(0, len(tasks), step) for labels in _joined(tasks[at : at + step], resolution, tolerance)
    ]
    return [found[at : at + seeds] for at in range(0, len(found), seeds)]


def _joined(
    tasks: Sequence[tuple[sparse.coo_matrix, np.ndarray]], resolution: float, tolerance: float
) -> list[np.ndarray]:
    """A task is a graph, and each node's place in the order of visits."""
    from sknetwork.clustering import Louvain, reindex_labels  # slow to import, and viewers seldom need it

    starts = np.cumsum([0, *(len(place) for _, place in tasks)])
    parts = (
        (edges.data / edges.data.sum(), start + place[edges.row], start + place[edges.col])
        for (edges, place), start in zip(tasks, starts, strict=False)
    )
    weights, rows, columns = map(np.concatenate, zip(*parts, strict=True))
    search = Louvain(
        resolution * len(tasks),
        "dugue",
        tolerance,
        tolerance,
        sort_clusters=False,
        return_probs=False,
        return_aggregate=False,
    )
    labels = search.fit_predict(sparse.csr_matrix((weights, (rows, columns)), shape=(starts[-1], starts[-1])))
    return [reindex_labels(own)[place] for own, (_, place) in zip(np.split(labels, starts[1:-1]), tasks, strict=True)]
