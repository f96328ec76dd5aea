"""From class vectors to a typed tree, and its semantic adequacy: how well it agrees with the reference.

A tree is given as each node's parent, with the nodes numbered as in ``Hierarchy``: the classes, then the types.
The method is that of Horta et al. 2023. The chance levels and the scores of subtrees are ours.
"""

from collections.abc import Sequence

import numpy as np
import scipy

from confusion_atlas.taxonomy.hierarchy import NO_PARENT, Hierarchy, closure_of

CONFIGURATIONS = [
    ("cosine", "average"),
    ("euclidean", "average"),
    ("cosine", "weighted"),
    ("euclidean", "weighted"),
    ("cosine", "complete"),
    ("euclidean", "complete"),
    ("euclidean", "centroid"),
    ("euclidean", "ward"),
]
"""The paper's ways to cluster, as (metric, linkage). Centroid and Ward linkage need Euclidean distance."""
SCORES = ["direct_precision", "direct_recall", "direct_f", "transitive_precision", "transitive_recall", "transitive_f"]
SHUFFLES_PER_SEED = 4
"""With FastRP's five seeds, a chance level is then the mean of 20 shuffled trees."""
DROPPED = -2
"""The parent of a type that no cluster was assigned to."""

ScoreRow = dict[str, str | float | None]


def cluster(vectors: np.ndarray, metric: str, linkage: str) -> np.ndarray:
    """The two clusters that each step of agglomerative clustering merges, shaped (classes − 1, 2).

    As in SciPy, the classes are the first clusters, and step i makes the cluster ``classes + i``.
    """
    distances = scipy.spatial.distance.pdist(vectors.astype(float), metric)
    return scipy.cluster.hierarchy.linkage(distances, linkage)[:, :2].astype(int)


def typed_tree(merges: np.ndarray, reference: Hierarchy) -> np.ndarray:
    """Each node's parent, once the clusters are named after the reference's types and the unnamed ones dropped."""
    classes = len(reference.classes)
    node_of_cluster = {index: index for index in range(classes)} | _assign_types(merges, reference)

    parent = np.full(len(reference.parent), DROPPED)
    root = 2 * classes - 2
    nearest_named_above = {root: NO_PARENT}
    for cluster_id in range(root, -1, -1):
        above = nearest_named_above[cluster_id]
        if cluster_id in node_of_cluster:
            node = node_of_cluster[cluster_id]
            parent[node] = above
            above = node
        if cluster_id >= classes:
            for child in merges[cluster_id - classes].tolist():
                nearest_named_above[child] = above
    return parent


def _assign_types(merges: np.ndarray, reference: Hierarchy) -> dict[int, int]:
    """The type's node for each cluster that gets one, so as to maximise the sum of F = 2|C∩t| / (|C| + |t|)."""
    classes = len(reference.classes)
    class_in_type = reference.closure[:classes, classes:]
    overlap = np.vstack([class_in_type, np.zeros((len(merges), len(reference.types)))])
    cluster_size = np.ones(len(overlap))
    for merged, (left, right) in enumerate(merges.tolist(), classes):
        overlap[merged] = overlap[left] + overlap[right]
        cluster_size[merged] = cluster_size[left] + cluster_size[right]
    f = 2 * overlap[classes:] / (cluster_size[classes:, None] + class_in_type.sum(0))
    steps, types = scipy.optimize.linear_sum_assignment(-f)
    return {classes + step: classes + type_ for step, type_ in zip(steps, types, strict=True) if f[step, type_] > 0}


def adequacy(parent: np.ndarray, reference: Hierarchy) -> list[float]:
    """The ``SCORES`` of a typed tree, over child → parent edges and over their transitive closures."""
    has_parent = parent >= 0
    same_parent = has_parent & (parent == reference.parent)
    direct = _precision_recall_f(same_parent.sum(), has_parent.sum(), (reference.parent >= 0).sum())
    closure = closure_of(parent)
    transitive = _precision_recall_f((closure & reference.closure).sum(), closure.sum(), reference.closure.sum())
    return direct + transitive


def _precision_recall_f(in_both: float, in_extracted: float, in_reference: float) -> list[float]:
    return [in_both / max(in_extracted, 1), in_both / in_reference, 2 * in_both / (in_extracted + in_reference)]


def subtree_adequacy(parent: np.ndarray, reference: Hierarchy) -> np.ndarray:
    """For each type, the transitive F over the axioms that put something under it or under one of its subtypes."""
    types = slice(len(reference.classes), None)
    extracted = closure_of(parent)[:, types]
    given = reference.closure[:, types]
    axioms_in_both = (extracted & given).sum(0)
    axioms_in_each = extracted.sum(0) + given.sum(0)
    in_subtree = given[types] | np.eye(len(reference.types), dtype=bool)
    return 2 * (axioms_in_both @ in_subtree) / (axioms_in_each @ in_subtree)


def with_shuffled_classes(merges: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """The merges of a tree of the same shape that knows nothing of the classes."""
    classes = len(merges) + 1
    renumbered = np.append(random.permutation(classes), np.arange(classes, 2 * classes - 1))
    return renumbered[merges]


def similarity_correlation(vectors: np.ndarray, reference: Hierarchy) -> float | None:
    """Spearman's ρ between the classes' cosine similarity and their path similarity. ``None`` if one is constant."""
    learnt = -scipy.spatial.distance.pdist(vectors.astype(float), "cosine")
    given = scipy.spatial.distance.squareform(reference.path_similarity, checks=False)
    if not np.ptp(learnt) or not np.ptp(given):
        return None
    return float(scipy.stats.spearmanr(learnt, given).statistic)


def score_all(seeds: Sequence[np.ndarray], reference: Hierarchy) -> list[ScoreRow]:
    """A row for each of the ``CONFIGURATIONS``: every score's mean and spread over the seeds, and its chance level.

    ``seeds`` has each seed's class vectors.
    """
    random = np.random.default_rng(0)
    correlation = _correlation_columns(seeds, reference, random)
    rows = []
    for metric, linkage in CONFIGURATIONS:
        trees = [cluster(vectors, metric, linkage) for vectors in seeds]
        shuffled_trees = [with_shuffled_classes(merges, random) for merges in trees * SHUFFLES_PER_SEED]
        observed = np.array([adequacy(typed_tree(merges, reference), reference) for merges in trees])
        by_chance = np.array([adequacy(typed_tree(merges, reference), reference) for merges in shuffled_trees])
        row: ScoreRow = {"metric": metric, "linkage": linkage}
        for column, name in enumerate(SCORES):
            row |= _summary(name, observed[:, column], by_chance[:, column])
        rows.append(row | correlation)
    return rows


def _correlation_columns(seeds: Sequence[np.ndarray], reference: Hierarchy, random: np.random.Generator) -> ScoreRow:
    """The summary of ``similarity_correlation``, which no clustering enters. It is empty where that is undefined."""
    observed = [similarity_correlation(vectors, reference) for vectors in seeds]
    by_chance = [similarity_correlation(random.permutation(vectors), reference) or 0.0 for vectors in seeds]
    defined = [rho for rho in observed if rho is not None]
    return _summary("similarity_correlation", np.array(defined), np.array(by_chance)) if defined else {}


def _summary(name: str, observed: np.ndarray, by_chance: np.ndarray) -> ScoreRow:
    return {
        name: float(observed.mean()),
        f"{name}_spread": float(observed.std()),
        f"{name}_chance": float(by_chance.mean()),
    }
