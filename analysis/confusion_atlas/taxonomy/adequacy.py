"""From class vectors to a typed tree, and how well that agrees with the reference."""

from collections.abc import Sequence

import numpy as np
import scipy

from confusion_atlas.taxonomy.hierarchy import Hierarchy, closure_of

CONFIGURATIONS = [
    *((metric, linkage) for linkage in ("average", "weighted", "complete") for metric in ("cosine", "euclidean")),
    ("euclidean", "centroid"),
    ("euclidean", "ward"),
]
SHUFFLES_PER_SEED = 4
DROPPED = -2
SCORES = [f"{kind}_{score}" for kind in ("direct", "transitive") for score in ("precision", "recall", "f")]


def cluster(vectors: np.ndarray, metric: str, linkage: str) -> np.ndarray:
    """The two clusters that each step merges, numbered as SciPy does."""
    return scipy.cluster.hierarchy.linkage(scipy.spatial.distance.pdist(vectors.astype(float), metric), linkage)[
        :, :2
    ].astype(int)


def typed_tree(merges: np.ndarray, reference: Hierarchy) -> np.ndarray:
    """Each node's parent among the reference's nodes: -1 at a root, ``DROPPED`` for a type without a cluster."""
    size = len(reference.classes)
    in_type = reference.closure[:size, size:]
    shared = np.vstack([in_type, np.zeros((size - 1, in_type.shape[1]))])
    members = np.ones(2 * size - 1)
    for step, (left, right) in enumerate(merges.tolist(), size):
        shared[step], members[step] = shared[left] + shared[right], members[left] + members[right]
    f = 2 * shared[size:] / (members[size:, None] + in_type.sum(0))
    node = dict(enumerate(range(size)))
    node |= {
        size + row: size + column
        for row, column in zip(*scipy.optimize.linear_sum_assignment(-f), strict=True)
        if f[row, column]
    }

    parent, above = np.full(len(reference.parent), DROPPED), {2 * size - 2: -1}
    for step in reversed(range(2 * size - 1)):
        if step in node:
            parent[node[step]] = above[step]
        if step >= size:
            above |= dict.fromkeys(merges[step - size].tolist(), node.get(step, above[step]))
    return parent


def _precision_recall_f(both: float, found: float, wanted: float) -> list[float]:
    return [both / max(found, 1), both / wanted, 2 * both / (found + wanted)]


def adequacy(parent: np.ndarray, reference: Hierarchy) -> list[float]:
    """The ``SCORES``, over child → parent edges and over their transitive closures."""
    found, closure = parent >= 0, closure_of(parent)
    direct = _precision_recall_f(
        (found & (parent == reference.parent)).sum(), found.sum(), (reference.parent >= 0).sum()
    )
    return direct + _precision_recall_f((closure & reference.closure).sum(), closure.sum(), reference.closure.sum())


def subtree_adequacy(parent: np.ndarray, reference: Hierarchy) -> np.ndarray:
    """For each type, the transitive F over the axioms that put something under it or under one of its subtypes."""
    closure, size = closure_of(parent), len(reference.classes)
    within = (reference.closure | np.eye(len(parent), dtype=bool))[size:, size:]
    both, either = (closure & reference.closure).sum(0), closure.sum(0) + reference.closure.sum(0)
    return 2 * (both[size:] @ within) / (either[size:] @ within)


def with_shuffled_classes(merges: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """A tree of the same shape that knows nothing of the classes."""
    size = len(merges) + 1
    return np.append(random.permutation(size), np.arange(size, 2 * size - 1))[merges]


def similarity_correlation(vectors: np.ndarray, reference: Hierarchy) -> float | None:
    """Spearman's ρ between the classes' cosine similarity and their path similarity."""

    learnt, given = (
        -scipy.spatial.distance.pdist(vectors.astype(float), "cosine"),
        scipy.spatial.distance.squareform(reference.path_similarity, checks=False),
    )
    return float(scipy.stats.spearmanr(learnt, given).statistic) if np.ptp(learnt) and np.ptp(given) else None


def score_all(seeds: Sequence[np.ndarray], reference: Hierarchy) -> list[dict[str, str | float | None]]:
    """A row for each configuration: every score's mean and spread over the seeds' vectors, and its chance level."""
    random = np.random.default_rng(0)
    correlations = [rho for vectors in seeds if (rho := similarity_correlation(vectors, reference)) is not None]
    by_chance = [similarity_correlation(random.permutation(vectors), reference) or 0.0 for vectors in seeds]
    rows = []
    for metric, linkage in CONFIGURATIONS:
        trees = [cluster(vectors, metric, linkage) for vectors in seeds]
        shuffles = [with_shuffled_classes(tree, random) for tree in trees * SHUFFLES_PER_SEED]
        real, chance = (
            np.array([adequacy(typed_tree(tree, reference), reference) for tree in part]) for part in (trees, shuffles)
        )
        row: dict[str, str | float | None] = {"metric": metric, "linkage": linkage}
        for name, found, expected in [
            *zip(SCORES, real.T, chance.T, strict=True),
            ("similarity_correlation", correlations, by_chance),
        ]:
            if len(found):
                row |= {
                    name: float(np.mean(found)),
                    f"{name}_spread": float(np.std(found)),
                    f"{name}_chance": float(np.mean(expected)),
                }
        rows.append(row)
    return rows
