"""How much of a model's disagreement with the labels can be blamed on the labels.

A model's errors thin out where it is sure, and wrong labels do not. So the labels are blamed only for what the surest
predictions disagree by, beyond what a model of that accuracy gets wrong there by itself.
"""

from dataclasses import dataclass

import numpy as np
from scipy.stats import beta

from confusion_atlas.audit.methods.label_noise import surest
from confusion_atlas.values.scores import Scores

SUREST_SHARE = 0.1
CONFIDENCE = 0.9
LEAST_BLAME = 0.1
"""Where the model's own errors explain everything, the labels are still ranked, but none comes near a half."""


@dataclass(frozen=True)
class Disagreement:
    """How often predictions differ from the labels: ``overall``, ``by_guessing``, and among the ``surest``.

    The ``_low`` and ``_high`` rates are the ends of their intervals. Where the classes are too small to have a surest
    tenth, ``surest`` is the overall rate, and its interval is from 0 to 1.
    """

    overall: float
    overall_high: float
    by_guessing: float
    surest: float
    surest_low: float
    surest_high: float

    @classmethod
    def of(cls, scores: Scores, labels: np.ndarray) -> "Disagreement":
        differs = scores.top[:, 0] != labels
        among_surest = differs[surest(scores, SUREST_SHARE)]
        low, high = _jeffreys_interval(among_surest)
        class_shares = np.bincount(labels) / len(labels)
        return cls(
            overall=float(differs.mean()),
            overall_high=_jeffreys_interval(differs)[1],
            by_guessing=float(1 - class_shares @ class_shares),
            surest=float(among_surest.mean() if len(among_surest) else differs.mean()),
            surest_low=low,
            surest_high=high,
        )


def _jeffreys_interval(differs: np.ndarray) -> tuple[float, float]:
    """The interval for the share that differs. It starts at 0 if none does, and ends at 1 if all do."""
    differing = int(differs.sum())
    agreeing = len(differs) - differing
    low, high = beta.interval(CONFIDENCE, differing + 0.5, agreeing + 0.5)
    return float(low) if differing else 0, float(high) if agreeing else 1


@dataclass(frozen=True)
class Blame:
    """The labels' share of the disagreement: the ``least`` that is shown, and the ``most`` that is possible."""

    least: float
    most: float

    def times(self, factor: float) -> "Blame":
        return Blame(max(factor * self.least, LEAST_BLAME), max(factor * self.most, LEAST_BLAME))


def own_errors_among_surest(error_rate: float, by_guessing: float) -> float:
    """The share of its surest tenth that a model with that error rate is allowed to get wrong on right labels.

    For two overlapping Gaussian classes, that share falls about as the cube of the error rate, when both are taken
    relative to guessing. Accurate models have heavier tails than that, so a tenth of the error rate is the least.
    """
    if not by_guessing:
        return 1  # among labels of one class, every other prediction differs, however sure it is
    relative_error_rate = error_rate / by_guessing
    return max(by_guessing * relative_error_rate**3, error_rate / 10)


def blame_on_labels(disagreement: Disagreement, error_rate: float, error_rate_high: float) -> Blame:
    """The share of the surest disagreements that the model's own errors do not explain.

    The model errs at most as often as ``error_rate``, which was counted. ``error_rate_high`` is its interval's end.
    """
    least = _unexplained(disagreement.surest_low, own_errors_among_surest(error_rate_high, disagreement.by_guessing))
    most = _unexplained(disagreement.surest_high, own_errors_among_surest(error_rate, disagreement.by_guessing))
    return Blame(least, most)


def _unexplained(disagreement: float, own_errors: float) -> float:
    return max(1 - own_errors / disagreement, LEAST_BLAME) if disagreement else LEAST_BLAME
