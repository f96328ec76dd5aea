"""Scores of a confusion graph. One that is undefined is ``None``, never zero."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from confusion_atlas.values.frames import Confusions
from confusion_atlas.values.names import Groupings

Metrics = dict[str, float | None]


def degrees(confusions: Confusions) -> tuple[np.ndarray, np.ndarray]:
    """Each class's in-degree (high for a hub) and out-degree (its error rate)."""
    adjacency = confusions.adjacency
    return np.asarray(adjacency.sum(0)).ravel(), np.asarray(adjacency.sum(1)).ravel()


def group_codes(groups: Sequence[str | None]) -> np.ndarray:
    """Groups as numbers from 0, and -1 for a class that has none."""
    codes = {group: code for code, group in enumerate(dict.fromkeys(g for g in groups if g is not None))}
    return np.array([-1 if group is None else codes[group] for group in groups])


def modularity(adjacency: sparse.csr_matrix, community: np.ndarray, resolution: float = 1.0) -> float | None:
    """Directed modularity (Leicht and Newman 2008) of a partition."""
    edges = adjacency.tocoo()
    total = edges.data.sum()
    if total == 0:
        return None
    _, codes = np.unique(community, return_inverse=True)
    source, target, size = codes[edges.row], codes[edges.col], codes.max() + 1
    expected = np.bincount(source, edges.data, size) @ np.bincount(target, edges.data, size) / total
    return float((edges.data[source == target].sum() - resolution * expected) / total)


def assortativity(adjacency: sparse.csr_matrix, codes: np.ndarray) -> float | None:
    """Newman's assortativity, on flows between groups that are divided by both groups' sizes."""
    edges = adjacency.tocoo()
    source, target = codes[edges.row], codes[edges.col]
    kept = (source >= 0) & (target >= 0)
    if not kept.any():
        return None
    source, target, sizes = source[kept], target[kept], np.bincount(codes[codes >= 0])
    flow = edges.data[kept] / (sizes[source] * sizes[target])
    flow /= flow.sum()
    expected = np.bincount(source, flow, len(sizes)) @ np.bincount(target, flow, len(sizes))
    if expected > 1 - 1e-12:
        return None
    return float((flow[source == target].sum() - expected) / (1 - expected))


def agreement(first: np.ndarray, second: np.ndarray) -> float | None:
    """Adjusted mutual information of two partitions, over the classes that both place (not -1)."""
    from sklearn.metrics import adjusted_mutual_info_score  # a second to import, and viewers never need it

    both = (first >= 0) & (second >= 0)
    if both.sum() < 2 or len(set(second[both])) < 2:
        return None
    return float(adjusted_mutual_info_score(first[both], second[both]))


def frame_metrics(confusions: Confusions, community: np.ndarray, groupings: Groupings) -> Metrics:
    """Every score of the ``metrics`` table that needs no resampling."""
    right = confusions.count[~confusions.errors]
    recalls = right / confusions.support[confusions.true[~confusions.errors]]
    present = np.count_nonzero(confusions.support)
    scores: Metrics = {
        "accuracy": float(right.sum() / confusions.count.sum()) if confusions.counted and present else None,
        "balanced_accuracy": float(recalls.sum() / present) if present else None,
        "modularity": modularity(confusions.adjacency, community),
        "communities": len(set(community[community >= 0])) or None,
        "sparsity": 1 - len(confusions.count) / confusions.classes**2,
    }
    for name, groups in groupings.items():
        codes = group_codes(groups)
        scores[f"assortativity_{name}"] = assortativity(confusions.adjacency, codes)
        scores[f"ami_{name}"] = agreement(community, codes)
    return scores
