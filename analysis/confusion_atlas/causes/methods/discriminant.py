"""Fisher's linear discriminant between two sets of samples. ``is_second`` marks the samples of the second set."""

import numpy as np
import scipy
from sklearn.metrics import roc_auc_score

FOLDS = 5
SHRINKAGE = 0.01
SHRINKAGE_PER_FEATURE = 2.0
"""The covariance gains this share of its mean variance, and this much more for each feature per sample."""


def log_odds(fitted: np.ndarray, is_second: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For each row of ``values``, the log-odds of the second set at even priors, by a fit to the rows of ``fitted``."""
    samples, width = fitted.shape
    means = np.stack([fitted[~is_second].mean(0), fitted[is_second].mean(0)])
    residuals = fitted - means[is_second.astype(int)]
    covariance = (residuals.T @ residuals / samples).astype(float)
    ridge = (SHRINKAGE + SHRINKAGE_PER_FEATURE * width / samples) * np.trace(covariance) / width
    covariance[np.diag_indices(width)] += max(ridge, 1e-9)
    direction = scipy.linalg.cho_solve(scipy.linalg.cho_factor(covariance), means[1] - means[0])
    return (values - means.mean(0)) @ direction


def out_of_fold_log_odds(values: np.ndarray, is_second: np.ndarray) -> np.ndarray:
    """Each sample's log-odds by a fit to the other folds. It takes two samples of each set."""
    odds = np.empty(len(values))
    for fold in stratified_folds(is_second):
        odds[fold] = log_odds(np.delete(values, fold, 0), np.delete(is_second, fold), values[fold])
    return odds


def stratified_folds(*strata: np.ndarray) -> list[np.ndarray]:
    """The rows of each fold. Unlike scikit-learn's, these allow a stratum with fewer samples than there are folds."""
    order = np.lexsort((np.random.default_rng(0).random(len(strata[0])), *strata))
    return [order[fold::FOLDS] for fold in range(FOLDS)]


def auc(odds: np.ndarray, is_second: np.ndarray) -> float:
    """The area under the ROC curve."""
    return float(roc_auc_score(is_second, odds))
