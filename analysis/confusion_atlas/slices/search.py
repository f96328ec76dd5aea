"""The slices in which a model does worse than on the same classes elsewhere.

A slice and a class make a 2×2 table: inside the slice or outside it, and wrong or right. Each table is tested alone
(Fisher), and each slice's tables together, with the classes as strata (Cochran–Mantel–Haenszel).
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy

from confusion_atlas.graphs.significance import LEVEL, false_discovery_rates
from confusion_atlas.views.slicing import FEWEST_SAMPLES, Slices, Slicing

ALL_CLASSES = -1
COLUMNS = ["column", "value", "class", "samples", "errors", "accuracy", "accuracy_elsewhere", "q", "leading"]
_NO_ROWS = pd.DataFrame(columns=COLUMNS).astype({"class": int, "samples": int, "q": float, "leading": bool})
_STANDS_OUT_Z = 3.3
"""Standard errors by which a class must suffer more than the slice's other classes to be reported beside the slice.

It is a two-sided p of 0.001.
"""

_Tests = dict[str, np.ndarray]
"""The columns of a table with a row for each test. They are plain arrays, since most searches find nothing."""


@dataclass(frozen=True)
class Search:
    """``found`` has the ``COLUMNS`` of the significant slices, the clearest first.

    ``class`` is an index, or ``ALL_CLASSES``. ``accuracy_elsewhere`` is that of the same classes, in the same
    proportions, outside the slice. A row is ``leading`` unless another row explains the same errors better.
    ``tests`` is the size of the family: with none, nothing could have been found.
    """

    found: pd.DataFrame
    tests: int


def search(slices: Slices, true: np.ndarray, correct: np.ndarray, level: float = LEVEL) -> Search:
    """The slices that are significantly worse, over all classes or within one, at a false discovery rate of ``level``.

    Both kinds of test hold each class's number of errors fixed, so a slice is never blamed for its classes.
    """
    true = np.asarray(true, np.int64)
    wrong = ~np.asarray(correct, bool)
    parts = []
    stratified_tests = class_tests = 0
    for column, slicing in enumerate(slices.columns):
        tables = _ContingencyTables(slicing, true, wrong)
        stratified = tables.test_over_classes()
        by_class, testable = tables.test_each_class(level)
        stratified_tests += len(stratified["p"])
        class_tests += testable
        for part in (stratified, by_class):
            parts.append(part | {"column": np.full(len(part["p"]), column)})
    family_size = stratified_tests + class_tests
    if not family_size:
        return Search(_NO_ROWS.copy(), 0)

    tests = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    tests["q"] = _weighted_q_values(tests, stratified_tests, class_tests)
    significant = tests["q"] <= level
    if not significant.any():
        return Search(_NO_ROWS.copy(), family_size)

    rows = pd.DataFrame(tests)[significant]
    rows = rows.sort_values(["q", "p", "z"], ascending=[True, True, False], ignore_index=True)
    slicings = [slices.columns[column] for column in rows["column"]]
    named = rows.assign(
        column=[slicing.column for slicing in slicings],
        value=[slicing.values[index] for slicing, index in zip(slicings, rows["slice"], strict=True)],
        accuracy=1 - rows["errors"] / rows["samples"],
        leading=_leading(rows, slices.columns, bonferroni_level=level / max(stratified_tests, 1)),
    )
    return Search(named[COLUMNS].astype({"samples": int, "errors": int}), family_size)


def _weighted_q_values(tests: _Tests, stratified_tests: int, class_tests: int) -> np.ndarray:
    """The q-values when each kind of test has half of the family's weight (Genovese, Roeder and Wasserman 2006).

    Otherwise the tests within a thousand classes would drown those over all of them.
    """
    family_size = stratified_tests + class_tests
    kinds = 2 if stratified_tests and class_tests else 1
    tests_of_its_kind = np.where(tests["class"] == ALL_CLASSES, stratified_tests, class_tests)
    weighted_p = tests["p"] * (kinds * tests_of_its_kind) / family_size
    return false_discovery_rates(weighted_p, family_size)


def excess_chance(excess: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """The probability that a sum of hypergeometric counts exceeds its mean by ``excess`` or more.

    This is the Cochran–Mantel–Haenszel statistic, but with a Poisson tail of the same variance. Such a sum is
    one of Bernoulli trials and never more skewed than that, while a normal tail is far too thin for rare errors.
    """
    above_mean = (excess > 1e-9) & (variance > 0)
    poisson_mean = np.maximum(variance, 0)
    poisson_count = np.where(above_mean, variance + excess, 1)
    return np.where(above_mean, scipy.special.gammainc(poisson_count, poisson_mean), 1.0)


class _ContingencyTables:
    """One column's 2×2 tables. ``class_samples`` and ``class_errors`` are by class, all else by (slice, class).

    ``samples`` and ``errors`` are those inside the slice. ``excess`` is how far the errors lie above their mean, and
    ``variance`` is theirs, under the null hypothesis that a class's errors fall on its samples at random.
    """

    def __init__(self, slicing: Slicing, true: np.ndarray, wrong: np.ndarray) -> None:
        self.class_samples = np.bincount(true).astype(float)
        self.class_errors = np.bincount(true, wrong)
        classes = len(self.class_samples)
        self.samples = slicing.totals(None, true, classes)
        self.errors = slicing.totals(wrong, true, classes)
        self.samples_outside = self.class_samples - self.samples
        self.errors_outside = self.class_errors - self.errors

        error_rate = self.class_errors / np.maximum(self.class_samples, 1)
        self.excess = self.errors - self.samples * error_rate
        self.variance = (
            self.samples * self.samples_outside * error_rate * (1 - error_rate) / np.maximum(self.class_samples - 1, 1)
        )
        # A class that lies wholly in the slice has no elsewhere, and counts as no different.
        error_rate_outside = self.errors_outside / np.maximum(self.samples_outside, 1)
        self.accuracy_elsewhere = 1 - np.where(self.samples_outside > 0, error_rate_outside, error_rate)

    def test_over_classes(self) -> _Tests:
        """The stratified test of each slice that can differ at all.

        ``p_without_worst`` is that of the same test without the class that has the largest excess.
        """
        slices = np.flatnonzero(self.variance.sum(1) > 0)
        samples = self.samples[slices]
        excess = self.excess[slices].sum(1)
        variance = self.variance[slices].sum(1)
        worst = (slices, self.excess[slices].argmax(1))
        return {
            "slice": slices,
            "class": np.full(len(slices), ALL_CLASSES),
            "samples": samples.sum(1),
            "errors": self.errors[slices].sum(1),
            "accuracy_elsewhere": (samples * self.accuracy_elsewhere[slices]).sum(1) / samples.sum(1),
            "p": excess_chance(excess, variance),
            "z": excess / np.sqrt(variance),
            "p_without_worst": excess_chance(excess - self.excess[worst], variance - self.variance[worst]),
            "z_beyond_others": np.full(len(slices), np.nan),
        }

    def test_each_class(self, level: float) -> tuple[_Tests, int]:
        """Fisher's exact test of single tables, and how many tables count as tests.

        A table within one standard deviation of its mean counts, but is not worth its slow p.
        """
        testable = self._testable(level)
        tables = np.nonzero(testable & (self.excess > np.sqrt(self.variance)))
        slices, classes = tables
        samples, errors = self.samples[tables], self.errors[tables]
        arguments = np.stack([errors - 1, self.class_samples[classes], self.class_errors[classes], samples])
        distinct_arguments, argument_index = np.unique(arguments, axis=1, return_inverse=True)
        tests = {
            "slice": slices,
            "class": classes,
            "samples": samples,
            "errors": errors,
            "accuracy_elsewhere": self.accuracy_elsewhere[tables],
            "p": scipy.stats.hypergeom.sf(*distinct_arguments)[argument_index.ravel()],
            "z": self.excess[tables] / np.sqrt(self.variance[tables]),
            "p_without_worst": np.full(len(slices), np.nan),
            "z_beyond_others": self._z_beyond_others(slices, classes),
        }
        return tests, int(testable.sum())

    def _testable(self, level: float) -> np.ndarray:
        """Which tables have enough samples, and margins that allow a p of ``level`` or less (Tarone 1990)."""
        candidates = (self.variance > 0) & (self.samples >= FEWEST_SAMPLES)
        _, classes = np.nonzero(candidates)
        samples = self.samples[candidates]
        class_samples, class_errors = self.class_samples[classes], self.class_errors[classes]
        max_errors = np.minimum(samples, class_errors)
        log_least_p = (
            _log_choose(class_errors, max_errors)
            + _log_choose(class_samples - class_errors, samples - max_errors)
            - _log_choose(class_samples, samples)
        )
        testable = np.zeros_like(candidates)
        testable[candidates] = log_least_p <= np.log(level)
        return testable

    def _z_beyond_others(self, slices: np.ndarray, classes: np.ndarray) -> np.ndarray:
        """How far each table's log odds ratio lies above that of its slice's other classes, in standard errors.

        The other classes are pooled as Mantel and Haenszel do. A half is added to every count, so that none is zero.
        """
        tables = (slices, classes)
        # The textbook's cells: wrong and right inside the slice, then wrong and right outside it.
        a = self.errors
        b = self.samples - self.errors
        c = self.errors_outside
        d = self.samples_outside - self.errors_outside
        numerators = a * d / np.maximum(self.class_samples, 1)
        denominators = b * c / np.maximum(self.class_samples, 1)
        others_numerator = numerators.sum(1)[slices] - numerators[tables] + 0.5
        others_denominator = denominators.sum(1)[slices] - denominators[tables] + 0.5

        a, b, c, d = (cell[tables] + 0.5 for cell in (a, b, c, d))
        log_ratio = np.log(a * d * others_denominator / (b * c * others_numerator))
        variance = 1 / a + 1 / b + 1 / c + 1 / d + 1 / others_numerator + 1 / others_denominator
        return log_ratio / np.sqrt(variance)


def _log_choose(total: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """The logarithm of the binomial coefficient."""
    return -np.log1p(total) - scipy.special.betaln(total - chosen + 1, chosen + 1)


def _leading(rows: pd.DataFrame, columns: list[Slicing], bonferroni_level: float) -> np.ndarray:
    """Which of the significant ``rows``, the clearest first, are not explained by another."""
    over_classes = (rows["class"] == ALL_CLASSES).to_numpy()
    slice_of_row = pd.MultiIndex.from_frame(rows[["column", "slice"]])

    # One class's trouble is not the whole slice's.
    has_failing_class = slice_of_row.isin(slice_of_row[~over_classes])
    fails_without_worst = (rows["p_without_worst"] <= bonferroni_level).to_numpy()
    slice_leads = over_classes & (fails_without_worst | ~has_failing_class)

    # The whole slice's trouble is not one class's.
    in_leading_slice = slice_of_row.isin(slice_of_row[slice_leads])
    stands_out = (rows["z_beyond_others"] > _STANDS_OUT_Z).to_numpy()
    class_leads = ~over_classes & (stands_out | ~in_leading_slice)

    # Of a column's overlapping bands, the clearest leads. A band of all classes covers each that does not stand out.
    leading = slice_leads | class_leads
    reported_cells: dict[tuple[int, int], np.ndarray] = {}
    for row, column, index, class_ in rows.loc[leading, ["column", "slice", "class"]].itertuples():
        cells = columns[column].members[index]
        no_cells = np.zeros_like(cells)
        reported = reported_cells.get((column, class_), no_cells)
        covered = reported
        if not stands_out[row]:
            covered = reported | reported_cells.get((column, ALL_CLASSES), no_cells)
        if (cells & covered).any():
            leading[row] = False
        else:
            reported_cells[column, class_] = reported | cells
    return leading
