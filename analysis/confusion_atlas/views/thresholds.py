"""One class against the rest, at any threshold on its probability."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from confusion_atlas.values.errors import AtlasError
from confusion_atlas.values.frames import FrameKey
from confusion_atlas.views.samples import predictions, scores_of
from confusion_atlas.views.score_curves import Curves, curves
from confusion_atlas.views.viewed_run import ViewedRun

DIGITS = 3


@dataclass(frozen=True)
class Thresholds:
    """A run keeps a sample's top five probabilities and its label's. Of the others it knows only a bound.

    The true curves therefore lie between ``best`` and ``worst``, which are the same with up to six classes.
    ``counts`` has ``threshold, tp, fp, fn, tn``, rising, for round thresholds at which they are exact.
    """

    best: Curves
    worst: Curves
    counts: pd.DataFrame


def thresholds(run: ViewedRun, key: FrameKey, positive: int, including: float | None = None) -> Thresholds:
    least, most = _probability_between(run, key, positive)
    actual, inside = predictions(run.default, key).true == positive, run.mask(key.split)
    known = ~np.isnan(least) if inside is None else inside & ~np.isnan(least)
    least, most, actual = least[known], most[known], actual[known]
    best = curves(least, actual)
    stops = np.unique([*map(_rounded, best.points["threshold"]), 0.5, 0.5 if including is None else including])
    stops = stops[stops > most[most > least].max(initial=-1)]
    # Scores are stored in float32, where 0.7 is less than the threshold 0.7.
    missed, passed = (np.searchsorted(np.sort(least[own]), stops.astype(np.float32)) for own in (actual, ~actual))
    counts = {"tp": actual.sum() - missed, "fp": (~actual).sum() - passed, "fn": missed, "tn": passed}
    worst = curves(most, actual) if (most > least).any() else best
    return Thresholds(best, worst, pd.DataFrame({"threshold": stops, **counts}))


def _probability_between(run: ViewedRun, key: FrameKey, positive: int) -> tuple[np.ndarray, np.ndarray]:
    own, scores = predictions(run.default, key), scores_of(run.default, key)
    if scores is None:
        if len(run.classes) > 2:
            raise AtlasError("Curves need every class's probability, and this frame has only the predicted one's.")
        exact = np.where(own.predicted == positive, own.confidence, 1 - own.confidence).astype(np.float32)
        return exact, exact
    known = scores.probability_of(positive, own.true).astype(np.float32)
    label_apart = (scores.top != own.true[:, None]).all(1)
    rest = (1 - scores.probability.sum(1) - label_apart * scores.own).clip(0, scores.probability[:, -1])
    alone = len(run.classes) - scores.top.shape[1] - label_apart == 1
    return np.where(np.isnan(known), rest * alone, known), np.where(np.isnan(known), rest, known)


def _rounded(threshold: float) -> float:
    """Near 1, the digits that matter are those of the distance from it."""
    if threshold <= 0.9:
        return float(f"{threshold:.{DIGITS}g}")
    return round(1 - float(f"{1 - threshold:.{DIGITS - 1}g}"), 7)
