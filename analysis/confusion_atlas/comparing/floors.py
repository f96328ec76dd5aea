"""The candidate's recall in the classes for which a policy sets a floor."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import scipy

from confusion_atlas.comparing.alignment import Aligned
from confusion_atlas.comparing.groups import Groups, indicator, jackknife_variance
from confusion_atlas.graphs.significance import LEVEL, wilson

_COLUMNS = ["class", "floor", "recall", "low", "high", "met"]


def recalls_against_floors(aligned: Aligned, groups: Groups | None, floors: Mapping[int, float]) -> pd.DataFrame:
    """For each floor: ``class, floor, recall``, its 95% interval ``low, high``, and whether the floor is ``met``.

    The recall as counted decides, as a mean over the seeds. It is of the compared samples, or for a class that is
    new of all the candidate's. A class without samples has none, and meets no floor.
    """
    if not floors:
        return pd.DataFrame(columns=_COLUMNS)
    is_compared = aligned.after[0].confusions.support > 0
    recalls, sizes = [], []
    for seed in aligned.after:
        whole = seed.whole_side()
        correct = np.where(is_compared, seed.confusions.correct, whole.correct)
        support = np.where(is_compared, seed.confusions.support, whole.support)
        recalls.append(correct / np.where(support > 0, support, np.nan))
        sizes.append(support)
    recall = np.mean(recalls, axis=0)

    size = sizes[0] if aligned.counted else np.full(len(recall), np.nan)
    if groups is not None:
        size = np.where(is_compared, _effective_sizes(aligned, groups), np.nan)
    low, high = wilson(recall * size, size)
    classes, limits = np.array(list(floors)), np.array(list(floors.values()))
    met = recall[classes] >= limits - 1e-9
    return pd.DataFrame(
        dict(zip(_COLUMNS, [classes, limits, recall[classes], low[classes], high[classes], met], strict=True))
    )


def _effective_sizes(aligned: Aligned, groups: Groups) -> np.ndarray:
    """How many independent samples each class's groups are worth: from one for each group up to all their samples."""
    seed, class_count = aligned.after[0], len(aligned.classes)
    group_of_sample = indicator(aligned.per_seed(groups.codes)[seed], groups.count).T
    hits = indicator(seed.true, class_count, where=seed.correct) @ group_of_sample
    sizes = indicator(seed.true, class_count) @ group_of_sample
    variance, group_count = jackknife_variance(hits, sizes, np.arange(class_count))
    recall = seed.confusions.correct / np.maximum(seed.confusions.support, 1)
    # The variance is itself estimated from few groups, so Student's quantile is due in the place of the normal one.
    student = scipy.special.stdtrit(np.maximum(group_count - 1, 1), 1 - LEVEL / 2)
    shrinkage = (scipy.special.ndtri(1 - LEVEL / 2) / student) ** 2
    # Where all or none are correct, nothing shows how alike a group's samples are, and this is 0.
    size = shrinkage * recall * (1 - recall) / np.maximum(variance, np.finfo(float).eps)
    return np.where(group_count > 1, np.clip(size, group_count, seed.confusions.support), 1)
