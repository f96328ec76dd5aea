"""Where a class's held-out samples are dense and its training samples are not."""

from dataclasses import dataclass

import numpy as np
from scipy.special import xlogy

SHRINKAGE = 3.0
SHARPNESS = 3.0
MOST_ANCHORS = 2000
SHARES = np.linspace(0.05, 0.7, 27)
"""Of the held-out samples, which the lacking part may have."""


@dataclass(frozen=True, eq=False)
class Densities:
    """``likeness`` is a kernel between each sample and the ``anchors``, which is 0 for a sample and itself."""

    likeness: np.ndarray
    anchors: np.ndarray
    tested: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, components: np.ndarray, tested: np.ndarray, weights: np.ndarray) -> "Densities":
        """Of centred principal ``components``. The kernel does not know which are ``tested``."""
        spread = components.var(0)
        points = (components / np.sqrt(spread + SHRINKAGE * spread.mean() + 1e-12)).astype(np.float32)
        points /= np.linalg.norm(points, axis=1, keepdims=True).clip(1e-12)
        order = np.random.default_rng(0).permutation(len(points))
        anchors = np.concatenate([order[side[order]][: MOST_ANCHORS // 2] for side in (tested, ~tested)])
        likeness = np.exp(SHARPNESS * points @ points[anchors].T)
        likeness[anchors, np.arange(len(anchors))] = 0
        return cls(likeness, anchors, tested, weights)

    def lack(self, known: np.ndarray) -> np.ndarray:
        """For each sample, the log of the ratio of the two densities, less the cut that best parts the two sets.

        Both are judged by the ``known`` samples alone."""
        sides = np.column_stack([self.tested, ~self.tested]) * (self.weights * known)[:, None]
        own = np.zeros_like(sides)
        own[self.anchors] = sides[self.anchors]
        densities = self.likeness @ sides[self.anchors].astype(np.float32) / (own.sum(0) - own)
        ratio = np.log(densities[:, 0] / densities[:, 1])
        held_out, training = ratio[known & self.tested], ratio[known & ~self.tested]
        cuts = np.quantile(held_out, 1 - SHARES)
        above = [(side > cuts[:, None]).sum(1) for side in (held_out, training)]
        fit = _fit(above[0], len(held_out)) + _fit(above[1], len(training)) - _fit(above[0] + above[1], known.sum())
        rarer = above[1] / len(training) < above[0] / len(held_out)
        return ratio - cuts[np.argmax(fit * rarer)]


def _fit(count: np.ndarray, total: int) -> np.ndarray:
    """The binomial log-likelihood at its maximum."""
    return xlogy(count, count / total) + xlogy(total - count, 1 - count / total)
