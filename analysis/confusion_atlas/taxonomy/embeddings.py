"""Vectors for the nodes of a weighted, symmetric graph."""

import numpy as np
from scipy import sparse

from confusion_atlas.values.errors import import_extra

FASTRP_DIMENSIONS = 256
"""More dimensions leave less of the random projection's noise, and make each stored taxonomy larger."""
FASTRP_ITERATION_WEIGHTS = (0.0, 1.0, 1.0)
"""The weights of the neighbours at one, two and three steps: those of Neo4j, which the taxonomy paper uses."""

# The settings of Grover and Leskovec 2016.
NODE2VEC_DIMENSIONS = 128
WALKS_PER_NODE = 10
WALK_LENGTH = 80
WINDOW = 10


def embed(method: str, graph: sparse.csr_matrix, nodes: np.ndarray, seed: int) -> np.ndarray:
    """A vector for each of ``nodes``. One without edges gets a random vector, since nothing is known of it."""
    random = np.random.default_rng(seed)
    embed_all_nodes = fastrp if method == "fastrp" else node2vec
    vectors = embed_all_nodes(graph, random)[nodes]
    isolated = graph.getnnz(axis=1)[nodes] == 0
    vectors[isolated] = _unit_rows(random.normal(size=(isolated.sum(), vectors.shape[1])))
    return vectors


def _unit_rows(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)


def fastrp(graph: sparse.csr_matrix, random: np.random.Generator) -> np.ndarray:
    """Every node's vector by fast random projection (Chen et al. 2019).

    Each node starts with a sparse random vector, and each iteration replaces it with the mean of its neighbours'.
    """
    entries = np.array([-1, 0, 1], np.float32)
    vectors = random.choice(entries, (graph.shape[0], FASTRP_DIMENSIONS), p=[1 / 6, 2 / 3, 1 / 6])
    embedding = np.zeros_like(vectors)
    for weight in FASTRP_ITERATION_WEIGHTS:
        vectors = _unit_rows(graph @ vectors).astype(np.float32)
        embedding += weight * vectors
    return embedding


def node2vec(graph: sparse.csr_matrix, random: np.random.Generator) -> np.ndarray:
    """Every node's vector by skip-gram on random walks (Grover and Leskovec 2016, with p = q = 1)."""
    gensim = import_extra("gensim")
    vectors = np.zeros((graph.shape[0], NODE2VEC_DIMENSIONS), np.float32)
    if not graph.nnz:
        return vectors
    model = gensim.models.Word2Vec(
        walks(graph, random).tolist(),
        vector_size=NODE2VEC_DIMENSIONS,
        window=WINDOW,
        sg=1,
        min_count=1,
        sample=0,
        epochs=1,
        workers=1,  # with more, the same seed gives other vectors
        seed=int(random.integers(2**31)),
    )
    vectors[model.wv.index_to_key] = model.wv.vectors
    return vectors


def walks(graph: sparse.csr_matrix, random: np.random.Generator) -> np.ndarray:
    """Random walks from every node that has edges, shaped (walks, ``WALK_LENGTH``)."""
    linked_nodes = np.flatnonzero(graph.getnnz(axis=1))
    heaviest_edge = np.asarray(graph.max(1).todense()).ravel()
    positions = [random.permutation(np.repeat(linked_nodes, WALKS_PER_NODE))]
    while len(positions) < WALK_LENGTH:
        positions.append(_step(graph, heaviest_edge, positions[-1], random))
    return np.stack(positions, axis=1)


def _step(
    graph: sparse.csr_matrix, heaviest_edge: np.ndarray, nodes: np.ndarray, random: np.random.Generator
) -> np.ndarray:
    """A neighbour of each of ``nodes``, drawn in proportion to the edges' weights.

    Rejection sampling needs no table as large as the graph.
    """
    edge = np.empty(len(nodes), np.int64)
    undecided = np.arange(len(nodes))
    while len(undecided):
        source = nodes[undecided]
        edge[undecided] = random.integers(graph.indptr[source], graph.indptr[source + 1])
        rejected = random.random(len(undecided)) * heaviest_edge[source] > graph.data[edge[undecided]]
        undecided = undecided[rejected]
    return graph.indices[edge]
