"""What an audit finds."""

from dataclasses import dataclass

import numpy as np

LISTED = 0.5
"""A sample is listed for review where ``p_wrong`` is above this."""


@dataclass(frozen=True, eq=False)
class Audit:
    """Samples are numbered through a run's listed splits, in their order.

    ``epoch`` is the newest one that was read, and ``warnings`` say what could not be audited, and why.

    ``p_wrong`` is NaN for a label that could not be judged. ``suggested`` is the likeliest other class, and
    ``confidence`` its probability.
    ``typical`` is (classes, a few) samples, padded with -1. ``pairs`` is (duplicates, 2), clearest first, with
    their ``similarity``. ``outliers`` are samples, strangest first, with their ``remoteness``.
    """

    epoch: int
    warnings: list[str]
    p_wrong: np.ndarray
    suggested: np.ndarray
    confidence: np.ndarray
    typical: np.ndarray
    pairs: np.ndarray
    similarity: np.ndarray
    outliers: np.ndarray
    remoteness: np.ndarray

    @property
    def judged(self) -> np.ndarray:
        return ~np.isnan(self.p_wrong)

    @property
    def listed(self) -> np.ndarray:
        """The samples whose label is probably wrong, likeliest first."""
        rows = np.flatnonzero(self.p_wrong > LISTED)
        return rows[np.argsort(-self.p_wrong[rows], kind="stable")]
