"""Counting wrong labels from about a hundred that a person has checked.

The audit's ranking is cut into strata, which are narrow where its labels are most in doubt, and the same number of
samples is drawn at random from each. A poor ranking makes the interval wider, but not wrong.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import scipy

SAMPLES = 100
"""Five minutes of a person's time."""
STRATA = 4
CONFIDENCE = 0.9
LEAST_DOUBT = 0.03
"""The audit is taken to be unsure by at least this much, so that the long tail of its ranking is not passed over."""


@dataclass(frozen=True, eq=False)
class Design:
    """Stratum ``h`` holds the ranks from ``bounds[h]`` up to ``bounds[h + 1]``. ``drawn`` ranks are in random order."""

    bounds: np.ndarray
    drawn: np.ndarray


@dataclass(frozen=True)
class Count:
    """An estimated number of wrong labels, with its interval."""

    estimate: float
    low: float
    high: float


def design(p_wrong: np.ndarray, seed: int = 0) -> Design:
    """Which ranks to check. ``p_wrong`` is in the order of the ranking.

    Each stratum has the same total standard deviation, which makes equal draws Neyman's optimal allocation.
    """
    size = len(p_wrong)
    random = np.random.default_rng(seed)
    if size <= SAMPLES:
        return Design(np.array([0, size]), random.permutation(size))
    doubt = p_wrong.clip(LEAST_DOUBT, 1 - LEAST_DOUBT)
    cumulative_deviation = np.sqrt(doubt * (1 - doubt), dtype=float).cumsum()
    cuts = np.searchsorted(cumulative_deviation, cumulative_deviation[-1] * np.arange(1, STRATA) / STRATA)
    bounds = np.array([0, *cuts, size])
    drawn = [
        start + random.choice(end - start, min(SAMPLES // STRATA, end - start), replace=False)
        for start, end in pairwise(bounds)
    ]
    return Design(bounds, random.permutation(np.concatenate(drawn)))


def count_wrong(plan: Design, checked: np.ndarray, wrong: np.ndarray) -> Count:
    """The number of wrong labels in the whole ranking. Every drawn rank must be ``checked``; both masks are by rank.

    The head that has been checked without a gap is simply counted. Beyond it only the drawn ranks are a random sample,
    so only they give each stratum's rate, with Jeffreys's interval. The strata's intervals are combined by recovering
    their variances (Zou and Donner 2008).
    """
    head = len(checked) if checked.all() else int(checked.argmin())
    estimate = float(wrong[:head].sum())
    squares_below = squares_above = 0.0
    for start, end in zip(plan.bounds[:-1].clip(head), plan.bounds[1:].clip(head), strict=True):
        sample = plan.drawn[(plan.drawn >= start) & (plan.drawn < end)]
        hits = int(wrong[sample].sum())
        unseen = end - start - len(sample)
        rate = hits / max(len(sample), 1)
        low, high = _jeffreys_interval(hits, len(sample))
        estimate += hits + unseen * rate
        squares_below += (unseen * (rate - low)) ** 2
        squares_above += (unseen * (high - rate)) ** 2
    # What has been seen, in whatever order, bounds the count.
    fewest = wrong.sum()
    most = fewest + np.count_nonzero(~checked)
    ends = np.clip([estimate, estimate - squares_below**0.5, estimate + squares_above**0.5], fewest, most)
    return Count(*ends.tolist())


def _jeffreys_interval(hits: int, trials: int) -> tuple[float, float]:
    low, high = scipy.stats.beta.interval(CONFIDENCE, hits + 0.5, trials - hits + 0.5)
    return (0.0 if hits == 0 else low), (1.0 if hits == trials else high)
