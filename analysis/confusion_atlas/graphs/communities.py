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
"""The least Jaccard index at which a community takes a group's name. Above a half, no two can take the same one."""
LOUVAIN_SEEDS = 10
"""Louvain's result depends on the order of the nodes, so the best of this many orders is taken."""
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


@dataclass(frozen=True, eq=False)
class Partition:
    """``community`` is each class's community id. ``communities`` describes them, the largest first."""

    community: np.ndarray
    communities: tuple[Community, ...]

    def members(self, id_: int) -> list[int]:
        """The classes of that community. Empty if the frame has no such community."""
        return np.flatnonzero(self.community == id_).tolist()

    def successor(self, classes: Sequence[int]) -> Community | None:
        """The community that holds more than half of the given classes, if there is one."""
        held = Counter(self.community[list(classes)].tolist())
        return next((community for community in self.communities if 2 * held[community.id] > len(classes)), None)


def detect(confusions: Confusions, groupings: Groupings, detection: Detection = DEFAULT_DETECTION) -> Partition:
    """One frame's communities, whose ids and colours mean nothing in another frame until they are tracked."""
    community = find_communities(confusions.adjacency, detection)
    strength = _strength_within(confusions.adjacency, community)
    group_sizes = {name: Counter(groups) for name, groups in groupings.items()}
    described = []
    for id_ in range(community.max() + 1):
        members = np.flatnonzero(community == id_)
        central = members[np.argsort(-strength[members], kind="stable")[:3]]
        group = _matching_group(members, groupings, group_sizes)
        described.append(Community(id_, 0, tuple(central.tolist()), group))
    return Partition(community, tuple(described))


def _strength_within(adjacency: sparse.csr_matrix, community: np.ndarray) -> np.ndarray:
    """Each class's total weight of edges to and from its own community."""
    edges = adjacency.tocoo()
    weights = np.where(community[edges.row] == community[edges.col], edges.data, 0)
    return np.bincount(edges.row, weights, len(community)) + np.bincount(edges.col, weights, len(community))


def _matching_group(
    members: np.ndarray, groupings: Groupings, group_sizes: dict[str, Counter[str | None]]
) -> str | None:
    """The group, of any grouping, that is nearly the same set of classes."""
    candidates = []
    for name, groups in groupings.items():
        for group, shared in Counter(groups[member] for member in members).items():
            if group is not None:
                union = len(members) + group_sizes[name][group] - shared
                candidates.append((shared / union, group))
    jaccard, closest = max(candidates, default=(0, None))
    return closest if jaccard >= GROUP_MATCH else None


def find_communities(
    adjacency: sparse.csr_matrix, detection: Detection = DEFAULT_DETECTION, seeds: int = LOUVAIN_SEEDS
) -> np.ndarray:
    """Each class's community, numbered from the largest. A class with no edge has ``NO_COMMUNITY``."""
    return communities_of_each([adjacency], detection, seeds)[0]


def communities_of_each(graphs: Sequence[sparse.csr_matrix], detection: Detection, seeds: int) -> list[np.ndarray]:
    """``find_communities`` of each graph, faster than one at a time."""
    if detection.method not in METHODS:
        raise unknown("community method", detection.method, METHODS)
    linked_nodes = {
        index: np.flatnonzero(graph.getnnz(0) + graph.getnnz(1)) for index, graph in enumerate(graphs) if graph.nnz
    }
    subgraphs = [graphs[index][nodes][:, nodes] for index, nodes in linked_nodes.items()]
    if detection.method == "louvain":
        partitions = _louvain(subgraphs, detection.resolution, seeds)
    elif detection.method == "propagation":
        partitions = [_propagation(subgraph) for subgraph in subgraphs]
    else:
        partitions = [_infomap(subgraph) for subgraph in subgraphs]

    communities = [np.full(graph.shape[0], NO_COMMUNITY) for graph in graphs]
    for (index, nodes), labels in zip(linked_nodes.items(), partitions, strict=True):
        _, codes, sizes = np.unique(labels, return_inverse=True, return_counts=True)
        rank_by_size = np.argsort(np.argsort(-sizes, kind="stable"))
        communities[index][nodes] = rank_by_size[codes]
    return communities


def _louvain(graphs: Sequence[sparse.csr_matrix], resolution: float, seeds: int) -> list[np.ndarray]:
    """For each graph, the partition of the highest modularity among those of all seeds."""
    best = []
    for graph, partitions in zip(graphs, searches(graphs, resolution, seeds), strict=True):
        edges = sparse.coo_matrix(graph)
        scores = [modularity(edges, labels, resolution) or 0.0 for labels in partitions]
        best.append(partitions[int(np.argmax(scores))])
    return best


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
