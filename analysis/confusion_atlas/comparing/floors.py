"""The candidate's recall in the classes for which a policy sets a floor."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import scipy
from scipy.sparse import csr_array

from confusion_atlas.comparing.alignment import Aligned
from confusion_atlas.comparing.groups import Groups, jackknife_variance
from confusion_atlas.graphs.significance import LEVEL, wilson


def recalls_against_floors(aligned: Aligned, groups: Groups | None, floors: Mapping[int, float]) -> pd.DataFrame:
    """For each floor: ``class, floor, recall``, its 95% interval ``low, high``, and whether the floor is ``met``.

    The recall as counted decides, as a mean over the seeds. A class without samples has none, and meets no floor.
    """
    rows = []
    for index, floor in floors.items():
        recall, low, high = _recall(aligned, groups, index)
        rows.append((index, floor, recall, low, high, recall >= floor - 1e-9))
    return pd.DataFrame(rows, columns=["class", "floor", "recall", "low", "high", "met"])


def _recall(aligned: Aligned, groups: Groups | None, index: int) -> tuple[float, float, float]:
    """The recall on the compared samples, or of a class that is new on all the candidate's, and its interval."""
    is_compared = aligned.after[0].confusions.support[index] > 0
    matrices = [seed.confusions if is_compared else seed.whole_side() for seed in aligned.after]
    if any(matrix.support[index] == 0 for matrix in matrices):
        return np.nan, np.nan, np.nan
    recall = float(np.mean([matrix.correct[index] / matrix.support[index] for matrix in matrices]))
    if not aligned.counted or (groups is not None and not is_compared):
        return recall, np.nan, np.nan
    size = matrices[0].support[index] if groups is None else _effective_size(aligned, groups, index)
    low, high = wilson(recall * size, size)
    return recall, float(low), float(high)


def _effective_size(aligned: Aligned, groups: Groups, index: int) -> float:
    """How many independent samples a class's groups are worth: from one for each group up to all their samples."""
    seed = aligned.after[0]
    in_class = seed.true == index
    codes = aligned.per_seed(groups.codes)[seed][in_class]
    hits = np.bincount(codes, seed.correct[in_class])
    sizes = np.bincount(codes).astype(float)
    variances, counts = jackknife_variance(csr_array(hits[None]), csr_array(sizes[None]), np.zeros(1, int))
    variance, group_count = variances[0], counts[0]
    recall = hits.sum() / sizes.sum()
    if group_count < 2 or recall in (0, 1):  # nothing then shows how alike a group's samples are
        return float(group_count)
    # The variance is itself estimated from few groups, so Student's quantile is due in the place of the normal one.
    shrinkage = (scipy.special.ndtri(1 - LEVEL / 2) / scipy.special.stdtrit(group_count - 1, 1 - LEVEL / 2)) ** 2
    size = shrinkage * recall * (1 - recall) / max(variance, np.finfo(float).eps)
    return float(np.clip(size, group_count, sizes.sum()))
