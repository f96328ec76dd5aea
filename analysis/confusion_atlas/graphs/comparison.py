"""Which confusions differ between two frames over the same classes, taken as independent samples."""

from dataclasses import dataclass

import numpy as np
import scipy

from confusion_atlas.graphs.significance import false_discovery_rates
from confusion_atlas.values.frames import Confusions


@dataclass(frozen=True)
class Changes:
    """Every confusion that either frame has, the clearest change first.

    ``before`` and ``after`` are its share of the true class's samples. ``q`` is NaN without counts.
    """

    true: np.ndarray
    predicted: np.ndarray
    before: np.ndarray
    after: np.ndarray
    q: np.ndarray


def confusion_changes(before: Confusions, after: Confusions) -> Changes:
    """Fisher's exact test of each confusion's rate, corrected over all pairs of classes.

    A class that has no samples in one of the frames is left out.
    """
    classes = before.classes
    cells = np.union1d(_flat_cells(before), _flat_cells(after))
    true, predicted = np.divmod(cells, classes)
    comparable = (true != predicted) & (before.support[true] > 0) & (after.support[true] > 0)
    cells, true, predicted = cells[comparable], true[comparable], predicted[comparable]

    count_before, count_after = _counts_in(before, cells), _counts_in(after, cells)
    rate_before = count_before / before.support[true]
    rate_after = count_after / after.support[true]
    if before.counted and after.counted:
        p = _fisher_two_sided(count_before, count_after, before.support[true], after.support[true])
        q = false_discovery_rates(p, classes * (classes - 1))
    else:
        p = np.ones(len(cells))
        q = np.full(len(cells), np.nan)
    order = np.lexsort((-np.abs(rate_after - rate_before), p))
    return Changes(true[order], predicted[order], rate_before[order], rate_after[order], q[order])


def _flat_cells(confusions: Confusions) -> np.ndarray:
    """The index of each non-zero cell in the flattened matrix, in rising order."""
    return confusions.true * confusions.classes + confusions.predicted


def _counts_in(confusions: Confusions, cells: np.ndarray) -> np.ndarray:
    """The count in each of those cells of the flattened matrix."""
    _, wanted, stored = np.intersect1d(cells, _flat_cells(confusions), assume_unique=True, return_indices=True)
    counts = np.zeros(len(cells))
    counts[wanted] = confusions.count[stored]
    return counts


def _fisher_two_sided(
    first: np.ndarray, second: np.ndarray, first_total: np.ndarray, second_total: np.ndarray
) -> np.ndarray:
    """The p of Fisher's exact test between each two counts, with the smaller tail doubled."""
    tables = np.stack([first, first_total + second_total, first + second, first_total])
    # Most tables are alike, and each tail is slow to compute.
    distinct_tables, table_index = np.unique(tables, axis=1, return_inverse=True)
    count, *margins = distinct_tables
    lower_tail = scipy.stats.hypergeom.cdf(count, *margins)
    upper_tail = scipy.stats.hypergeom.sf(count - 1, *margins)
    return np.minimum(2 * np.minimum(lower_tail, upper_tail), 1)[table_index]
