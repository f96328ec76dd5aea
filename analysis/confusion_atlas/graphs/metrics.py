"""The formulas of a confusion graph's metrics. One that is undefined is ``None``, never zero.

``graphs/scores.py`` declares which of them a run reports, and under which names.
"""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from confusion_atlas.values.frames import Confusions

CALIBRATION_BINS = 15
"""As in Guo et al. 2017."""


def degrees(confusions: Confusions) -> tuple[np.ndarray, np.ndarray]:
    """Each class's in-degree (high for a hub) and out-degree (its error rate)."""
    in_degree = np.asarray(confusions.adjacency.sum(0)).ravel()
    out_degree = np.asarray(confusions.adjacency.sum(1)).ravel()
    return in_degree, out_degree


def group_codes(groups: Sequence[str | None]) -> np.ndarray:
    """Each class's group as a number from 0, and -1 for a class that has none."""
    names = dict.fromkeys(group for group in groups if group is not None)
    codes = {group: code for code, group in enumerate(names)}
    return np.array([-1 if group is None else codes[group] for group in groups])


def modularity(adjacency: sparse.csr_matrix, community: np.ndarray, resolution: float = 1.0) -> float | None:
    """The directed modularity Q of a partition (Leicht and Newman 2008).

    It is the share of the weight that lies within communities, less what their in- and out-degrees alone would give.
    """
    edges = adjacency.tocoo()
    total = edges.data.sum()
    if total == 0:
        return None
    ids, codes = np.unique(community, return_inverse=True)
    source, target = codes[edges.row], codes[edges.col]
    out_degree = np.bincount(source, edges.data, len(ids))
    in_degree = np.bincount(target, edges.data, len(ids))
    within = edges.data[source == target].sum()
    expected = out_degree @ in_degree / total
    return float((within - resolution * expected) / total)


def assortativity(adjacency: sparse.csr_matrix, codes: np.ndarray) -> float | None:
    """Newman's assortativity r = (tr E − a·b) / (1 − a·b), for the groups that ``group_codes`` gives.

    The mixing matrix E[u, v] is the weight from group u to group v, divided by both groups' sizes and scaled to sum
    to 1, as in the GRAPHIC paper. Its row sums are a and its column sums b.
    """
    edges = adjacency.tocoo()
    grouped = (codes[edges.row] >= 0) & (codes[edges.col] >= 0)
    if not grouped.any():
        return None
    source, target = codes[edges.row[grouped]], codes[edges.col[grouped]]
    sizes = np.bincount(codes[codes >= 0])
    mixing = edges.data[grouped] / (sizes[source] * sizes[target])
    mixing /= mixing.sum()
    trace = mixing[source == target].sum()
    expected = np.bincount(source, mixing, len(sizes)) @ np.bincount(target, mixing, len(sizes))
    if expected > 1 - 1e-12:  # every edge lies within one group
        return None
    return float((trace - expected) / (1 - expected))


def agreement(first: np.ndarray, second: np.ndarray) -> float | None:
    """The adjusted mutual information of two partitions, over the classes that both place (not -1)."""
    from sklearn.metrics import adjusted_mutual_info_score  # a second to import, and viewers never need it

    in_both = (first >= 0) & (second >= 0)
    if len(set(second[in_both])) < 2:
        return None
    return float(adjusted_mutual_info_score(first[in_both], second[in_both]))


def class_scores(confusions: Confusions) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each class's precision, recall and F1. NaN where undefined: precision and F1 need counts."""
    if confusions.counted:
        times_predicted = np.bincount(confusions.predicted, confusions.count, confusions.classes)
    else:
        times_predicted = np.full(confusions.classes, np.nan)
    with np.errstate(invalid="ignore"):
        precision = confusions.correct / times_predicted
        recall = confusions.correct / confusions.support
        f1 = 2 * confusions.correct / (times_predicted + confusions.support)
    return precision, recall, f1


def calibration_error(confidence: np.ndarray, right: np.ndarray) -> float | None:
    """The expected calibration error: the mean gap between confidence and accuracy, over bins of equal width.

    ``right`` says which predictions are correct. Samples without a confidence are left out (Guo et al. 2017).
    """
    known = np.isfinite(confidence)
    if not known.any():
        return None
    confidence = confidence[known].astype(float)
    inner_edges = np.linspace(0, 1, CALIBRATION_BINS + 1)[1:-1]
    bins = np.searchsorted(inner_edges, confidence)
    gap_of_bin = np.bincount(bins, right[known] - confidence)
    return float(abs(gap_of_bin).sum() / len(confidence))
