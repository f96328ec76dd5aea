"""Each class's clearest samples. A model seldom errs on those, so another label there is a wrong one."""

import numpy as np

SHARES = (0.05, 0.1, 0.2, 0.4)
"""The fewer are taken, the fewer are the model's own mistakes, and the noisier is the count."""
SOURCE_PRIOR = 20.0
DEVIATIONS = 2
LEAST_CERTAINTY = 0.01


class Clearest:
    """``q`` has the probability of each of the ``candidates``, of which the label is the first."""

    def __init__(self, q: np.ndarray, candidates: np.ndarray) -> None:
        self.other = q[:, 0] <= q[:, 1:].max(1) + 1e-9  # a tie is no support for the label
        self.taken_for = candidates[np.arange(len(q)), self.other * (1 + q[:, 1:].argmax(1))]
        order, sizes = np.lexsort((-q.max(1), self.taken_for)), np.bincount(self.taken_for)
        own, self.rank = self.taken_for[order], np.empty(len(q))
        self.rank[order] = (np.arange(len(q)) - (np.cumsum(sizes) - sizes)[own]) / sizes[own]

    def rates(self, sources: np.ndarray) -> tuple[float, np.ndarray]:
        """The share with another label: overall, and in each source."""
        other, seen = self._counted(sources, sources.max() + 1)
        overall = other.sum() / (seen.sum() + 1)
        return overall, (other + SOURCE_PRIOR * overall) / (seen + SOURCE_PRIOR)

    def certainty(self, sources: np.ndarray) -> np.ndarray:
        """For each source, the lower bound of that share over the share itself. A handful of samples show nothing."""
        other = self._counted(sources, sources.max() + 1)[0]
        return np.maximum(1 - DEVIATIONS / np.sqrt(other + 1), LEAST_CERTAINTY)

    def most_odds(self, sources: np.ndarray, classes: int) -> np.ndarray:
        """(sources, classes): a bound on the odds of a slip, which befalls clear samples as often as any."""
        other, seen = self._counted(sources * classes + self.taken_for, (sources.max() + 1) * classes)
        return (_at_most(other) / np.maximum(seen - other, 1e-9)).reshape(-1, classes)

    def _counted(self, groups: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
        """In each group, those with another label, and all. The lowest upper bound settles how many are taken."""
        taken = [self.rank < share for share in SHARES]
        other, seen = (
            np.array([np.bincount(groups, own & kind, size) for own in taken]) for kind in (self.other, True)
        )
        chosen = (_at_most(other) / (seen + 1)).argmin(0), np.arange(size)
        return other[chosen], seen[chosen]


def _at_most(count: np.ndarray) -> np.ndarray:
    return count + DEVIATIONS * np.sqrt(count + 1)
