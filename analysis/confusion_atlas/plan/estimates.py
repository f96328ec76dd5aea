"""From what a run shows to what an action gains. All figures are shares of the accuracy.

Every factor and every interval was fitted to real retrainings: the development part of ``benchmarks/plan.py``.
"""

from dataclasses import dataclass

import numpy as np
import scipy

from confusion_atlas.plan.results import Gain

CONFIDENCE = 0.9
NOISE = 0.02
"""What seeds and samples add to each side of an interval, in standard deviations of one sample's being right.

That is a point for a model that is right half of the time, and less for a better one.
"""


@dataclass(frozen=True)
class Estimator:
    """The gain is ``factor`` times a sign that the run shows. Its interval is ``spread`` times that to either side.

    The factor is a least-squares fit, and with the spread the interval covered nine of ten gains.
    """

    factor: float
    spread: float

    def __call__(self, sign: float, error: float) -> Gain:
        """The gain for that sign. No action gains more than the model's ``error``."""
        value = min(self.factor * max(sign, 0), error)
        half_width = self.spread * value + NOISE * float(np.sqrt(max(error * (1 - error), 0)))
        return Gain(basis="estimate", value=value, low=value - half_width, high=min(value + half_width, error))


TRAIN_LONGER = Estimator(factor=1.09, spread=0.6)
MORE_DATA = Estimator(factor=0.13, spread=0.75)
FIX_LABELS = Estimator(factor=2.4, spread=1)
MERGE = Estimator(factor=1.09, spread=0.15)
COVER_SLICE = Estimator(factor=0.92, spread=0.55)

EXCESS_GAINED = 0.57
"""The share of starved classes' excess errors that filling them up removed. It ranks that step's bound."""
UNFITTED_GAINED = 0.16
"""The share of ``unfitted_error`` that twice the epochs gained, whatever the curve. It ranks that step's bound."""


def unfitted_error(training_error: float, error: float) -> float:
    """The training error, discounted by its share of the held-out ``error``. What overfits gains little."""
    return min(training_error, error) ** 2 / error if error else 0


def room_to_train(unfitted: float, rise: float) -> float:
    """The sign for training longer, from the unfitted error and the held-out rise in the second half of training.

    The rise counts by its root, since a decaying learning rate inflates a large one and flattens a small one.
    """
    return unfitted * float(np.sqrt(rise))


def room_in_labels(doubt: float, training_error: float, error: float) -> float:
    """The sign for fixing labels: the audit's mean ``doubt`` of them, times the gap that learning them has opened.

    Wrong labels that the model has not learnt open no gap and still do harm, so half of the error is the least.
    """
    return doubt * max(error - training_error, error / 2)


def room_in_slice(excess: float, accuracy: float, accuracy_elsewhere: float) -> float:
    """The sign for covering a slice: its excess errors, discounted by their share of all its errors."""
    return excess * (accuracy_elsewhere - accuracy) / (1 - accuracy)


def ceiling(estimate: Gain) -> Gain:
    """The estimate's upper end alone. For training longer only that end held on trainings that it was not fitted to."""
    return Gain(basis="ceiling", value=estimate.value, high=estimate.high)


def bound(most: float, value: float | None = None) -> Gain:
    """A counted bound, ranked by ``value``. Where nothing tells how much of it is gained, that is half of it."""
    return Gain(basis="bound", value=most / 2 if value is None else value, low=0, high=most)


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
