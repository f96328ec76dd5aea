"""Where a class's held-out samples are dense and its training samples are not.

The constants were chosen on the development side of ``benchmarks/causes.py subgroups``.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import xlogy

SHRINKAGE = 3.0
"""The components are whitened after this many mean variances are added to each."""
SHARPNESS = 3.0
"""The kernel is the exponential of this many times the cosine."""
MOST_CENTRES = 2000
"""It bounds the kernel matrix."""
SHARES = np.linspace(0.05, 0.7, 27)
"""The shares of the held-out samples that are tried for the part that training lacks."""


@dataclass(frozen=True, eq=False)
class DensityRatio:
    """``kernel`` is shaped (samples, centres), and is 0 between a sample and itself. ``centres`` are samples."""

    kernel: np.ndarray
    centres: np.ndarray
    tested: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, components: np.ndarray, tested: np.ndarray, weights: np.ndarray) -> "DensityRatio":
        """The densities in centred principal ``components``. The kernel does not know which are ``tested``."""
        variances = components.var(0)
        points = (components / np.sqrt(variances + SHRINKAGE * variances.mean() + 1e-12)).astype(np.float32)
        points /= np.linalg.norm(points, axis=1, keepdims=True).clip(1e-12)
        order = np.random.default_rng(0).permutation(len(points))
        centres = np.concatenate([order[side[order]][: MOST_CENTRES // 2] for side in (tested, ~tested)])
        kernel = np.exp(SHARPNESS * points @ points[centres].T)
        kernel[centres, np.arange(len(centres))] = 0
        return cls(kernel, centres, tested, weights)

    def log_ratio(self, known: np.ndarray) -> np.ndarray:
        """For each sample, the log of the held-out density over the training one, less the cut that best parts the two.

        The densities and the cut are those of the ``known`` samples alone.
        """
        weights_by_side = np.column_stack([self.tested, ~self.tested]) * (self.weights * known)[:, None]
        as_centre = np.zeros_like(weights_by_side)
        as_centre[self.centres] = weights_by_side[self.centres]
        weight_of_others = as_centre.sum(0) - as_centre
        densities = self.kernel @ weights_by_side[self.centres].astype(np.float32) / weight_of_others
        log_ratio = np.log(densities[:, 0] / densities[:, 1])
        return log_ratio - _best_cut(log_ratio[known & self.tested], log_ratio[known & ~self.tested])


def _best_cut(held_out: np.ndarray, training: np.ndarray) -> float:
    """The value above which training samples are most clearly rarer than held-out ones, by a likelihood ratio."""
    cuts = np.quantile(held_out, 1 - SHARES)
    held_out_above = (held_out > cuts[:, None]).sum(1)
    training_above = (training > cuts[:, None]).sum(1)
    apart = _log_likelihood(held_out_above, len(held_out)) + _log_likelihood(training_above, len(training))
    together = _log_likelihood(held_out_above + training_above, len(held_out) + len(training))
    is_rarer = training_above / len(training) < held_out_above / len(held_out)
    return float(cuts[np.argmax(np.where(is_rarer, apart - together, 0))])


def _log_likelihood(count: np.ndarray, total: int) -> np.ndarray:
    """The binomial log-likelihood at its maximum."""
    return xlogy(count, count / total) + xlogy(total - count, 1 - count / total)
