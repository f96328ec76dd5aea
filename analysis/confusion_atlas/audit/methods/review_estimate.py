"""What a review so far says about the samples that are still to come."""

import numpy as np
import scipy
from scipy.special import expit, logit

SPREADS = np.array([0.6, 0.2, 1.5])
"""How far the shift and the stretch of the audit's log-odds, and the log of ``SLIPS``, are expected to be off."""
SLIPS = 0.002
"""The share of decisions that are mistaken. It is fitted, or a careful review would seem to say the audit is timid."""
CERTAIN = 0.001


def sharpened(p_wrong: np.ndarray, reviewed: np.ndarray, wrong: np.ndarray) -> np.ndarray:
    """``p_wrong``, recalibrated to the ``reviewed`` rows, of which those marked ``wrong`` had a wrong label."""
    known = ~np.isnan(p_wrong[reviewed])
    if not known.any():
        return p_wrong
    odds = logit(p_wrong.astype(float).clip(1e-9, 1 - CERTAIN))
    seen, sign = odds[reviewed[known]], np.where(wrong[known], 1, -1)

    def changed(odds: np.ndarray, change: np.ndarray) -> np.ndarray:
        """A review starts with the likeliest, and says nothing of the stretch among the unlikely."""
        return odds + change[0] + change[1] * odds.clip(0)

    def loss(change: np.ndarray) -> float:
        slips = SLIPS * np.exp(change[2])
        chances = slips + (1 - 2 * slips) * expit(sign * changed(seen, change))
        return ((change / SPREADS) ** 2).sum() / 2 - np.log(chances).sum()

    best = scipy.optimize.minimize(loss, np.zeros(3), bounds=[(None, None), (-0.8, None), (-3, 3)])
    return expit(changed(odds, best.x))
