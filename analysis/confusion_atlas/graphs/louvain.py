"""Directed Louvain (Dugué and Perez 2015), on many graphs and seeds in one call.

Louvain moves one node at a time, which in Python would take minutes on thousands of classes. So the searches are put
side by side in one graph, and each step moves a random block of its nodes at once.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

MAX_JOINED_EDGES = 200_000
"""It bounds the memory of one call. Larger graphs are searched one at a time."""
TOLERANCE = 1e-5
"""The gain in modularity below which a search stops, well under the third decimal in which seeds differ."""
BLOCKS = 8
"""The steps of a pass over the nodes. With 4 to 16, CIFAR-100's frames reach the modularity of one node at a time."""
MAX_TABLE_CELLS = 2**22
"""A block's table of links, from each node to each community of its search, takes at most 32 MiB."""
MAX_PASSES = 100
"""Nodes that move at once can undo each other's gains, so unlike Louvain's own passes these need not end."""
ROUNDING = 1e-12


class _Graph(NamedTuple):
    """Searches side by side, each with its nodes together and with a total weight of 1.

    ``links`` is the adjacency matrix plus its transpose, without the diagonal. ``search`` is each node's.
    """

    links: sparse.csr_matrix
    out_degree: np.ndarray
    in_degree: np.ndarray
    search: np.ndarray


def searches(
    graphs: Sequence[sparse.csr_matrix], resolution: float, seeds: int, tolerance: float = TOLERANCE
) -> list[list[np.ndarray]]:
    """For each graph and each seed, the community of every node.

    A seed is an order of visiting the nodes. Every graph must have an edge, and none from a node to itself.
    """
    random = np.random.default_rng(0)
    pending = [edges for edges in map(sparse.coo_matrix, graphs) for _ in range(seeds)]
    largest = max((graph.nnz for graph in graphs), default=1)
    per_call = max(MAX_JOINED_EDGES // largest, 1)
    partitions = []
    for start in range(0, len(pending), per_call):
        joined = _side_by_side(pending[start : start + per_call])
        community = _louvain(joined, resolution, tolerance, random)
        for of_search in np.split(community, np.flatnonzero(np.diff(joined.search)) + 1):
            partitions.append(np.unique(of_search, return_inverse=True)[1])
    return [partitions[start : start + seeds] for start in range(0, len(partitions), seeds)]


def _side_by_side(graphs: Sequence[sparse.coo_matrix]) -> _Graph:
    sizes = [graph.shape[0] for graph in graphs]
    offsets = np.repeat(np.cumsum(sizes) - sizes, [graph.nnz for graph in graphs])
    sources = offsets + np.concatenate([graph.row for graph in graphs])
    targets = offsets + np.concatenate([graph.col for graph in graphs])
    weights = np.concatenate([graph.data / graph.data.sum() for graph in graphs])
    size = sum(sizes)
    adjacency = sparse.csr_matrix((weights, (sources, targets)), shape=(size, size))
    return _Graph(
        links=adjacency + adjacency.T,
        out_degree=np.bincount(sources, weights, size),
        in_degree=np.bincount(targets, weights, size),
        search=np.repeat(np.arange(len(graphs)), sizes),
    )


def _louvain(graph: _Graph, resolution: float, tolerance: float, random: np.random.Generator) -> np.ndarray:
    """Each node's community: nodes move to their best ones, which then become the nodes of a coarser graph."""
    moves = _Moves(graph, resolution)
    moves.repeat(tolerance, random)
    ids, community = np.unique(moves.community, return_inverse=True)
    if len(ids) == len(community):
        return community
    return _louvain(_aggregated(graph, community, ids), resolution, tolerance, random)[community]


def _aggregated(graph: _Graph, community: np.ndarray, ids: np.ndarray) -> _Graph:
    """The graph with a node for each community. Each of the ``ids`` is a node of that community's search."""
    edges = graph.links.tocoo()
    sources = community[edges.row]
    targets = community[edges.col]
    between = sources != targets
    return _Graph(
        links=sparse.csr_matrix((edges.data[between], (sources[between], targets[between])), shape=(len(ids),) * 2),
        out_degree=np.bincount(community, graph.out_degree),
        in_degree=np.bincount(community, graph.in_degree),
        search=graph.search[ids],
    )


class _Moves:
    """Louvain's first phase. Each node starts in a ``community`` of its own, which has the node's number."""

    def __init__(self, graph: _Graph, resolution: float) -> None:
        self.community = np.arange(len(graph.search))
        self._graph = graph
        self._resolution = resolution
        self._community_out = graph.out_degree.copy()
        self._community_in = graph.in_degree.copy()
        self._first_of_search = np.searchsorted(graph.search, graph.search)
        self._width = int(np.bincount(graph.search).max())
        self._largest_block = max(min(MAX_TABLE_CELLS // self._width, math.ceil(len(graph.search) / BLOCKS)), 1)
        self._table = np.zeros(self._largest_block * self._width)

    def repeat(self, tolerance: float, random: np.random.Generator) -> None:
        """Pass over the nodes of each search, until a pass gains it less than ``tolerance``."""
        graph = self._graph
        pending = np.flatnonzero(np.diff(graph.links.indptr))
        for _ in range(MAX_PASSES):
            if not len(pending):
                return
            nodes = random.permutation(pending)
            links = graph.links[nodes]
            block_size = min(math.ceil(len(nodes) / BLOCKS), self._largest_block)
            gains = []
            for start in range(0, len(nodes), block_size):
                bounds = links.indptr[start : start + block_size + 1]
                edges = slice(bounds[0], bounds[-1])
                block = nodes[start : start + block_size]
                gains.append(self._move(block, bounds - bounds[0], links.indices[edges], links.data[edges]))
            gain_of_search = np.bincount(graph.search[nodes], np.concatenate(gains))
            pending = pending[gain_of_search[graph.search[pending]] > tolerance]

    def _move(self, nodes: np.ndarray, bounds: np.ndarray, neighbours: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Each node's gain in modularity from joining the best of its neighbours' communities, which it then does.

        A node's ``neighbours`` and ``weights`` lie between two successive ``bounds``. In a community, a node adds its
        links to the other members, less what their degrees and its own would give by chance.
        """
        counts = bounds[1:] - bounds[:-1]
        current = self.community[nodes]
        candidates = self.community.take(neighbours)
        row_offsets = np.arange(len(nodes)) * self._width - self._first_of_search[nodes]
        cells = row_offsets.repeat(counts) + candidates
        np.add.at(self._table, cells, weights)
        joining = self._table.take(cells)
        staying = self._table[row_offsets + current]
        self._table[cells] = 0

        out_degree = self._graph.out_degree[nodes]
        in_degree = self._graph.in_degree[nodes]
        out_factor = self._resolution * out_degree
        in_factor = self._resolution * in_degree
        joining -= out_factor.repeat(counts) * self._community_in.take(candidates)
        joining -= in_factor.repeat(counts) * self._community_out.take(candidates)
        staying -= out_factor * (self._community_in[current] - in_degree)
        staying -= in_factor * (self._community_out[current] - out_degree)

        best = np.maximum.reduceat(joining, bounds[:-1])
        gains = np.maximum(best - staying, 0)
        movers = np.flatnonzero(gains > ROUNDING)
        if len(movers):
            best_edges = np.flatnonzero(joining == best.repeat(counts))
            joined = candidates[best_edges[best_edges.searchsorted(bounds[movers])]]
            self.community[nodes[movers]] = joined
            for totals, degree in ((self._community_out, out_degree), (self._community_in, in_degree)):
                np.subtract.at(totals, current[movers], degree[movers])
                np.add.at(totals, joined, degree[movers])
        return gains
