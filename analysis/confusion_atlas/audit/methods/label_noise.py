"""The posterior of each sample's true class, under label noise that depends on the class.

As in confident learning (Northcutt, Jiang and Chuang 2021), the noise's transition matrix is counted among the samples
that are predicted with confidence. Bayes's rule then weighs the prediction against the label.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from confusion_atlas.values.scores import Scores

CONFIDENT_SHARE = 0.5
"""Of each class's predictions. Fewer leave small classes without counts, and more count the model's own errors."""


@dataclass(frozen=True, eq=False)
class Posterior:
    """``of_label`` is the probability that the label is right. ``rival`` is the likeliest other class."""

    of_label: np.ndarray
    rival: np.ndarray
    of_rival: np.ndarray


def surest(scores: Scores, share: float) -> np.ndarray:
    """Which samples are among the surest ``share`` of those that are predicted as the same class."""
    # Probabilities tie where they round to 1, and the rows' order, which often follows the labels, must not decide.
    shuffled = np.random.default_rng(0).permutation(len(scores.top))
    by_predicted_class = pd.Series(scores.probability[shuffled, 0], shuffled).groupby(scores.top[shuffled, 0])
    ranks = by_predicted_class.rank(method="first", ascending=False, pct=True)
    return ranks.sort_index().to_numpy() <= share


def true_class_posterior(scores: Scores, labels: np.ndarray, classes: int, pair_weight: float) -> Posterior:
    """P(true class | prediction, label), if labels are wrong as often as they differ from the prediction.

    That is the most noise that the predictions allow. A share ``pair_weight`` of it follows the counted pairs of
    classes, and the rest goes to any class alike. ``scores`` must not have seen the samples' own labels.
    """
    disagreement = (np.sum(scores.top[:, 0] != labels) + 0.5) / (len(labels) + 1)
    odds_of_each_class = disagreement / (1 - disagreement) / (classes - 1)
    lift = pair_weight * _pair_lift(scores, labels, classes) + (1 - pair_weight)

    is_rival = scores.top != labels[:, None]
    of_rivals = np.where(is_rival, scores.probability, 0).astype(float)
    joint = of_rivals * lift * odds_of_each_class
    evidence = scores.own + joint.sum(1)
    if classes > scores.top.shape[1]:
        beyond_top = np.maximum(1 - of_rivals.sum(1) - scores.own, 0)
        evidence += beyond_top * (1 - pair_weight) * odds_of_each_class

    rows = np.arange(len(labels))
    likeliest = np.where(is_rival, joint, -1).argmax(1)
    return Posterior(
        of_label=scores.own / evidence, rival=scores.top[rows, likeliest], of_rival=joint[rows, likeliest] / evidence
    )


def _pair_lift(scores: Scores, labels: np.ndarray, classes: int) -> np.ndarray:
    """How much more often each top class gets the sample's label than any class gets any other, shaped like ``top``.

    It is counted among the confident predictions, without the sample itself, which would otherwise confirm its pair.
    """
    predicted = scores.top[:, 0]
    is_confident = surest(scores, CONFIDENT_SHARE)
    is_counted = is_confident & (predicted != labels)
    if not is_counted.any():
        return np.ones(scores.top.shape)
    pairs = (predicted[is_counted], labels[is_counted])
    confident_joint = sparse.csr_array((np.ones(is_counted.sum()), pairs), shape=(classes, classes))

    given = np.broadcast_to(labels[:, None], scores.top.shape)
    pair_counts = confident_joint[scores.top.ravel(), given.ravel()].reshape(scores.top.shape)
    pair_counts[is_counted, 0] -= 1
    class_counts = np.bincount(predicted[is_confident], minlength=classes)
    mean_pair_rate = is_counted.sum() / is_confident.sum() / (classes - 1)
    return pair_counts / (class_counts[scores.top] + 1) / mean_pair_rate
