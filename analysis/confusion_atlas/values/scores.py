"""What is kept of a model's class scores. Its size follows the samples, and not the classes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import log_softmax

TOP_CLASSES = 5
LEAST_PROBABILITY = 1e-38
_CHUNK_VALUES = 2**20


@dataclass(frozen=True, eq=False)
class Scores:
    """A row for each sample, in float32.

    ``top`` is (samples, at most five) class indices, likeliest first, and ``probability`` has theirs.
    ``own`` is the probability of the sample's label. ``margin`` is the label's logit less the highest other
    one, so it is negative for a mistake, and still orders the samples whose probability has rounded to 1.
    """

    own: np.ndarray
    margin: np.ndarray
    top: np.ndarray
    probability: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray, true: np.ndarray, logits: bool = False) -> "Scores":
        """``values`` is (samples, classes) probabilities, or ``logits``."""
        step = max(1, _CHUNK_VALUES // values.shape[1])
        parts = [_reduced(values[at : at + step], true[at : at + step], logits) for at in range(0, len(true), step)]
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, rows: Any) -> "Scores":
        return Scores(self.own[rows], self.margin[rows], self.top[rows], self.probability[rows])

    def probability_of(self, classes: int | np.ndarray, true: np.ndarray | None = None) -> np.ndarray:
        """Of one class, or of a class for each sample. NaN where it is neither in ``top`` nor the ``true`` label."""
        found = self.top == np.reshape(classes, (-1, 1))
        known = np.where(found.any(1), (self.probability * found).sum(1), np.nan)
        return known if true is None else np.where(true == classes, self.own, known)


def _reduced(values: np.ndarray, true: np.ndarray, logits: bool) -> tuple[np.ndarray, ...]:
    # A masked class has the logit minus infinity, which must still outrank the classes that are already taken.
    ranked = values.astype(float, order="C")
    ranked = log_softmax(np.maximum(ranked, -1e30), 1) if logits else ranked
    rows = np.arange(len(true))
    own = ranked[rows, true]
    top = np.empty((len(true), min(TOP_CLASSES, values.shape[1])), np.int32)
    best = np.empty(top.shape)
    for rank in range(top.shape[1]):
        top[:, rank] = ranked.argmax(1)
        best[:, rank] = ranked[rows, top[:, rank]]
        ranked[rows, top[:, rank]] = -np.inf
    rival = np.where(top[:, 0] == true, best[:, 1], best[:, 0])
    if logits:
        margin, own, best = own - rival, np.exp(own), np.exp(best)
    else:
        margin = np.log(np.maximum(own, LEAST_PROBABILITY) / np.maximum(rival, LEAST_PROBABILITY))
    return own.astype(np.float32), margin.astype(np.float32), top, best.astype(np.float32)
