"""What is kept of a model's class scores. Its size follows the samples, and not the classes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import log_softmax

TOP_CLASSES = 5
"""Enough for the customary top-5 accuracy."""
LEAST_PROBABILITY = 1e-38
"""About the smallest normal float32. It stands for a probability of zero under a logarithm."""
_LEAST_LOGIT = -1e30
"""It stands for a masked class's minus infinity, which marks the classes that are already ranked."""
_CHUNK_VALUES = 2**20
"""The scores are ranked in float64, this many at a time, so that the copy takes 8 MB."""


@dataclass(frozen=True, eq=False)
class Scores:
    """A row for each sample, in float32.

    ``top`` is (samples, at most five) class indices, likeliest first, and ``probability`` has theirs.
    ``own`` is the probability of the sample's own label. ``margin`` is the label's logit less the highest other
    one, so it is negative for a mistake, and still orders the samples whose probability has rounded to 1.
    """

    own: np.ndarray
    margin: np.ndarray
    top: np.ndarray
    probability: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray, true: np.ndarray, logits: bool = False) -> "Scores":
        """What is kept of ``values``, which are probabilities or else ``logits``, shaped (samples, classes)."""
        chunk_rows = max(1, _CHUNK_VALUES // values.shape[1])
        chunks = []
        for start in range(0, len(true), chunk_rows):
            rows = slice(start, start + chunk_rows)
            chunks.append(_scores_of_chunk(values[rows], true[rows], logits))
        return cls.joined(chunks)

    @classmethod
    def joined(cls, chunks: list["Scores"]) -> "Scores":
        """The scores of the samples of all ``chunks``, in their order."""
        return cls(
            own=np.concatenate([chunk.own for chunk in chunks]),
            margin=np.concatenate([chunk.margin for chunk in chunks]),
            top=np.concatenate([chunk.top for chunk in chunks]),
            probability=np.concatenate([chunk.probability for chunk in chunks]),
        )

    def take(self, rows: Any) -> "Scores":
        """The scores of those samples. ``rows`` is anything that indexes an array."""
        return Scores(self.own[rows], self.margin[rows], self.top[rows], self.probability[rows])

    def probability_of(self, classes: int | np.ndarray, true: np.ndarray | None = None) -> np.ndarray:
        """Each sample's probability of one class, or of a class for each sample.

        It is NaN where that class is neither in ``top`` nor the sample's ``true`` label.
        """
        matches = self.top == np.reshape(classes, (-1, 1))
        matching_probability = np.where(matches, self.probability, 0).sum(1)
        from_top = np.where(matches.any(1), matching_probability, np.nan)
        if true is None:
            return from_top
        return np.where(true == classes, self.own, from_top)


def _scores_of_chunk(values: np.ndarray, true: np.ndarray, logits: bool) -> Scores:
    values = values.astype(float, order="C")
    if logits:
        values = log_softmax(np.maximum(values, _LEAST_LOGIT), 1)
    of_label = values[np.arange(len(true)), true]
    top, of_top = _pop_top_classes(values)
    of_rival = np.where(top[:, 0] == true, of_top[:, 1], of_top[:, 0])
    if logits:
        margin = of_label - of_rival
        of_label = np.exp(of_label)
        of_top = np.exp(of_top)
    else:
        margin = np.log(np.maximum(of_label, LEAST_PROBABILITY) / np.maximum(of_rival, LEAST_PROBABILITY))
    return Scores(of_label.astype(np.float32), margin.astype(np.float32), top, of_top.astype(np.float32))


def _pop_top_classes(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's highest classes in order, and their values, which are overwritten. Ties go to the lower index."""
    rows = np.arange(len(values))
    top = np.empty((len(values), min(TOP_CLASSES, values.shape[1])), np.int32)
    of_top = np.empty(top.shape)
    for rank in range(top.shape[1]):
        best = values.argmax(1)
        top[:, rank] = best
        of_top[:, rank] = values[rows, best]
        values[rows, best] = -np.inf
    return top, of_top
