"""What a model's probabilities say beyond its top class. Samples whose score is NaN are left out."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from confusion_atlas.graphs.significance import wilson
from confusion_atlas.values.errors import AtlasError

BINS = 15
MOST_POINTS = 400


def top_k_accuracy(true: np.ndarray, top_classes: np.ndarray, ks: Sequence[int] | None = None) -> pd.DataFrame:
    """``k, accuracy, low, high``, from each sample's highest classes in order: (samples, kept)."""
    ks = [k for k in ks or range(1, top_classes.shape[1] + 1) if k <= top_classes.shape[1]]
    hits = (top_classes == true[:, None]).sum(0).cumsum()[np.array(ks, int) - 1]
    low, high = wilson(hits, len(true))
    return pd.DataFrame({"k": ks, "accuracy": hits / len(true), "low": low, "high": high})


def reliability(confidence: np.ndarray, correct: np.ndarray, bins: int = BINS) -> pd.DataFrame:
    """``start, end, samples, confidence, accuracy, low, high`` of each bin of equal width that has samples.

    A bin holds its end, and the first also holds 0.
    """
    confidence, correct = _known(confidence, correct)
    edges = np.linspace(0, 1, bins + 1)
    which = np.searchsorted(edges[1:-1], confidence)
    samples, stated, right = (np.bincount(which, weights, bins) for weights in (None, confidence, correct))
    at = np.flatnonzero(samples)
    low, high = wilson(right[at], samples[at])
    means = {"confidence": stated[at] / samples[at], "accuracy": right[at] / samples[at]}
    return pd.DataFrame(
        {"start": edges[at], "end": edges[at + 1], "samples": samples[at], **means, "low": low, "high": high}
    )


def coverage(confidence: np.ndarray, correct: np.ndarray, most: int = MOST_POINTS) -> pd.DataFrame:
    """``threshold, samples, coverage, accuracy, low, high`` of the samples at or above each confidence."""
    threshold, right, wrong = _counts(*_known(confidence, correct))
    samples = right + wrong
    low, high = wilson(right, samples)
    shares = {"coverage": samples / samples[-1], "accuracy": right / samples}
    table = pd.DataFrame({"threshold": threshold, "samples": samples, **shares, "low": low, "high": high})
    return _thinned(table, ["coverage", "accuracy"], most)


@dataclass(frozen=True)
class Curves:
    """``points`` has ``threshold, tp, fp, fn, tn, precision, recall, false_positive_rate``, by falling threshold.

    A sample is called positive at or above the threshold. The two areas are those of all thresholds.
    """

    points: pd.DataFrame
    average_precision: float
    auc: float


def curves(score: np.ndarray, positive: np.ndarray, most: int = MOST_POINTS) -> Curves:
    """The precision–recall and the ROC curve of one class against the rest."""
    score, positive = _known(score, positive)
    if positive.all() or not positive.any():
        raise AtlasError("These curves need samples both of the class and of other classes.")
    threshold, tp, fp = _counts(score, positive)
    precision, recall, alarms = tp / (tp + fp), tp / tp[-1], fp / fp[-1]
    counts = {"tp": tp, "fp": fp, "fn": tp[-1] - tp, "tn": fp[-1] - fp}
    rates = {"precision": precision, "recall": recall, "false_positive_rate": alarms}
    points = _thinned(pd.DataFrame({"threshold": threshold, **counts, **rates}), [*rates, "threshold"], most)
    area = np.trapezoid(np.append(0, recall), np.append(0, alarms))
    return Curves(points, float(np.diff(recall, prepend=0) @ precision), float(area))


def _known(score: np.ndarray, flag: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    score = np.asarray(score, float)
    known = ~np.isnan(score)
    if not known.any():
        raise AtlasError("No sample has a score. Give the model's probabilities, or a confidence column.")
    return score[known], np.asarray(flag, bool)[known]


def _counts(score: np.ndarray, flag: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each distinct score, falling, and how many samples with and without the flag reach it.

    One sort gives the counts, both curves and both areas. scikit-learn would sort for each, and has the counts
    themselves only from version 1.8.
    """
    threshold, samples = (part[::-1] for part in np.unique(score, return_counts=True))
    flagged = flag.sum() - np.searchsorted(np.sort(score[flag]), threshold)
    return threshold, flagged, samples.cumsum() - flagged


def _thinned(table: pd.DataFrame, drawn: list[str], most: int) -> pd.DataFrame:
    """At most ``most`` rows, evenly spaced along the drawn line, with both of its ends."""
    if len(table) <= most:
        return table
    line = table[drawn].to_numpy()
    length = np.append(0, abs(np.diff(line / np.maximum(np.ptp(line, axis=0), 1), axis=0)).sum(1).cumsum())
    rows = np.searchsorted(length, np.linspace(0, length[-1], most - 1, endpoint=False))
    return table.iloc[np.unique(np.append(rows, len(table) - 1))].reset_index(drop=True)
