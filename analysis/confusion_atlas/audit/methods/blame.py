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

    ``surest_low`` and ``surest_high`` are the ends of Jeffreys's interval for the last.
    """

    overall: float
    by_guessing: float
    surest: float
    surest_low: float
    surest_high: float

    @classmethod
    def of(cls, scores: Scores, labels: np.ndarray) -> "Disagreement":
        differs = scores.top[:, 0] != labels
        among_surest = differs[surest(scores, SUREST_SHARE)]
        differing = among_surest.sum()
        low, high = beta.interval(CONFIDENCE, differing + 0.5, len(among_surest) - differing + 0.5)
        class_shares = np.bincount(labels) / len(labels)
        return cls(
            overall=float(differs.mean()),
            by_guessing=float(1 - class_shares @ class_shares),
            surest=float(differing / max(len(among_surest), 1)),
            surest_low=float(low),
            surest_high=float(high),
        )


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
    relative_error_rate = error_rate / by_guessing if by_guessing else 1
    return max(by_guessing * relative_error_rate**3, error_rate / 10)


def blame_on_labels(disagreement: Disagreement, error_rate: float) -> Blame:
    """The share of the surest disagreements that a model with that ``error_rate`` does not explain."""
    own_errors = own_errors_among_surest(error_rate, disagreement.by_guessing)
    least = 1 - own_errors / disagreement.surest_low
    most = 1 - own_errors / disagreement.surest_high
    return Blame(max(least, LEAST_BLAME), max(most, LEAST_BLAME))
