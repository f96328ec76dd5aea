"""Finding the groups of classes that are confused among themselves."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from confusion_atlas.graphs.louvain import searches
from confusion_atlas.graphs.metrics import modularity
from confusion_atlas.values.errors import import_extra, unknown
from confusion_atlas.values.frames import Confusions
from confusion_atlas.values.names import Groupings

NO_COMMUNITY = -1
GROUP_MATCH = 0.7
LOUVAIN_SEEDS = 10
METHODS = {"louvain": "Louvain", "propagation": "Label propagation", "infomap": "Infomap"}


@dataclass(frozen=True)
class Detection:
    """``resolution`` applies to Louvain: above 1 it favours smaller communities."""

    method: str = "louvain"
    resolution: float = 1.0


DEFAULT_DETECTION = Detection()


@dataclass(frozen=True)
class Community:
    """``central`` holds its most connected classes; ``group`` is a group that it nearly equals."""

    id: int
    colour: int
    central: tuple[int, ...]
    group: str | None

    def name(self, labels: Sequence[str]) -> str:
        return self.group or " · ".join(labels[index] for index in self.central[:2])


@dataclass(frozen=True, eq=False)
class Partition:
    """``community`` is each class's community id. ``communities`` describes them, the largest first."""

    community: np.ndarray
    communities: tuple[Community, ...]

    def members(self, id_: int) -> list[int]:
        return np.flatnonzero(self.community == id_).tolist()


def detect(confusions: Confusions, groupings: Groupings, detection: Detection = DEFAULT_DETECTION) -> Partition:
    """One frame's communities, whose ids and colours mean nothing in another frame until they are tracked."""
    community = find_communities(confusions.adjacency, detection)
    edges = confusions.adjacency.tocoo()
    inner = edges.data * (community[edges.row] == community[edges.col])
    strength = np.bincount(edges.row, inner, len(community)) + np.bincount(edges.col, inner, len(community))
    sizes = {name: Counter(groups) for name, groups in groupings.items()}
    described = []
    for id_ in range(community.max() + 1):
        members = np.flatnonzero(community == id_)
        matches = [
            (shared / (len(members) + sizes[name][group] - shared), group)
            for name, groups in groupings.items()
            for group, shared in Counter(groups[member] for member in members).items()
            if group is not None
        ]
        overlap, group = max(matches, default=(0, None))
        central = members[np.argsort(-strength[members], kind="stable")[:3]]
        described.append(Community(id_, 0, tuple(central.tolist()), group if overlap >= GROUP_MATCH else None))
    return Partition(community, tuple(described))


def find_communities(
    adjacency: sparse.csr_matrix, detection: Detection = DEFAULT_DETECTION, seeds: int = LOUVAIN_SEEDS
) -> np.ndarray:
    """Each class's community, numbered from the largest. A class with no edge has ``NO_COMMUNITY``."""
    return communities_of_each([adjacency], detection, seeds)[0]


def communities_of_each(graphs: Sequence[sparse.csr_matrix], detection: Detection, seeds: int) -> list[np.ndarray]:
    """Faster than one at a time. Of Louvain's ``seeds``, the best partition is taken."""
    if detection.method not in METHODS:
        raise unknown("community method", detection.method, METHODS)
    communities = [np.full(graph.shape[0], NO_COMMUNITY) for graph in graphs]
    linked = {at: np.flatnonzero(graph.getnnz(0) + graph.getnnz(1)) for at, graph in enumerate(graphs) if graph.nnz}
    parts = [graphs[at][nodes][:, nodes] for at, nodes in linked.items()]
    if detection.method == "louvain":
        found = [
            max(own, key=lambda labels: modularity(edges, labels, detection.resolution) or 0.0)
            for edges, own in zip(
                map(sparse.coo_matrix, parts), searches(parts, detection.resolution, seeds), strict=True
            )
        ]
    else:
        found = list(map(_propagation if detection.method == "propagation" else _infomap, parts))
    for (at, nodes), labels in zip(linked.items(), found, strict=True):
        _, codes, sizes = np.unique(labels, return_inverse=True, return_counts=True)
        communities[at][nodes] = np.argsort(np.argsort(-sizes, kind="stable"))[codes]
    return communities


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
    # Result.modules() goes through an iterator type that all SWIG libraries share, and crashes once faiss is loaded.
    modules = {node.node_id: node.module_id for node in search.run().tree() if node.is_leaf}
    return np.array([modules[node] for node in range(adjacency.shape[0])])
