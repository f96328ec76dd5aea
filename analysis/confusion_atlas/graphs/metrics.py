"""The mathematics of a confusion graph's scores. One that is undefined is ``None``, never zero."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from confusion_atlas.values.frames import Confusions

CALIBRATION_BINS = 15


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


def class_scores(confusions: Confusions) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each class's precision, recall and F1. NaN where undefined: precision and F1 need counts."""
    correct, support = confusions.correct, confusions.support
    claimed = np.bincount(confusions.predicted, confusions.count, confusions.classes)
    if not confusions.counted:
        claimed = np.full(confusions.classes, np.nan)
    with np.errstate(invalid="ignore"):
        return correct / claimed, correct / support, 2 * correct / (claimed + support)


def calibration_error(confidence: np.ndarray, right: np.ndarray) -> float | None:
    """The mean gap between confidence and accuracy, over bins of equal width (Guo et al. 2017)."""
    known = np.isfinite(confidence)
    sure = confidence[known].astype(float)
    bins = np.searchsorted(np.linspace(0, 1, CALIBRATION_BINS + 1)[1:-1], sure)
    return float(abs(np.bincount(bins, right[known] - sure)).sum() / len(sure)) if len(sure) else None
