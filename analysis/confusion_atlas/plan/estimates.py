"""From what a run shows to what an action gains. All figures are shares of the accuracy.

Every factor and every interval was fitted to real retrainings: the development part of ``benchmarks/plan.py``, whose
option ``--calibrate`` prints them.
"""

from dataclasses import dataclass

import numpy as np
import scipy

from confusion_atlas.plan.results import Gain

CONFIDENCE = 0.9


@dataclass(frozen=True)
class Estimator:
    """The gain is ``factor`` times a sign that the run shows. Its interval is ``noise`` and ``spread`` times the gain
    to either side."""

    factor: float
    spread: float
    noise: float

    def __call__(self, sign: float, error: float) -> Gain:
        """The gain for that sign. No action gains more than the model's ``error``."""
        value = min(self.factor * max(sign, 0), error)
        # Seeds and samples vary the accuracy of a good model less, as a binomial share's standard error does.
        half_width = self.spread * value + self.noise * 2 * float(np.sqrt(error * (1 - error)))
        return Gain(basis="estimate", value=value, low=value - half_width, high=min(value + half_width, error))


TRAIN_LONGER = Estimator(factor=0.22, spread=0.6, noise=0.01)
MORE_DATA = Estimator(factor=0.22, spread=0.5, noise=0.01)
FILL_CLASSES = Estimator(factor=0.7, spread=0.4, noise=0.01)
FIX_LABELS = Estimator(factor=0.5, spread=0.6, noise=0.01)
MERGE = Estimator(factor=1, spread=0.2, noise=0.01)
COVER_SLICE = Estimator(factor=0.6, spread=0.4, noise=0.01)

RISE_TO_ROOM = 4
UNFITTED_SHARE_GAINED = 0.1
"""The share of the training error that twice the epochs gained on average. It ranks that bound."""


def room_to_train(rise: float, training_error: float) -> float:
    """The sign for training longer: the training error, as far as the ``rise`` of the last half shows it yielding."""
    return min(training_error, RISE_TO_ROOM * rise)


def bound(most: float, share: float = 0.5) -> Gain:
    """A counted bound. Where nothing tells how much of it is gained, it is ranked by the middle of its range."""
    return Gain(basis="bound", value=share * most, low=0, high=most)


def trial(before: np.ndarray, after: np.ndarray, weights: np.ndarray, tried: int) -> Gain:
    """The weighted change between two masks of right answers, with Wald's paired interval.

    The interval allows for this being the best of so many ``tried`` (Bonferroni). As in Bonett and Price (2012), one
    more sample that gains and one that loses keep it from being too narrow where few samples change.
    """
    changes = after.astype(int) - before
    value = float(weights @ changes)
    variance = np.sum((weights * (changes - value)) ** 2) + 2 * weights.max() ** 2
    half_width = float(scipy.special.ndtri(1 - (1 - CONFIDENCE) / 2 / tried) * np.sqrt(variance))
    return Gain(basis="trial", value=value, low=value - half_width, high=value + half_width)
