"""Counting hits overall, by class, by confusion and by slice, on both sides."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd
import scipy
from scipy.sparse import csr_array

from confusion_atlas.comparing.alignment import Aligned, Scored
from confusion_atlas.comparing.groups import Groups, indicator, with_group_spread, with_spread_of_other_values
from confusion_atlas.comparing.statistics import Tally
from confusion_atlas.slices.search import ALL_CLASSES
from confusion_atlas.views.slicing import FEWEST_SAMPLES, Slicing, cut

MIN_INFORMATIVE = 6
"""With fewer samples that changed, no exact test reaches 5%."""
MAX_SLICES_WITHIN_CLASSES = 5_000_000
"""Each takes a number in each of six arrays, so this many take 240 MB. Beyond it, slices are over all classes."""
MIX_LEVEL = 0.001
"""Two draws from one population differ in their mix of classes too, and need no weighting for that."""


def _tally(
    aligned: Aligned,
    hits: Callable[[Scored], np.ndarray],
    sizes: Callable[[Scored], np.ndarray],
    gains: Callable[[Scored, Scored], np.ndarray],
) -> Tally:
    """The tally of every seed. ``gains`` counts the hits of a second seed that a first one lacks."""

    def stacked(count: Callable[[Scored], np.ndarray], seeds: list[Scored]) -> np.ndarray:
        return np.stack([count(seed) for seed in seeds]).astype(float)

    tally = Tally(
        hits_before=stacked(hits, aligned.before),
        size_before=stacked(sizes, aligned.before),
        hits_after=stacked(hits, aligned.after),
        size_after=stacked(sizes, aligned.after),
    )
    if not aligned.paired:
        return tally
    gained = np.mean([gains(old, new) for old in aligned.before for new in aligned.after], axis=0)
    net_gain = tally.hits_after.mean(axis=0) - tally.hits_before.mean(axis=0)
    return replace(tally, gained=gained, lost=gained - net_gain)


def by_class(aligned: Aligned, groups: Groups | None) -> tuple[np.ndarray, Tally]:
    """The classes that have samples in every seed, and their correct predictions."""
    class_count = len(aligned.classes)
    tally = _tally(
        aligned,
        hits=lambda seed: seed.confusions.correct,
        sizes=lambda seed: seed.confusions.support,
        gains=lambda old, new: np.bincount(new.true, new.correct & ~old.correct, class_count),
    )
    if groups is not None:
        tally = with_group_spread(tally, aligned, groups, members=lambda seed: indicator(seed.true, class_count))
    classes = np.flatnonzero(tally.comparable)
    return classes, tally.take(classes)


def mixes_differ(aligned: Aligned, classes: Tally) -> bool:
    """Whether two test sets have other shares of the classes. They are then compared at the mix after."""
    if aligned.paired or not aligned.counted or classes.size_after.shape[1] < 2:
        return False
    sizes = np.stack([classes.size_before.mean(axis=0), classes.size_after.mean(axis=0)])
    return bool(scipy.stats.chi2_contingency(sizes).pvalue <= MIX_LEVEL)


def overall(aligned: Aligned, groups: Groups | None, classes: Tally, reweight: bool) -> Tally:
    """The one row of all correct predictions. With ``reweight``, those before are weighted to the mix after."""
    tally = classes.without_groups().map(lambda counts: counts.sum(axis=-1, keepdims=True))
    if reweight:
        sizes = classes.size_after.mean(axis=0)
        mix = sizes / sizes.sum()
        accuracy = (classes.shares_before * mix).sum(axis=1, keepdims=True)
        effective_size = 1 / (mix**2 / classes.size_before).sum(axis=1, keepdims=True)
        tally = replace(tally, hits_before=accuracy * effective_size, size_before=effective_size)
    if groups is None:
        return tally
    return with_group_spread(tally, aligned, groups, members=lambda seed: indicator(np.zeros_like(seed.true), 1))


def by_confusion(aligned: Aligned, groups: Groups | None) -> tuple[pd.DataFrame, Tally]:
    """The ``true`` and ``predicted`` class of every confusion that a side has. A hit is a sample in that cell."""
    class_count = len(aligned.classes)
    matrices = [seed.confusions for seed in aligned.seeds]
    cells = np.unique(np.concatenate([(m.true * class_count + m.predicted)[m.errors] for m in matrices]))
    true, predicted = np.divmod(cells, class_count)

    def row_of(labels: np.ndarray, predictions: np.ndarray) -> np.ndarray:
        return np.searchsorted(cells, labels * class_count + predictions)

    def count(labels: np.ndarray, predictions: np.ndarray, weights: np.ndarray) -> np.ndarray:
        wrong = labels != predictions
        return np.bincount(row_of(labels[wrong], predictions[wrong]), weights[wrong], len(cells))

    tally = _tally(
        aligned,
        hits=lambda seed: count(seed.confusions.true, seed.confusions.predicted, seed.confusions.count),
        sizes=lambda seed: seed.confusions.support[true],
        gains=lambda old, new: count(new.true, new.predicted, new.predicted != old.predicted),
    )
    if groups is not None:
        tally = with_group_spread(
            tally,
            aligned,
            groups,
            members=lambda seed: indicator(seed.true, class_count),
            hits=lambda seed: indicator(row_of(seed.true, seed.predicted), len(cells), where=~seed.correct),
            population=true,
        )
    kept = np.flatnonzero(tally.comparable)
    return pd.DataFrame({"true": true[kept], "predicted": predicted[kept]}), tally.take(kept)


def by_slice(aligned: Aligned, groups: Groups | None, columns: pd.DataFrame) -> tuple[pd.DataFrame, Tally] | None:
    """The ``column``, ``value`` and ``class`` of each slice, and its correct predictions. ``None`` without slices.

    Each is counted over all classes, and within each class in which enough changed for a test.
    """
    slicings = cut(columns).columns
    if not slicings:
        return None
    slice_count = sum(len(slicing.values) for slicing in slicings)
    within_classes = slice_count * len(aligned.classes) <= MAX_SLICES_WITHIN_CLASSES
    parts = [_by_value(aligned, groups, slicing, within_classes) for slicing in slicings]
    keys = pd.concat([keys for keys, _ in parts], ignore_index=True)
    return keys, Tally.concatenate([tally for _, tally in parts])


def _by_value(
    aligned: Aligned, groups: Groups | None, slicing: Slicing, within_classes: bool
) -> tuple[pd.DataFrame, Tally]:
    """One column's slices. Each value first has a row for all classes, and then one for each class."""
    class_count = len(aligned.classes) if within_classes else 1
    rows_per_value = class_count + 1
    cells = aligned.per_seed(slicing.cell)

    def class_of(seed: Scored) -> np.ndarray:
        return seed.true if within_classes else np.zeros_like(seed.true)

    def count(seed: Scored, weights: np.ndarray | None) -> np.ndarray:
        by_class = replace(slicing, cell=cells[seed]).totals(weights, class_of(seed), class_count)
        return np.column_stack([by_class.sum(axis=1), by_class]).ravel()

    tally = _tally(
        aligned,
        hits=lambda seed: count(seed, seed.correct),
        sizes=lambda seed: count(seed, None),
        gains=lambda old, new: count(new, new.correct & ~old.correct),
    )
    sizes = tally.size_after[0]
    values, offsets = np.divmod(np.arange(len(sizes)), rows_per_value)
    classes = np.where(offsets == 0, ALL_CLASSES, offsets - 1)
    # A slice that holds all of a class, or nothing else, says the same as another row.
    is_proper_part = (sizes < aligned.after[0].confusions.support[classes]) & (sizes < sizes[values * rows_per_value])
    testable = is_proper_part & (sizes >= FEWEST_SAMPLES) & (tally.informative >= MIN_INFORMATIVE)
    kept = np.flatnonzero(tally.comparable & ((classes == ALL_CLASSES) | testable))
    names = np.array(slicing.values, dtype=object)
    keys = pd.DataFrame({"column": slicing.column, "value": names[values[kept]], "class": classes[kept]})

    def members(seed: Scored) -> csr_array:
        in_slice = (csr_array(slicing.members) @ indicator(cells[seed], slicing.members.shape[1])).tocoo()
        all_classes = in_slice.row.astype(np.int64) * rows_per_value
        rows = np.concatenate([all_classes, all_classes + 1 + class_of(seed)[in_slice.col]])
        return csr_array((np.ones(len(rows)), (rows, np.tile(in_slice.col, 2))), (len(sizes), len(seed.true)))[kept]

    if groups is None:
        return keys, tally.take(kept)
    if slicing.column == groups.column:
        return keys, with_spread_of_other_values(tally.take(kept), groups)
    return keys, with_group_spread(tally.take(kept), aligned, groups, members)
