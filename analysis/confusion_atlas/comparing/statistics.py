"""Whether shares changed between two models: on the same samples, on different ones, or over training seeds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import scipy

from confusion_atlas.graphs.significance import LEVEL, at_least, wilson

POWER = 0.8
BORROWED_FREEDOM = 10
"""How many degrees of freedom a group's spread between seeds takes from the other groups of its family."""


@dataclass(frozen=True)
class Tally:
    """The hits in some groups of samples, and the groups' sizes, each (seeds, groups).

    Where the samples are the same, ``gained`` and ``lost`` count for each group those that became a hit and those
    that ceased to be one, as a mean over the seeds.
    """

    before: np.ndarray
    of_before: np.ndarray
    after: np.ndarray
    of_after: np.ndarray
    gained: np.ndarray | None = None
    lost: np.ndarray | None = None

    @classmethod
    def joined(cls, tallies: Sequence["Tally"], join: Callable[[list[np.ndarray]], np.ndarray]) -> "Tally":
        """Each field is ``join`` of the tallies' own."""
        fields = [name for name, part in vars(tallies[0]).items() if part is not None]
        return cls(**{name: join([getattr(tally, name) for tally in tallies]) for name in fields})

    def take(self, groups: np.ndarray) -> "Tally":
        return self.joined([self], lambda parts: parts[0][..., groups])

    @property
    def comparable(self) -> np.ndarray:
        return np.concatenate([self.of_before, self.of_after]).min(0) > 0

    @property
    def moves(self) -> np.ndarray:
        """The count on which a group's exact test rests. With few of them it cannot be significant."""
        if self.gained is not None and self.lost is not None:
            return self.gained + self.lost
        hits = self.before.mean(0) + self.after.mean(0)
        return np.minimum(hits, self.of_before.mean(0) + self.of_after.mean(0) - hits)


@dataclass(frozen=True)
class Shifts:
    """For each group: both shares, the 95% interval of their difference, and the one-sided p of a fall and a rise."""

    before: np.ndarray
    after: np.ndarray
    low: np.ndarray
    high: np.ndarray
    fall: np.ndarray
    rise: np.ndarray

    @property
    def p(self) -> np.ndarray:
        return np.minimum(2 * np.minimum(self.fall, self.rise), 1)


def shifts(tally: Tally, disjoint: bool = False) -> Shifts:
    """McNemar's exact test on the same samples, and otherwise Fisher's.

    With several seeds a change must pass that test and also stand out from their spread. ``disjoint`` groups,
    such as classes, are evidence of each other's spread.
    """
    before, after = (tally.before / tally.of_before).mean(0), (tally.after / tally.of_after).mean(0)
    if tally.gained is None or tally.lost is None:
        low, high, fall, rise = _fisher(tally, before, after)
    else:
        low, high, fall, rise = _mcnemar(tally.gained, tally.lost, tally.of_after[0])
    if spread := _seed_spread(tally, disjoint):
        error, freedom = spread
        t, half = (after - before) / error, scipy.special.stdtrit(freedom, 1 - LEVEL / 2) * error
        low, high = np.minimum(low, after - before - half), np.maximum(high, after - before + half)
        fall, rise = (
            np.maximum(fall, scipy.special.stdtr(freedom, t)),
            np.maximum(rise, scipy.special.stdtr(freedom, -t)),
        )
    return Shifts(before, after, np.maximum(low, -1), np.minimum(high, 1), fall, rise)


def detectable_fall(tally: Tally, level: float, disjoint: bool = False) -> np.ndarray:
    """The fall of each share that a one-sided test at ``level`` finds four times in five. Infinite where none is."""
    z, luck = scipy.special.ndtri([1 - level, POWER])
    before, size = (tally.before / tally.of_before).mean(0), tally.of_after.mean(0)
    if tally.gained is None or tally.lost is None:
        step = (z + luck) * np.sqrt(1 / size + 1 / tally.of_before.mean(0)) / 2
        angle = np.arcsin(np.sqrt(before)) - step
        fall = np.where(angle > 0, before - np.sin(angle) ** 2 + 1 / size, np.inf)
    else:
        # Beside the samples that flip either way, d more break: d - slack = z * sqrt(flips + d).
        flips = tally.moves - np.maximum(abs(tally.gained - tally.lost) - np.sqrt(tally.moves), 0)
        slack = 1 + luck * np.sqrt(flips)
        broken = slack + z**2 / 2 + z * np.sqrt(z**2 / 4 + flips + slack)
        fall = np.where(flips > 0, broken, np.ceil(-np.log2(level))) / size
    if spread := _seed_spread(tally, disjoint):
        fall = np.maximum(fall, (scipy.special.stdtrit(spread[1], 1 - level) + luck) * spread[0])
    return np.where(fall <= before, fall, np.inf)


def _mcnemar(gained: np.ndarray, lost: np.ndarray, size: np.ndarray) -> tuple[np.ndarray, ...]:
    """With the interval of Bonett and Price (2012)."""
    up, down = (gained + 1) / (size + 2), (lost + 1) / (size + 2)
    half = scipy.special.ndtri(1 - LEVEL / 2) * np.sqrt((up + down - (up - down) ** 2) / (size + 2))
    gained, lost = np.rint(gained), np.rint(lost)
    return up - down - half, up - down + half, at_least(lost, gained + lost, 0.5), at_least(gained, gained + lost, 0.5)


def _fisher(tally: Tally, before: np.ndarray, after: np.ndarray) -> tuple[np.ndarray, ...]:
    """With the interval of Newcombe (1998)."""
    first, of_first, second, of_second = (
        np.rint(part.mean(0)) for part in (tally.before, tally.of_before, tally.after, tally.of_after)
    )
    (low_before, high_before), (low_after, high_after) = wilson(first, of_first), wilson(second, of_second)
    tables, which = np.unique(
        np.stack([second, of_first + of_second, first + second, of_second]), axis=1, return_inverse=True
    )
    count, *margins = tables
    return (
        after - before - np.hypot(after - low_after, high_before - before),
        after - before + np.hypot(high_after - after, before - low_before),
        scipy.stats.hypergeom.cdf(count, *margins)[which.ravel()],
        scipy.stats.hypergeom.sf(count - 1, *margins)[which.ravel()],
    )


def _seed_spread(tally: Tally, disjoint: bool) -> tuple[np.ndarray, int] | None:
    """The standard error of each change, and its degrees of freedom: Student's, moderated as by Smyth (2004).

    Two seeds a side give two degrees of freedom, with which no class among a hundred could ever be named.
    """
    sides = tally.before / tally.of_before, tally.after / tally.of_after
    freedom = sum(map(len, sides)) - 2
    if not freedom or not sides[0].size:
        return None
    variance = sum(((side - side.mean(0)) ** 2).sum(0) for side in sides) / freedom
    size, share = tally.of_after.mean(0), np.concatenate(sides).mean(0)
    borrowed = min(BORROWED_FREEDOM, freedom * (len(size) - 1)) if disjoint else 0
    binomial = (share * (1 - share) + 1 / size) / size
    usual = binomial * np.mean(variance / binomial)
    variance = (freedom * variance + borrowed * usual) / (freedom + borrowed)
    # Seeds that happen to agree to the sample have not shown that there is no noise.
    variance = np.maximum(variance, 1 / size**2 / 12)
    return np.sqrt(variance * sum(1 / len(side) for side in sides)), freedom + borrowed
