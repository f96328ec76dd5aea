"""A frame: one confusion matrix, and where in a run it belongs."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from confusion_atlas.values.digests import digest
from confusion_atlas.values.scores import Scores

OUTPUT = "output"
"""The layer that stands for the model's own predictions. No probe reads it."""
FITTING = "fitting"
"""The training samples that the probes are fitted on. They are listed like a split, but no graph is made of them."""


class Series(NamedTuple):
    """The frames that differ only in their epoch."""

    layer: str
    lam: float | None
    split: str
    seed: int = 0


class FrameKey(NamedTuple):
    """Where a frame belongs in a run.

    ``lam`` is the λ of the layer's probe, whose target is the true label at 1 and the model's prediction at 0.
    It is ``None`` where there is no probe.
    """

    epoch: int
    layer: str
    lam: float | None
    split: str
    seed: int = 0

    @property
    def series(self) -> Series:
        return Series(self.layer, self.lam, self.split, self.seed)

    def __str__(self) -> str:
        lam = "" if self.lam is None else f", λ={self.lam:g}"
        return f"epoch {self.epoch}, {self.layer}{lam}, {self.split}"


@dataclass(frozen=True, eq=False)
class Confusions:
    """The non-zero cells of a confusion matrix, sorted by true and then by predicted class.

    ``count`` is of an integer type where it counts samples, and holds row fractions otherwise.
    """

    classes: int
    true: np.ndarray
    predicted: np.ndarray
    count: np.ndarray

    @classmethod
    def of(cls, classes: int, true: np.ndarray, predicted: np.ndarray, count: np.ndarray | None = None) -> "Confusions":
        """The confusions of those samples. With a ``count``, each entry stands for that many."""
        flat = np.asarray(true, dtype=np.int64) * classes + np.asarray(predicted, dtype=np.int64)
        if count is None:
            cells, totals = np.unique(flat, return_counts=True)
        else:
            cells, index = np.unique(flat, return_inverse=True)
            totals = np.zeros(len(cells), dtype=np.float64 if count.dtype.kind == "f" else np.int64)
            np.add.at(totals, index, count.astype(totals.dtype))
        non_zero = totals > 0
        rows, columns = np.divmod(cells[non_zero], classes)
        return cls(classes, rows, columns, totals[non_zero])

    @classmethod
    def of_matrix(cls, matrix: np.ndarray) -> "Confusions":
        """The confusions of a dense matrix whose rows are the true classes."""
        true, predicted = np.nonzero(matrix)
        return cls.of(len(matrix), true, predicted, matrix[true, predicted])

    @property
    def counted(self) -> bool:
        """Whether the cells count samples. Fractions allow no test."""
        return self.count.dtype.kind != "f"

    @cached_property
    def digest(self) -> str:
        return digest(self.classes, self.true, self.predicted, self.count)

    @cached_property
    def support(self) -> np.ndarray:
        """The number of samples of each class."""
        return np.bincount(self.true, self.count, self.classes)

    @cached_property
    def errors(self) -> np.ndarray:
        """Which cells lie off the diagonal."""
        return self.true != self.predicted

    @cached_property
    def correct(self) -> np.ndarray:
        """The number of each class's samples that are predicted correctly: the diagonal."""
        diagonal = np.zeros(self.classes, self.count.dtype)
        diagonal[self.true[~self.errors]] = self.count[~self.errors]
        return diagonal

    @cached_property
    def adjacency(self) -> sparse.csr_matrix:
        """The confusion graph's matrix A: each row divided by its sum, and then the diagonal set to zero.

        The edge from i to j weighs A[i, j], the share of class i that is taken for class j.
        """
        true, predicted = self.true[self.errors], self.predicted[self.errors]
        weights = self.count[self.errors] / self.support[true]
        return sparse.csr_matrix((weights, (true, predicted)), shape=(self.classes, self.classes))

    def cell(self, true: int, predicted: int) -> float:
        """The count in one cell, which may be zero."""
        return float(self.count[(self.true == true) & (self.predicted == predicted)].sum())


@dataclass(frozen=True)
class ProbeReport:
    """How a probe was fitted. ``losses`` has one value per pass over the fitting data.

    ``control`` is the accuracy, on the frame's samples, of the same probe fitted to shuffled labels.
    """

    features: int
    pooling: str
    penalty: float
    converged: bool
    losses: tuple[float, ...]
    control: float | None = None


@dataclass(frozen=True, eq=False)
class Frame:
    """One confusion matrix, with what is known of the samples behind it.

    ``predicted``, ``confidence`` and ``true``, where known, follow the order of the split's samples.
    ``scores`` are set on a frame that is to be written. ``RunFolder.scores`` reads them.
    """

    key: FrameKey
    confusions: Confusions
    predicted: np.ndarray | None = None
    confidence: np.ndarray | None = None
    probe: ProbeReport | None = None
    true: np.ndarray | None = None
    scores: Scores | None = None
