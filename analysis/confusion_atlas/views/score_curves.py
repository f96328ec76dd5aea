"""What a model's probabilities say beyond its top class. Samples whose score is NaN are left out.

In every table, ``low`` and ``high`` are the ends of the accuracy's 95% interval.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from confusion_atlas.graphs.metrics import CALIBRATION_BINS
from confusion_atlas.graphs.significance import wilson
from confusion_atlas.values.errors import AtlasError

MAX_POINTS = 400
"""A curve has a point for each distinct score, and is thinned to this many so that a page need not load them all."""


def top_k_accuracy(true: np.ndarray, top_classes: np.ndarray, ks: Sequence[int] | None = None) -> pd.DataFrame:
    """``k, accuracy, low, high`` for each of ``ks`` that ``top_classes`` reaches, or else for every such k.

    ``top_classes`` has each sample's likeliest classes in order, and is shaped (samples, ranks).
    """
    ranks = top_classes.shape[1]
    ks = [k for k in ks or range(1, ranks + 1) if k <= ranks]
    hits_by_rank = (top_classes == true[:, None]).sum(0)
    hits = hits_by_rank.cumsum()[np.array(ks, int) - 1]
    low, high = wilson(hits, len(true))
    return pd.DataFrame({"k": ks, "accuracy": hits / len(true), "low": low, "high": high})


def reliability(confidence: np.ndarray, correct: np.ndarray, bins: int = CALIBRATION_BINS) -> pd.DataFrame:
    """``start, end, samples, confidence, accuracy, low, high`` of each bin of equal width that has samples.

    A bin holds its end, and the first also holds 0.
    """
    confidence, correct = _without_nan(confidence, correct)
    edges = np.linspace(0, 1, bins + 1)
    bin_of_sample = np.searchsorted(edges[1:-1], confidence)
    filled, samples = np.unique(bin_of_sample, return_counts=True)
    total_confidence = np.bincount(bin_of_sample, confidence)[filled]
    hits = np.bincount(bin_of_sample, correct)[filled]
    low, high = wilson(hits, samples)
    return pd.DataFrame(
        {
            "start": edges[filled],
            "end": edges[filled + 1],
            "samples": samples,
            "confidence": total_confidence / samples,
            "accuracy": hits / samples,
            "low": low,
            "high": high,
        }
    )


def coverage(confidence: np.ndarray, correct: np.ndarray, max_points: int = MAX_POINTS) -> pd.DataFrame:
    """``threshold, samples, coverage, accuracy, low, high`` of the samples at or above each confidence."""
    confidence, correct = _without_nan(confidence, correct)
    threshold, hits, misses = _counts_by_threshold(confidence, correct)
    samples = hits + misses
    low, high = wilson(hits, samples)
    table = pd.DataFrame(
        {
            "threshold": threshold,
            "samples": samples,
            "coverage": samples / len(confidence),
            "accuracy": hits / samples,
            "low": low,
            "high": high,
        }
    )
    return _thinned(table, ["coverage", "accuracy"], max_points)


@dataclass(frozen=True)
class Curves:
    """``points`` has ``threshold, tp, fp, fn, tn, precision, recall, false_positive_rate``, by falling threshold.

    A sample is called positive at or above the threshold. The two areas are those of all thresholds.
    """

    points: pd.DataFrame
    average_precision: float
    auc: float


def curves(score: np.ndarray, positive: np.ndarray, max_points: int = MAX_POINTS) -> Curves:
    """The precision–recall and the ROC curve of one class against the rest."""
    score, positive = _without_nan(score, positive)
    if positive.all() or not positive.any():
        raise AtlasError("These curves need samples both of the class and of other classes.")
    threshold, tp, fp = _counts_by_threshold(score, positive)
    positives, negatives = tp[-1], fp[-1]
    precision = tp / (tp + fp)
    recall = tp / positives
    false_positive_rate = fp / negatives
    table = pd.DataFrame(
        {
            "threshold": threshold,
            "tp": tp,
            "fp": fp,
            "fn": positives - tp,
            "tn": negatives - fp,
            "precision": precision,
            "recall": recall,
            "false_positive_rate": false_positive_rate,
        }
    )
    return Curves(
        points=_thinned(table, ["precision", "recall", "false_positive_rate", "threshold"], max_points),
        average_precision=float(np.diff(recall, prepend=0) @ precision),
        auc=float(np.trapezoid(np.append(0, recall), np.append(0, false_positive_rate))),
    )


def _without_nan(score: np.ndarray, positive: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Both arrays, for the samples that have a score."""
    score = np.asarray(score, float)
    known = ~np.isnan(score)
    if not known.any():
        raise AtlasError("No sample has a score. Give the model's probabilities, or a confidence column.")
    return score[known], np.asarray(positive, bool)[known]


def _counts_by_threshold(score: np.ndarray, positive: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each distinct score, falling, and how many positive and how many other samples reach it.

    One sort gives the counts, both curves and both areas. scikit-learn would sort for each, and has the counts
    themselves only from version 1.8.
    """
    rising, samples_with_score = np.unique(score, return_counts=True)
    threshold = rising[::-1]
    samples = samples_with_score[::-1].cumsum()
    positives_below = np.searchsorted(np.sort(score[positive]), threshold)
    positives = positive.sum() - positives_below
    return threshold, positives, samples - positives


def _thinned(table: pd.DataFrame, axes: list[str], max_points: int) -> pd.DataFrame:
    """At most ``max_points`` rows, evenly spaced along the line that the columns ``axes`` draw, with both its ends."""
    if len(table) <= max_points:
        return table
    line = table[axes].to_numpy()
    line = line / np.maximum(np.ptp(line, axis=0), 1)  # so that a column of logits counts no more than one of shares
    step_lengths = abs(np.diff(line, axis=0)).sum(1)
    distance = np.append(0, step_lengths.cumsum())
    rows = np.searchsorted(distance, np.linspace(0, distance[-1], max_points - 1, endpoint=False))
    rows = np.unique(np.append(rows, len(table) - 1))
    return table.iloc[rows].reset_index(drop=True)
