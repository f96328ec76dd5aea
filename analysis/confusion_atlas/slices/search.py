"""The slices in which a model does worse than on the same classes elsewhere."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy

from confusion_atlas.graphs.significance import LEVEL, false_discovery_rates
from confusion_atlas.views.slicing import FEWEST_SAMPLES, Slices, Slicing

ALL_CLASSES = -1
COLUMNS = ["column", "value", "class", "samples", "errors", "accuracy", "accuracy_elsewhere", "q", "leading"]
_NOTHING = pd.DataFrame(columns=COLUMNS).astype({"class": int, "samples": int, "q": float, "leading": bool})
_STANDS_OUT = 3.3
"""Standard errors by which a class must suffer more than the slice's other classes to be news of its own."""


@dataclass(frozen=True)
class Search:
    """``found`` has the ``COLUMNS`` of the significant slices, the clearest first.

    ``class`` is an index, or ``ALL_CLASSES``. ``accuracy_elsewhere`` is that of the same classes, in the same
    proportions, outside the slice. A row is ``leading`` unless another row tells the same story better.
    With no ``tests``, nothing could have been found.
    """

    found: pd.DataFrame
    tests: int


def search(slices: Slices, true: np.ndarray, correct: np.ndarray, level: float = LEVEL) -> Search:
    """Test every slice over all classes and within each, as one family with a false discovery rate of ``level``.

    Both kinds of test hold each class's number of errors fixed, so a slice is never blamed for its classes.
    Each kind has half of the family's weight (Genovese, Roeder and Wasserman 2006): otherwise the tests within
    a thousand classes would drown those over all of them.
    """
    true, wrong = np.asarray(true, np.int64), ~np.asarray(correct, bool)
    size, missed = np.bincount(true).astype(float), np.bincount(true, wrong)
    parts, overall, within = [], 0, 0
    for at, slicing in enumerate(slices.columns):
        tables = _Tables(slicing.totals(None, true, len(size)), slicing.totals(wrong, true, len(size)), size, missed)
        across, (inside, tests) = tables.across(), tables.within(level)
        parts += [part | {"column": np.full(len(part["p"]), at)} for part in (across, inside)]
        overall, within = overall + len(across["p"]), within + tests
    if not overall + within:
        return Search(_NOTHING.copy(), 0)

    tested = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    share = np.where(tested["class"] == ALL_CLASSES, overall, within) * (bool(overall) + bool(within))
    q = false_discovery_rates(tested["p"] * share / (overall + within), overall + within)
    if not (q <= level).any():
        return Search(_NOTHING.copy(), overall + within)
    rows = pd.DataFrame(tested | {"q": q})
    rows = rows[rows["q"] <= level].sort_values(["q", "p", "z"], ascending=[True, True, False], ignore_index=True)
    found = rows.assign(
        column=[slices.columns[at].column for at in rows["column"]],
        value=[slices.columns[at].values[own] for at, own in zip(rows["column"], rows["slice"], strict=True)],
        accuracy=1 - rows["errors"] / rows["samples"],
        leading=_leading(rows, slices.columns, level / max(overall, 1)),
    )
    return Search(found[COLUMNS].astype({"samples": int, "errors": int}), overall + within)


def excess_chance(excess: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """The probability that a sum of hypergeometric counts exceeds its mean by ``excess`` or more.

    This is the Cochran–Mantel–Haenszel statistic, but with a Poisson tail of the same variance. Such a sum is
    one of Bernoulli trials and never more skewed than that, while a normal tail is far too thin for rare errors.
    """
    above = (excess > 1e-9) & (variance > 0)
    return np.where(above, scipy.special.gammainc(np.where(above, variance + excess, 1), np.maximum(variance, 0)), 1.0)


class _Tables:
    """A column's 2×2 tables: ``samples`` and ``errors`` by slice and class, and the same for whole classes."""

    def __init__(self, samples: np.ndarray, errors: np.ndarray, size: np.ndarray, missed: np.ndarray) -> None:
        self.samples, self.errors, self.size, self.missed = samples, errors, size, missed
        rate, others = missed / np.maximum(size, 1), size - samples
        self.excess = errors - samples * rate
        self.variance = samples * others * rate * (1 - rate) / np.maximum(size - 1, 1)
        # A class that lies wholly in the slice has no elsewhere, and counts as no different.
        self.elsewhere = 1 - np.where(others > 0, (missed - errors) / np.maximum(others, 1), rate)

    def across(self) -> dict[str, np.ndarray]:
        at = np.flatnonzero(self.variance.sum(1) > 0)
        samples, excess, variance = self.samples[at], self.excess[at], self.variance[at]
        worst = np.arange(len(at)), excess.argmax(1)
        return {
            "slice": at,
            "class": np.full(len(at), ALL_CLASSES),
            "samples": samples.sum(1),
            "errors": self.errors[at].sum(1),
            "accuracy_elsewhere": (samples * self.elsewhere[at]).sum(1) / samples.sum(1),
            "p": excess_chance(excess.sum(1), variance.sum(1)),
            "z": excess.sum(1) / np.sqrt(variance.sum(1)),
            "p_without_worst": excess_chance(excess.sum(1) - excess[worst], variance.sum(1) - variance[worst]),
            "beyond_others": np.full(len(at), np.nan),
        }

    def within(self, level: float) -> tuple[dict[str, np.ndarray], int]:
        """Fisher's exact test of the tables that stand a chance, and the number of tests.

        A table whose margins allow no p below ``level`` is no test (Tarone 1990).
        """
        at, own = np.nonzero((self.variance > 0) & (self.samples >= FEWEST_SAMPLES))
        samples, size, missed = self.samples[at, own], self.size[own], self.missed[own]
        most = np.minimum(samples, missed)
        least_p = _log_choose(missed, most) + _log_choose(size - missed, samples - most) - _log_choose(size, samples)
        testable = least_p <= np.log(level)
        kept = testable & (self.excess[at, own] > np.sqrt(self.variance[at, own]))
        at, own, samples, size, missed = (part[kept] for part in (at, own, samples, size, missed))
        errors = self.errors[at, own]
        margins, which = np.unique(np.stack([errors - 1, size, missed, samples]), axis=1, return_inverse=True)
        rows = {
            "slice": at,
            "class": own,
            "samples": samples,
            "errors": errors,
            "accuracy_elsewhere": self.elsewhere[at, own],
            "p": scipy.stats.hypergeom.sf(*margins)[which.ravel()],
            "z": self.excess[at, own] / np.sqrt(self.variance[at, own]),
            "p_without_worst": np.full(len(at), np.nan),
            "beyond_others": self._beyond_others(at, own),
        }
        return rows, int(testable.sum())

    def _beyond_others(self, at: np.ndarray, own: np.ndarray) -> np.ndarray:
        """How far a class's log odds ratio lies above the other classes' (Mantel–Haenszel), in standard errors."""
        a, b, c = self.errors, self.samples - self.errors, self.missed - self.errors
        d, size = self.size - self.samples - c, np.maximum(self.size, 1)
        worse, better = (part.sum(1)[at] - part[at, own] + 0.5 for part in (a * d / size, b * c / size))
        a, b, c, d = (part[at, own] + 0.5 for part in (a, b, c, d))
        return np.log(a * d * better / (b * c * worse)) / np.sqrt(sum(1 / part for part in (a, b, c, d, worse, better)))


def _log_choose(total: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    return -np.log1p(total) - scipy.special.betaln(total - chosen + 1, chosen + 1)


def _leading(rows: pd.DataFrame, columns: list[Slicing], strict: float) -> np.ndarray:
    """One class's trouble is not the whole slice's, nor the reverse, and of overlapping bands the clearest leads."""
    whole, place = (rows["class"] == ALL_CLASSES).to_numpy(), pd.MultiIndex.from_frame(rows[["column", "slice"]])
    general = whole & ((rows["p_without_worst"] <= strict).to_numpy() | ~place.isin(place[~whole]))
    leading = general | (~whole & (~place.isin(place[general]) | (rows["beyond_others"] > _STANDS_OUT).to_numpy()))
    told: dict[tuple[int, int], np.ndarray] = {}
    for row, column, at, own in rows.loc[leading, ["column", "slice", "class"]].itertuples():
        cells = columns[column].members[at]
        seen = told.setdefault((column, own), np.zeros_like(cells))
        # A class in a band that overlaps a bad band of all classes is part of that story.
        shared = told.get((column, ALL_CLASSES), seen) & (rows.at[row, "beyond_others"] <= _STANDS_OUT)
        leading[row] = not (cells & (seen | shared)).any()
        seen |= cells & leading[row]
    return leading
