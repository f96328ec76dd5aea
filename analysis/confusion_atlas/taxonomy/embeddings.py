"""Vectors for the nodes of a weighted, symmetric graph."""

import numpy as np
from scipy import sparse

from confusion_atlas.values.errors import import_extra

FASTRP_SIZE = 256
FASTRP_WEIGHTS = (0.0, 1.0, 1.0)
NODE2VEC_SIZE = 128
WALKS_PER_NODE = 10
WALK_LENGTH = 80
WINDOW = 10


def embed(method: str, graph: sparse.csr_matrix, nodes: np.ndarray, seed: int) -> np.ndarray:
    """A row for each of ``nodes``. One without edges gets a random vector, since nothing is known of it."""
    random = np.random.default_rng(seed)
    vectors = (fastrp if method == "fastrp" else node2vec)(graph, random)[nodes]
    alone = np.diff(graph.indptr)[nodes] == 0
    vectors[alone] = _unit(random.normal(size=(alone.sum(), vectors.shape[1])))
    return vectors


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)


def fastrp(graph: sparse.csr_matrix, random: np.random.Generator) -> np.ndarray:
    """Chen et al. 2019, with the iteration weights that Neo4j, and so the taxonomy paper, uses."""
    values = np.array([-1, 0, 1], np.float32)
    current = random.choice(values, (graph.shape[0], FASTRP_SIZE), p=[1 / 6, 2 / 3, 1 / 6])
    total = np.zeros_like(current)
    for weight in FASTRP_WEIGHTS:
        current = _unit(graph @ current).astype(np.float32)
        total += weight * current
    return total


def node2vec(graph: sparse.csr_matrix, random: np.random.Generator) -> np.ndarray:
    """Grover and Leskovec 2016, with p = q = 1."""
    gensim = import_extra("gensim")
    vectors = np.zeros((graph.shape[0], NODE2VEC_SIZE), np.float32)
    if graph.nnz:
        settings = {
            "vector_size": NODE2VEC_SIZE,
            "window": WINDOW,
            "sg": 1,
            "min_count": 1,
            "sample": 0,
            "epochs": 1,
        }
        model = gensim.models.Word2Vec(
            walks(graph, random).tolist(), workers=1, seed=int(random.integers(2**31)), **settings
        )
        vectors[model.wv.index_to_key] = model.wv.vectors
    return vectors


def walks(graph: sparse.csr_matrix, random: np.random.Generator) -> np.ndarray:
    """Random walks from every node that has edges, each step in proportion to weight."""
    starts = random.permutation(np.repeat(np.flatnonzero(np.diff(graph.indptr)), WALKS_PER_NODE))
    steps, heaviest = [starts], np.asarray(graph.max(1).todense()).ravel()
    for _ in range(WALK_LENGTH - 1):
        here, chosen, waiting = steps[-1], np.empty(len(starts), np.int64), np.arange(len(starts))
        # Rejection sampling needs no table as large as the graph.
        while len(waiting):
            chosen[waiting] = random.integers(graph.indptr[here[waiting]], graph.indptr[here[waiting] + 1])
            waiting = waiting[random.random(len(waiting)) * heaviest[here[waiting]] > graph.data[chosen[waiting]]]
        steps.append(graph.indices[chosen])
    return np.stack(steps, axis=1)
