"""What a review so far says about the samples that are still to come."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

SPREADS = np.array([0.6, 0.2])
"""How far the shift and the stretch of the audit's log-odds are expected to be off."""
SLIPS = 0.02
"""The share of decisions that are mistaken, so that a single one does not overturn the estimate."""
CERTAIN = 0.01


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
        chances = SLIPS + (1 - 2 * SLIPS) * expit(sign * changed(seen, change))
        return ((change / SPREADS) ** 2).sum() / 2 - np.log(chances).sum()

    return expit(changed(odds, minimize(loss, np.zeros(2), bounds=[(None, None), (-0.8, None)]).x))
