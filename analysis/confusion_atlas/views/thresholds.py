"""One class against the rest, at any threshold on its probability."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import logit

from confusion_atlas.values.errors import AtlasError
from confusion_atlas.values.frames import FrameKey
from confusion_atlas.views.samples import predictions, scores_of
from confusion_atlas.views.score_curves import Curves, curves
from confusion_atlas.views.viewed_run import ViewedRun

DIGITS = 3
"""The significant digits of an offered threshold: few enough to be read and copied."""


@dataclass(frozen=True)
class Thresholds:
    """A run keeps a sample's top five probabilities and its label's. Of the others it knows only a bound.

    The true curves therefore lie between ``best`` and ``worst``, which are the same with up to six classes.
    ``counts`` has ``threshold, tp, fp, fn, tn``, rising, for round thresholds at which they are exact.
    """

    best: Curves
    worst: Curves
    counts: pd.DataFrame


def thresholds(run: ViewedRun, key: FrameKey, positive: int, including: float = 0.5) -> Thresholds:
    """The curves and counts of the class ``positive``, with a row for the threshold ``including`` if that is exact."""
    lower, upper = _probability_bounds(run, key, positive)
    counted = _counted(run, key, lower)
    lower = lower[counted]
    upper = upper[counted]
    is_positive = predictions(run.default, key).true[counted] == positive
    is_bounded = upper > lower
    best = curves(lower, is_positive)
    worst = curves(upper, is_positive) if is_bounded.any() else best
    stops = np.unique([*map(_rounded, best.points["threshold"]), 0.5, including])
    exact_stops = stops[stops > upper[is_bounded].max(initial=-1)]
    return Thresholds(best, worst, pd.DataFrame({"threshold": exact_stops, **_counts(lower, is_positive, exact_stops)}))


def counts_at_logit(run: ViewedRun, key: FrameKey, positive: int, threshold: float) -> dict[str, int]:
    """``tp, fp, fn, tn`` of one of two classes, at a threshold on its logit, log(p / (1 - p)).

    A stored probability rounds to 1 above a logit of about 17, so this reads the stored margins.
    """
    is_positive = predictions(run.default, key).true == positive
    scores = scores_of(run.default, key)
    if scores is None:
        probability, _ = _probability_bounds(run, key, positive)
        logits = logit(probability)
    else:
        logits = np.where(is_positive, scores.margin, -scores.margin)
    counted = _counted(run, key, logits)
    counts = _counts(logits[counted], is_positive[counted], np.array([threshold]))
    return {name: int(values[0]) for name, values in counts.items()}


def _counted(run: ViewedRun, key: FrameKey, score: np.ndarray) -> np.ndarray:
    """Which samples have a score and lie in the run's slice."""
    in_slice = run.mask(key.split)
    return ~np.isnan(score) if in_slice is None else in_slice & ~np.isnan(score)


def _counts(score: np.ndarray, is_positive: np.ndarray, stops: np.ndarray) -> dict[str, np.ndarray]:
    """``tp, fp, fn, tn`` at each stop, where a sample is called positive at or above it."""
    stops = stops.astype(np.float32)  # as the scores are stored: 0.7 in float32 is less than the threshold 0.7
    false_negatives = np.searchsorted(np.sort(score[is_positive]), stops)
    true_negatives = np.searchsorted(np.sort(score[~is_positive]), stops)
    return {
        "tp": is_positive.sum() - false_negatives,
        "fp": (~is_positive).sum() - true_negatives,
        "fn": false_negatives,
        "tn": true_negatives,
    }


def _probability_bounds(run: ViewedRun, key: FrameKey, positive: int) -> tuple[np.ndarray, np.ndarray]:
    """The least and the most that each sample's probability of that class can be."""
    frame = predictions(run.default, key)
    scores = scores_of(run.default, key)
    if scores is None:
        if len(run.classes) > 2:
            raise AtlasError("Curves need every class's probability, and this frame has only the predicted one's.")
        exact = np.where(frame.predicted == positive, frame.confidence, 1 - frame.confidence).astype(np.float32)
        return exact, exact
    stored = scores.probability_of(positive, frame.true).astype(np.float32)
    label_outside_top = (scores.top != frame.true[:, None]).all(1)
    remainder = 1 - scores.probability.sum(1) - np.where(label_outside_top, scores.own, 0)
    upper = remainder.clip(0, scores.probability[:, -1])
    classes_not_stored = len(run.classes) - scores.top.shape[1] - label_outside_top.astype(int)
    lower = np.where(classes_not_stored == 1, upper, 0)
    return np.where(np.isnan(stored), lower, stored), np.where(np.isnan(stored), upper, stored)


def _rounded(threshold: float) -> float:
    """The threshold to a few digits. Near 1, those that matter are the digits of the distance from it."""
    if threshold <= 0.9:
        return float(f"{threshold:.{DIGITS}g}")
    return round(1 - float(f"{1 - threshold:.{DIGITS - 1}g}"), 7)
