"""Linear discriminants between two sets of samples."""

import numpy as np
import scipy

from confusion_atlas.audit.methods.discriminant import SHRINKAGE, SHRINKAGE_PER_FEATURE

FOLDS = 5


def leanings(fitted: np.ndarray, second: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For each of ``values``, its log-odds of being like those of the ``fitted`` that are ``second``, at even odds."""
    means = np.stack([fitted[~second].mean(0), fitted[second].mean(0)])
    spread, width = fitted - means[second.astype(int)], fitted.shape[1]
    within = (spread.T @ spread / len(fitted)).astype(float)
    ridge = (SHRINKAGE + SHRINKAGE_PER_FEATURE * width / len(fitted)) * np.trace(within) / width
    within[np.diag_indices(width)] += max(ridge, 1e-9)
    return (values - means.mean(0)) @ scipy.linalg.cho_solve(scipy.linalg.cho_factor(within), means[1] - means[0])


def crossed_leanings(values: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Each by a fit to the other folds. It takes two samples of each side."""
    found, order = np.empty(len(values)), np.lexsort((np.random.default_rng(0).random(len(values)), second))
    for fold in (order[at::FOLDS] for at in range(FOLDS)):
        found[fold] = leanings(np.delete(values, fold, 0), np.delete(second, fold), values[fold])
    return found


def area(scores: np.ndarray, second: np.ndarray) -> float:
    """Under the ROC curve."""
    ones, others = second.sum(), (~second).sum()
    return float((scipy.stats.rankdata(scores)[second].sum() - ones * (ones + 1) / 2) / (ones * others))
