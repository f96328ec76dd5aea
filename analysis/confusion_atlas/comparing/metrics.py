"""The change in balanced accuracy, macro F1 or cost, tested by leaving out each sample or group in turn."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from confusion_atlas.comparing.alignment import Aligned, Scored
from confusion_atlas.comparing.groups import Groups
from confusion_atlas.comparing.statistics import Estimate, cluster_test, t_test, variance_between_seeds

Costs = Mapping[tuple[int, int], float]
"""By true and predicted class. Any other error costs 1."""


class Units(NamedTuple):
    """A seed's predictions, each in an independent ``unit``. Unit u stands for ``repeats[u]`` that are just like it.

    A unit is a sample, a group, or one of the samples in a cell of a confusion matrix.
    """

    true: np.ndarray
    predicted: np.ndarray
    unit: np.ndarray
    repeats: np.ndarray


class Jackknife(NamedTuple):
    """A metric's ``value``, and by how much it moves without each unit."""

    value: float
    moves: np.ndarray
    repeats: np.ndarray

    @property
    def unit_count(self) -> int:
        return int(self.repeats.sum())

    @property
    def variance(self) -> float:
        return float(self.repeats @ self.moves**2 * (self.unit_count - 1) / self.unit_count)


def estimate_metric(aligned: Aligned, groups: Groups | None, metric: str, costs: Costs, reweight: bool) -> Estimate:
    """The change in that metric, as one row. With ``reweight``, samples before are weighted to the mix after."""
    codes = {} if groups is None else aligned.per_seed(groups.codes)
    support_after = aligned.after[0].confusions.support
    compared = np.all([seed.confusions.support > 0 for seed in aligned.seeds], axis=0)

    def jackknife(seed: Scored) -> Jackknife:
        weights = compared.astype(float)
        if reweight:
            weights[compared] = support_after[compared] / seed.confusions.support[compared]
        units = _units(seed, codes.get(seed))
        return _mean_cost(units, weights, costs) if metric == "cost" else _mean_over_classes(units, weights, metric)

    old, new = list(map(jackknife, aligned.before)), list(map(jackknife, aligned.after))
    values_before = np.array([[seed.value] for seed in old])
    values_after = np.array([[seed.value] for seed in new])
    before, after = values_before.mean(axis=0), values_after.mean(axis=0)

    if aligned.paired:
        moves = np.mean([seed.moves for seed in new], axis=0) - np.mean([seed.moves for seed in old], axis=0)
        variance = new[0]._replace(moves=moves).variance
        changed_units = np.array([_count_changed(aligned, groups)])
    else:
        variance = float(np.mean([seed.variance for seed in old]) + np.mean([seed.variance for seed in new]))
        changed_units = None
    unit_count = np.array([min(seed.unit_count for seed in old + new)])
    estimate = cluster_test(before, after, np.sqrt([variance]), unit_count, changed_units)

    if len(aligned.seeds) == 2:
        return estimate
    seed_variance, degrees_of_freedom = variance_between_seeds(values_before, values_after)
    error = np.sqrt(seed_variance * (1 / len(old) + 1 / len(new)))
    return estimate.widened(t_test(before, after, error, degrees_of_freedom))


def _units(seed: Scored, groups: np.ndarray | None) -> Units:
    if seed.compared is None:
        cells = seed.confusions
        return Units(cells.true, cells.predicted, np.arange(len(cells.count)), cells.count)
    unit = np.arange(len(seed.true)) if groups is None else np.unique(groups, return_inverse=True)[1]
    return Units(seed.true, seed.predicted, unit, np.ones(unit.max() + 1))


def _count_changed(aligned: Aligned, groups: Groups | None) -> int:
    """The number of paired samples, or of groups, on which the seeds do not all agree."""
    changed = np.any([seed.predicted != aligned.after[0].predicted for seed in aligned.seeds], axis=0)
    return int(changed.sum()) if groups is None else len(np.unique(groups.codes[changed]))


def _mean_cost(units: Units, class_weights: np.ndarray, costs: Costs) -> Jackknife:
    class_count = len(class_weights)
    cells, cell_of = np.unique(units.true * class_count + units.predicted, return_inverse=True)
    pairs = [divmod(cell, class_count) for cell in cells.tolist()]
    cell_cost = np.array([costs.get(pair, float(pair[0] != pair[1])) for pair in pairs])
    weight = class_weights[units.true]
    unit_cost = np.bincount(units.unit, weight * cell_cost[cell_of])
    unit_size = np.bincount(units.unit, weight)
    total_cost, total_size = units.repeats @ unit_cost, units.repeats @ unit_size
    value = total_cost / total_size
    return Jackknife(value, _ratio(total_cost - unit_cost, total_size - unit_size) - value, units.repeats)


def _mean_over_classes(units: Units, class_weights: np.ndarray, metric: str) -> Jackknife:
    """The mean recall or F1 of the classes whose weight is not 0.

    Recall is correct / labelled, and F1 is 2 correct / (labelled + predicted). So each sample adds to the ratio of
    its label, and for F1 also to the denominator of its prediction. Leaving a unit out moves only those classes.
    """
    class_count = len(class_weights)
    weight = class_weights[units.true]
    hit = np.where(units.true == units.predicted, weight, 0)
    classes, unit, numerator, denominator = units.true, units.unit, hit, weight
    if metric == "macro_f1":
        classes = np.concatenate([units.true, units.predicted])
        unit = np.tile(units.unit, 2)
        numerator = np.tile(hit, 2)
        denominator = np.tile(weight, 2)

    entries, entry_of = np.unique(unit * class_count + classes, return_inverse=True)
    entry_unit, entry_class = np.divmod(entries, class_count)
    entry_numerator = np.bincount(entry_of, numerator)
    entry_denominator = np.bincount(entry_of, denominator)
    class_numerator = np.bincount(entry_class, entry_numerator * units.repeats[entry_unit], class_count)
    class_denominator = np.bincount(entry_class, entry_denominator * units.repeats[entry_unit], class_count)

    scores = _ratio(class_numerator, class_denominator)
    without = _ratio(class_numerator[entry_class] - entry_numerator, class_denominator[entry_class] - entry_denominator)
    scored_classes = np.count_nonzero(class_weights)
    moves = np.bincount(entry_unit, without - scores[entry_class]) / scored_classes
    return Jackknife(scores.sum() / scored_classes, moves, units.repeats)


def _ratio(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    """The ratio, or 0 where nothing is left to divide by, as scikit-learn scores an empty class."""
    return np.divide(numerator, denominator, out=np.zeros(len(numerator)), where=denominator > 1e-9)
