"""What an audit finds."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

LISTED = 0.5
"""A label is listed for relabelling where ``p_wrong`` is above this."""
CLEAR = 0.6
"""The similarity from which a pair counts as a duplicate, and not just as worth a look."""


@dataclass(frozen=True, eq=False)
class Audit:
    """Samples are numbered through a run's listed splits, in their order.

    ``epoch`` is the newest one that was read, and ``warnings`` say what could not be audited, and why.
    ``p_wrong`` is NaN for a label that could not be judged. It errs low. ``suggested`` is the likeliest other class,
    and ``confidence`` its part of ``p_wrong``. ``queue_length`` labels are worth a person's time.
    ``typical`` is (classes, a few) samples, padded with -1. ``pairs`` is (duplicates, 2), clearest first, with
    their ``similarity``. ``outliers`` are samples, strangest first, with their ``remoteness``.
    """

    epoch: int
    warnings: list[str]
    p_wrong: np.ndarray
    suggested: np.ndarray
    confidence: np.ndarray
    queue_length: int
    typical: np.ndarray
    pairs: np.ndarray
    similarity: np.ndarray
    outliers: np.ndarray
    remoteness: np.ndarray

    @property
    def judged(self) -> np.ndarray:
        """Which samples' labels were audited."""
        return ~np.isnan(self.p_wrong)

    @cached_property
    def ranking(self) -> np.ndarray:
        """Every audited sample, from the likeliest to have a wrong label to the least likely."""
        samples = np.flatnonzero(self.judged)
        return samples[np.argsort(-self.p_wrong[samples], kind="stable")]

    @property
    def suspects(self) -> np.ndarray:
        """The head of the ranking that is worth a person's time."""
        return self.ranking[: self.queue_length]

    @property
    def listed(self) -> np.ndarray:
        """The head of the ranking whose labels the audit takes to be wrong."""
        return self.ranking[: np.count_nonzero(self.p_wrong > LISTED)]
