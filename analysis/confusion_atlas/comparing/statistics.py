"""Whether shares changed between two models: on the same samples or on others, over seeds and over groups."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace

import numpy as np
import scipy

from confusion_atlas.graphs.significance import LEVEL, at_least, wilson

POWER = 0.8
"""The customary power at which a drop is called detectable."""
PRIOR_DEGREES_OF_FREEDOM = 10
"""The weight of the other classes in one class's variance between seeds.

Two seeds a side give two degrees of freedom, with which no class among a hundred could ever be named.
"""


@dataclass(frozen=True)
class Tally:
    """The hits and the number of samples in each row of a table, on both sides, each shaped (seeds, rows).

    The other fields are shaped (rows,). Where the samples are paired, ``gained`` and ``lost`` count those that became
    a hit and those that ceased to be one, as a mean over the seeds. Where they come in groups, ``group_error`` is the
    cluster-robust standard error of the change, from that many ``groups``, of which ``changed_groups`` changed.
    """

    hits_before: np.ndarray
    size_before: np.ndarray
    hits_after: np.ndarray
    size_after: np.ndarray
    gained: np.ndarray | None = None
    lost: np.ndarray | None = None
    group_error: np.ndarray | None = None
    groups: np.ndarray | None = None
    changed_groups: np.ndarray | None = None

    @classmethod
    def concatenate(cls, tallies: Sequence["Tally"]) -> "Tally":
        """The rows of all the tallies, one after another."""
        arrays = [tally._arrays() for tally in tallies]
        return cls(**{name: np.concatenate([part[name] for part in arrays], axis=-1) for name in arrays[0]})

    def map(self, function: Callable[[np.ndarray], np.ndarray]) -> "Tally":
        return Tally(**{name: function(array) for name, array in self._arrays().items()})

    def take(self, rows: np.ndarray) -> "Tally":
        return self.map(lambda array: array[..., rows])

    def without_groups(self) -> "Tally":
        return replace(self, group_error=None, groups=None, changed_groups=None)

    def _arrays(self) -> dict[str, np.ndarray]:
        arrays = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: array for name, array in arrays.items() if array is not None}

    @property
    def shares_before(self) -> np.ndarray:
        return self.hits_before / self.size_before

    @property
    def shares_after(self) -> np.ndarray:
        return self.hits_after / self.size_after

    @property
    def comparable(self) -> np.ndarray:
        """Which rows have samples in every seed."""
        return np.concatenate([self.size_before, self.size_after]).min(axis=0) > 0

    @property
    def informative(self) -> np.ndarray:
        """The count on which a row's exact test rests: its discordant pairs, or else the smaller margin."""
        if self.gained is not None and self.lost is not None:
            return self.gained + self.lost
        hits = self.hits_before.mean(axis=0) + self.hits_after.mean(axis=0)
        size = self.size_before.mean(axis=0) + self.size_after.mean(axis=0)
        return np.minimum(hits, size - hits)


@dataclass(frozen=True)
class Estimate:
    """For each row: both figures, the 95% interval of the change, and the one-sided p of a fall and of a rise."""

    before: np.ndarray
    after: np.ndarray
    low: np.ndarray
    high: np.ndarray
    p_fall: np.ndarray
    p_rise: np.ndarray

    @classmethod
    def untested(cls, before: np.ndarray, after: np.ndarray) -> "Estimate":
        unknown = np.full(len(before), np.nan)
        return cls(before, after, unknown, unknown, unknown, unknown)

    @property
    def change(self) -> np.ndarray:
        return self.after - self.before

    @property
    def p(self) -> np.ndarray:
        """The two-sided p."""
        return np.minimum(2 * np.minimum(self.p_fall, self.p_rise), 1)

    def widened(self, other: "Estimate") -> "Estimate":
        """The estimate under which a change must pass both tests."""
        return replace(
            self,
            low=np.minimum(self.low, other.low),
            high=np.maximum(self.high, other.high),
            p_fall=np.maximum(self.p_fall, other.p_fall),
            p_rise=np.maximum(self.p_rise, other.p_rise),
        )


def estimate_changes(tally: Tally, pool_seeds: bool = False) -> Estimate:
    """The change in each row's share, by McNemar's exact test on the same samples and otherwise by Fisher's.

    With several seeds a change must also stand out from their spread, and with groups from theirs. ``pool_seeds``
    says that the rows are disjoint, as classes are, and so are evidence of each other's spread between seeds.
    """
    estimate = _fisher(tally) if tally.gained is None else _mcnemar(tally)
    if spread := _seed_spread(tally, pool_seeds):
        estimate = estimate.widened(t_test(estimate.before, estimate.after, *spread))
    if tally.group_error is not None and tally.groups is not None:
        by_group = cluster_test(estimate.before, estimate.after, tally.group_error, tally.groups, tally.changed_groups)
        estimate = estimate.widened(by_group)
    return replace(estimate, low=np.maximum(estimate.low, -1), high=np.minimum(estimate.high, 1))


def t_test(before: np.ndarray, after: np.ndarray, error: np.ndarray, degrees_of_freedom: np.ndarray | int) -> Estimate:
    """Student's test and interval of a change with that standard error."""
    change = after - before
    t = change / np.maximum(error, np.finfo(float).eps)
    half_width = scipy.special.stdtrit(degrees_of_freedom, 1 - LEVEL / 2) * error
    p_fall = scipy.special.stdtr(degrees_of_freedom, t)
    p_rise = scipy.special.stdtr(degrees_of_freedom, -t)
    return Estimate(before, after, change - half_width, change + half_width, p_fall, p_rise)


def cluster_test(
    before: np.ndarray, after: np.ndarray, error: np.ndarray, groups: np.ndarray, changed_groups: np.ndarray | None
) -> Estimate:
    """The t-test of a change whose standard error comes from the spread between independent groups.

    One group allows no test. And where k groups changed, equal models have all of them fall with a probability of
    2⁻ᵏ, so no p is smaller than that, however well those few agree.
    """
    estimate = t_test(before, after, np.where(groups > 1, error, np.inf), np.maximum(groups - 1, 1))
    least_p = 0.5 ** (groups if changed_groups is None else changed_groups)
    return replace(estimate, p_fall=np.maximum(estimate.p_fall, least_p), p_rise=np.maximum(estimate.p_rise, least_p))


def variance_between_seeds(before: np.ndarray, after: np.ndarray) -> tuple[np.ndarray, int]:
    """The pooled variance of figures shaped (seeds, rows), and its degrees of freedom, which must not be 0."""
    degrees_of_freedom = len(before) + len(after) - 2
    squares = len(before) * before.var(axis=0) + len(after) * after.var(axis=0)
    return squares / degrees_of_freedom, degrees_of_freedom


def detectable_fall(tally: Tally, level: float, pool_seeds: bool = False) -> np.ndarray:
    """The fall of each share that a one-sided test at ``level`` finds four times in five. Infinite where none is.

    With groups it is the fall in which whole groups break, which is the hardest to find.
    """
    before = tally.shares_before.mean(axis=0)
    units = tally
    if tally.groups is not None:
        group_size = tally.size_after.mean(axis=0) / tally.groups
        units = tally.without_groups().map(lambda counts: counts / group_size)
    z_level, z_power = scipy.special.ndtri([1 - level, POWER])
    size = units.size_after.mean(axis=0)
    if units.gained is None or units.lost is None:
        # On the arcsine scale, a share's standard error depends on its size alone.
        step = (z_level + z_power) * np.sqrt(1 / size + 1 / units.size_before.mean(axis=0)) / 2
        angle = np.arcsin(np.sqrt(before)) - step
        fall = np.where(angle > 0, before - np.sin(angle) ** 2 + 1 / size, np.inf)
    else:
        net_beyond_chance = np.maximum(abs(units.gained - units.lost) - np.sqrt(units.informative), 0)
        flips = units.informative - net_beyond_chance
        # Beside the pairs that flip either way, d more break. Solve d - slack = z_level * sqrt(flips + d) for d.
        slack = 1 + z_power * np.sqrt(flips)
        broken = slack + z_level**2 / 2 + z_level * np.sqrt(z_level**2 / 4 + flips + slack)
        fall = np.where(flips > 0, broken, np.ceil(-np.log2(level))) / size
    if spread := _seed_spread(tally, pool_seeds):
        error, degrees_of_freedom = spread
        fall = np.maximum(fall, (scipy.special.stdtrit(degrees_of_freedom, 1 - level) + z_power) * error)
    return np.where(fall <= before, fall, np.inf)


def _mcnemar(tally: Tally) -> Estimate:
    """McNemar's exact test, with the interval of Bonett and Price (2012)."""
    assert tally.gained is not None and tally.lost is not None
    size = tally.size_after[0] + 2
    up = (tally.gained + 1) / size
    down = (tally.lost + 1) / size
    half_width = scipy.special.ndtri(1 - LEVEL / 2) * np.sqrt((up + down - (up - down) ** 2) / size)
    gained, lost = np.rint(tally.gained), np.rint(tally.lost)
    return Estimate(
        before=tally.shares_before.mean(axis=0),
        after=tally.shares_after.mean(axis=0),
        low=up - down - half_width,
        high=up - down + half_width,
        p_fall=at_least(lost, gained + lost, 0.5),
        p_rise=at_least(gained, gained + lost, 0.5),
    )


def _fisher(tally: Tally) -> Estimate:
    """Fisher's exact test, with the interval of Newcombe (1998)."""
    before, after = tally.shares_before.mean(axis=0), tally.shares_after.mean(axis=0)
    counts = tally.without_groups().map(lambda by_seed: np.rint(by_seed.mean(axis=0)))
    low_before, high_before = wilson(counts.hits_before, counts.size_before)
    low_after, high_after = wilson(counts.hits_after, counts.size_after)
    all_samples = counts.size_before + counts.size_after
    all_hits = counts.hits_before + counts.hits_after
    # Most confusions have the same few small tables, and the hypergeometric distribution is slow.
    tables = np.stack([counts.hits_after, all_samples, all_hits, counts.size_after])
    (hits, *margins), table_of_row = np.unique(tables, axis=1, return_inverse=True)
    return Estimate(
        before=before,
        after=after,
        low=after - before - np.hypot(after - low_after, high_before - before),
        high=after - before + np.hypot(high_after - after, before - low_before),
        p_fall=scipy.stats.hypergeom.cdf(hits, *margins)[table_of_row.ravel()],
        p_rise=scipy.stats.hypergeom.sf(hits - 1, *margins)[table_of_row.ravel()],
    )


def _seed_spread(tally: Tally, pool_seeds: bool) -> tuple[np.ndarray, int] | None:
    """The standard error of each change between seeds, and its degrees of freedom, moderated as by Smyth (2004)."""
    before, after = tally.shares_before, tally.shares_after
    if len(before) + len(after) == 2 or not before.size:
        return None
    variance, degrees_of_freedom = variance_between_seeds(before, after)
    size = tally.size_after.mean(axis=0)
    share = np.concatenate([before, after]).mean(axis=0)
    binomial_variance = (share * (1 - share) + 1 / size) / size
    prior_variance = binomial_variance * np.mean(variance / binomial_variance)
    prior_weight = min(PRIOR_DEGREES_OF_FREEDOM, degrees_of_freedom * (len(size) - 1)) if pool_seeds else 0
    variance = (degrees_of_freedom * variance + prior_weight * prior_variance) / (degrees_of_freedom + prior_weight)
    # Seeds that happen to agree to the sample have not shown that there is less noise than that of rounding.
    variance = np.maximum(variance, 1 / size**2 / 12)
    return np.sqrt(variance * (1 / len(before) + 1 / len(after))), degrees_of_freedom + prior_weight
