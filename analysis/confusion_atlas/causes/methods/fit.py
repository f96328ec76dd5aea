"""How much of a model's held-out error it also makes on its training samples."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np
from scipy import sparse

from confusion_atlas.graphs.significance import LEVEL, at_least
from confusion_atlas.values.frames import Confusions


class Scope(IntEnum):
    """Whose error rates a confusion is read by."""

    PAIR = 0
    CLASS = 1
    ALL = 2


@dataclass(frozen=True, eq=False)
class Fit:
    """One model's confusions on its training samples, and on held-out ones."""

    training: Confusions
    held_out: Confusions

    def error_rates(self, weights: np.ndarray) -> tuple[float, float]:
        """The error rates in training and held out, over the classes that both have, in the same proportions.

        ``weights`` has, for each class, the weight of one held-out sample.
        """
        class_weights = np.where(self.training.support > 0, weights * self.held_out.support, 0)
        class_weights /= class_weights.sum()
        return float(class_weights @ _miss_rates(self.training)), float(class_weights @ _miss_rates(self.held_out))

    @cached_property
    def overall_rates(self) -> tuple[float, float]:
        """The error rates with every held-out sample counting alike."""
        return self.error_rates(np.ones(self.held_out.classes))

    @property
    def has_gap(self) -> bool:
        """Whether significantly more of the errors are held-out ones than the two splits' sizes explain."""
        held_out_errors = _misses(self.held_out).sum()
        errors = held_out_errors + _misses(self.training).sum()
        held_out_share = self.held_out.support.sum() / (self.held_out.support.sum() + self.training.support.sum())
        return bool(at_least(held_out_errors, errors, held_out_share) <= LEVEL)

    def training_errors(self, true: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        """The number of training samples in each of those confusions."""
        cells = self.training
        matrix = sparse.csr_array((cells.count, (cells.true, cells.predicted)), shape=(cells.classes, cells.classes))
        return np.asarray(matrix[true, predicted])

    def unfitted_shares(
        self, true: np.ndarray, predicted: np.ndarray, errors: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """For each confusion, the share of its held-out ``errors`` that the rate in training gives, and the ``Scope``.

        Most confusions are too rare to have a rate of their own. So it is the pair's only if that is significantly
        above or below half of the held-out one, or else the class's on the same condition, or else the model's.
        """
        training_rate, held_out_rate = self.overall_rates
        shares = np.full(len(true), training_rate / max(held_out_rate, 1e-12))
        scopes = np.full(len(true), Scope.ALL)
        training_size = self.training.support[true].clip(1)
        size = self.held_out.support[true].clip(1)
        at_half_rate = training_size / (training_size + 2 * size)
        counts = {
            Scope.CLASS: (_misses(self.training)[true], _misses(self.held_out)[true]),
            Scope.PAIR: (self.training_errors(true, predicted), errors),
        }
        for scope, (in_training, held_out) in counts.items():
            total = in_training + held_out
            p = 2 * np.minimum(at_least(in_training, total, at_half_rate), at_least(held_out, total, 1 - at_half_rate))
            is_clear = p <= LEVEL
            shares[is_clear] = (in_training / training_size / (np.maximum(held_out, 1) / size))[is_clear]
            scopes[is_clear] = scope
        return np.minimum(shares, 1), scopes


def _misses(cells: Confusions) -> np.ndarray:
    return cells.support - cells.correct


def _miss_rates(cells: Confusions) -> np.ndarray:
    return _misses(cells) / np.maximum(cells.support, 1)
