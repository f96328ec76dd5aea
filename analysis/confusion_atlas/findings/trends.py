"""Tests on a series of frames: for hubs, for late confusions, and for what each layer can tell apart.

They know nothing of a run: the finders in ``training.py`` choose their frames. A series is in order of its epochs,
and ``unit`` is the run's word for one, such as "epoch" or "step". The factors in the scores only rank findings of
different kinds against each other.
"""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import scipy

from confusion_atlas.graphs.comparison import confusion_changes
from confusion_atlas.graphs.significance import at_least
from confusion_atlas.values.frames import Confusions, FrameKey
from confusion_atlas.views.finder import Finding

HUB_RATIO = 4
"""What "hub" means: a class that draws this many times its fair share of the errors."""
ALWAYS_HUB_SHARE = 0.75
"""This share of the errors is always enough, since among few classes none can draw four times its fair share."""
AS_GOOD_WITHIN = 0.01
"""What "as good as the last layer" means: at most one point of accuracy below it."""

Accuracies = Mapping[FrameKey, float]
"""The accuracy of one layer's λ=1 probe in each epoch."""


def hubs(series: Mapping[FrameKey, Confusions], names: Sequence[str], level: float, unit: str) -> Iterator[Finding]:
    """A finding for each class that is ever a hub, in the frame where it draws the largest share of the errors."""
    keys = list(series)
    received = np.stack([_errors_received(cells) for cells in series.values()])
    support = np.stack([cells.support for cells in series.values()])
    is_hub = _is_hub(received, support, level)
    share = received / np.maximum(received.sum(1, keepdims=True), 1)

    for index in np.flatnonzero(is_hub.any(0)).tolist():
        hub_frames = np.flatnonzero(is_hub[:, index])
        peak = hub_frames[share[hub_frames, index].argmax()]
        persists = is_hub[-1, index]
        drawn = f"it draws {share[peak, index]:.0%} of all errors ({received[peak, index]:.0f})"
        if len(keys) == 1:
            text = f"{names[index]} is a hub: {drawn}."
        else:
            text = f"{names[index]} is a hub in {unit} {keys[peak].epoch}: {drawn}."
            if persists:
                text += " It is still one at the end."
            else:
                text += f" It has dissolved by {unit} {keys[hub_frames[-1] + 1].epoch}."
        score = float(share[peak, index]) * (3 if persists else 1.5)
        yield Finding("hub", keys[peak], min(score, 1), text, predicted=index)


def _errors_received(cells: Confusions) -> np.ndarray:
    """How many samples of other classes are taken for each class."""
    return np.bincount(cells.predicted[cells.errors], cells.count[cells.errors], cells.classes)


def _is_hub(received: np.ndarray, support: np.ndarray, level: float) -> np.ndarray:
    """Whether each class is a hub in each frame. All three arrays are shaped (frames, classes).

    A hub draws several times its fair share of the errors, significantly more than that share by a binomial test
    with Bonferroni's correction, and at least as many samples as the average class has.
    """
    errors = received.sum(1, keepdims=True)
    share_of_samples = support / support.sum(1, keepdims=True)
    fair_share = np.maximum(share_of_samples, 1 / support.shape[1])
    significant = at_least(received, errors, fair_share) <= level / received.size
    large_share = received >= np.minimum(HUB_RATIO * fair_share, ALWAYS_HUB_SHARE) * errors
    large_count = received >= support.mean(1, keepdims=True)
    return significant & large_share & large_count


def late_confusions(
    series: Mapping[FrameKey, Confusions], names: Sequence[str], level: float, unit: str
) -> Iterator[Finding]:
    """A finding for each confusion that is significantly commoner at the end than halfway through."""
    keys = list(series)
    if len(keys) < 3:
        return
    middle, last = keys[(len(keys) - 1) // 2], keys[-1]
    changes = confusion_changes(series[middle], series[last])
    for cell in np.flatnonzero((changes.q <= level) & (changes.after > changes.before)):
        true, predicted = int(changes.true[cell]), int(changes.predicted[cell])
        before, after = changes.before[cell], changes.after[cell]
        text = (
            f"{names[true]} is taken for {names[predicted]} more often late in training: "
            f"{before:.0%} in {unit} {middle.epoch}, {after:.0%} in {unit} {last.epoch}."
        )
        yield Finding("late", last, float(after - before), text, true, predicted)


def separability_losses(layers: Sequence[Accuracies], samples: float, level: float, unit: str) -> Iterator[Finding]:
    """A finding for each layer whose accuracy ends significantly below its peak.

    It is a z-test of two proportions, each of ``samples``, with Bonferroni's correction over layers and epochs.
    """
    for accuracies in layers:
        peak = max(accuracies, key=lambda key: accuracies[key])
        best = accuracies[peak]
        last, final = _final(accuracies)
        standard_error = np.sqrt((best * (1 - best) + final * (1 - final)) / samples)
        p = scipy.special.ndtr((final - best) / max(standard_error, 1e-9))
        if best > final and p <= level / (len(layers) * len(accuracies)):
            text = (
                f"{last.layer} loses separability as training goes on: its probe's accuracy falls from "
                f"{best:.1%} in {unit} {peak.epoch} to {final:.1%} in {unit} {last.epoch}."
            )
            yield Finding("separability_loss", last, 3 * (best - final), text)


def enough_depth(layers: Sequence[Accuracies]) -> Iterator[Finding]:
    """A finding for the first of the ``layers``, which are in order of depth, that ends as good as the deepest."""
    if not layers:
        return
    deepest, deepest_accuracy = _final(layers[-1])
    for key, accuracy in map(_final, layers[:-1]):
        if accuracy >= deepest_accuracy - AS_GOOD_WITHIN:
            text = (
                f"{key.layer} is the earliest layer that is as good as the last, to within a point: its probe "
                f"reaches {accuracy:.1%}, and that of {deepest.layer} {deepest_accuracy:.1%}."
            )
            yield Finding("enough_depth", key, score=0.1, text=text)
            return


def _final(accuracies: Accuracies) -> tuple[FrameKey, float]:
    """The last epoch's frame, and its accuracy."""
    return list(accuracies.items())[-1]
