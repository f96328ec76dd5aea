"""Finding the groups of classes that are confused among themselves."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from confusion_atlas.graphs.metrics import modularity
from confusion_atlas.values.errors import import_extra, unknown

NO_COMMUNITY = -1
LOUVAIN_SEEDS = 10
METHODS = ("louvain", "propagation", "infomap")


@dataclass(frozen=True)
class Detection:
    """``resolution`` applies to Louvain: above 1 it favours smaller communities."""

    method: str = "louvain"
    resolution: float = 1.0


DEFAULT_DETECTION = Detection()


def find_communities(
    adjacency: sparse.csr_matrix, detection: Detection = DEFAULT_DETECTION, seeds: int = LOUVAIN_SEEDS
) -> np.ndarray:
    """Each class's community, numbered from the largest. A class with no edge has ``NO_COMMUNITY``."""
    if detection.method not in METHODS:
        raise unknown("community method", detection.method, METHODS)
    community = np.full(adjacency.shape[0], NO_COMMUNITY)
    linked = np.flatnonzero(adjacency.getnnz(0) + adjacency.getnnz(1))
    if len(linked):
        graph = adjacency[linked][:, linked]
        if detection.method == "louvain":
            labels = louvain(graph, detection.resolution, seeds)
        else:
            labels = _propagation(graph) if detection.method == "propagation" else _infomap(graph)
        _, codes, sizes = np.unique(labels, return_inverse=True, return_counts=True)
        community[linked] = np.argsort(np.argsort(-sizes, kind="stable"))[codes]
    return community


def louvain(adjacency: sparse.csr_matrix, resolution: float = 1.0, seeds: int = LOUVAIN_SEEDS) -> np.ndarray:
    """Directed Louvain (Dugué and Perez 2015): the best partition of several seeds."""
    from sknetwork.clustering import Louvain  # slow to import, and viewers seldom need it

    search = Louvain(
        resolution,
        "dugue",
        1e-5,
        1e-5,
        shuffle_nodes=True,
        return_probs=False,
        return_aggregate=False,
        random_state=0,
    )
    found = [search.fit_predict(adjacency) for _ in range(seeds)]
    return max(found, key=lambda labels: modularity(adjacency, labels, resolution) or 0.0)


def _propagation(adjacency: sparse.csr_matrix) -> np.ndarray:
    import networkx as nx

    labels = np.zeros(adjacency.shape[0], dtype=int)
    graph = nx.from_scipy_sparse_array(adjacency + adjacency.T)
    for label, members in enumerate(nx.community.asyn_lpa_communities(graph, weight="weight", seed=0)):
        labels[list(members)] = label
    return labels


def _infomap(adjacency: sparse.csr_matrix) -> np.ndarray:
    search = import_extra("infomap").Infomap("--two-level --directed --silent --seed 1 --num-trials 5")
    edges = adjacency.tocoo()
    search.add_links(zip(edges.row.tolist(), edges.col.tolist(), edges.data.tolist(), strict=True))
    modules = search.run().modules()
    return np.array([modules[node] for node in range(adjacency.shape[0])])
