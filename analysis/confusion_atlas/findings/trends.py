"""Tests on a series of frames: for hubs, for late confusions, and for what each layer can tell apart.

A frame is the predictions of one layer on one split in one epoch, and a series is such frames in order of epoch. The
finders in ``training.py`` choose them from a run. Throughout, ``names`` are the classes' names, ``level`` is the
significance level, and ``unit`` is the run's word for an epoch, such as "epoch" or "step".
"""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import scipy

from confusion_atlas.graphs.comparison import confusion_changes
from confusion_atlas.graphs.significance import at_least
from confusion_atlas.values.frames import Confusions, FrameKey
from confusion_atlas.views.finder import Finding

HUB_RATIO = 4
"""What "hub" means: a class that is predicted in this many times its fair share of the errors.

Its fair share is its share of the samples, or one over the number of classes if that is larger.
"""
ALWAYS_HUB_SHARE = 0.75
"""This share of the errors is always enough, since among few classes none can draw four times its fair share."""
AS_GOOD_WITHIN = 0.01
"""What "as good as the last layer" means: at most one point of accuracy below it."""

Accuracies = Mapping[FrameKey, float]
"""The accuracy in each epoch of one layer's λ=1 probe, which is fitted to the true labels alone."""


def hubs(series: Mapping[FrameKey, Confusions], names: Sequence[str], level: float, unit: str) -> Iterator[Finding]:
    """A finding for each class that is a hub in the last frame, with the epoch since which it has been one."""
    keys = list(series)
    received = np.stack([_errors_received(confusions) for confusions in series.values()])
    support = np.stack([confusions.support for confusions in series.values()])
    is_hub = _is_hub(received, support, level)
    for hub in np.flatnonzero(is_hub[-1]).tolist():
        share = float(received[-1, hub] / received[-1].sum())
        text = f"{names[hub]} is a hub: it draws {share:.0%} of all errors ({received[-1, hub]:.0f})."
        first = max(np.flatnonzero(~is_hub[:, hub]), default=-1) + 1
        if first < len(keys) - 1:
            text += f" It has been one since {unit} {keys[first].epoch}."
        yield Finding("hub", keys[-1], share, text, predicted=hub)


def _errors_received(confusions: Confusions) -> np.ndarray:
    """How many samples of other classes are taken for each class."""
    errors = confusions.errors
    return np.bincount(confusions.predicted[errors], weights=confusions.count[errors], minlength=confusions.classes)


def _is_hub(received: np.ndarray, support: np.ndarray, level: float) -> np.ndarray:
    """Whether each class is a hub in each frame. All three arrays are shaped (frames, classes).

    A hub draws several times its fair share of the errors, significantly more than that share by a binomial test
    with Bonferroni's correction, and at least as many samples as the average class has.
    """
    errors = received.sum(1, keepdims=True)
    share_of_samples = support / support.sum(1, keepdims=True)
    fair_share = np.maximum(share_of_samples, 1 / support.shape[1])
    p_values = at_least(received, errors, fair_share)
    significant = p_values <= level / received.size
    large_share = received >= np.minimum(HUB_RATIO * fair_share, ALWAYS_HUB_SHARE) * errors
    large_count = received >= support.mean(1, keepdims=True)
    return significant & large_share & large_count


def late_confusions(
    series: Mapping[FrameKey, Confusions], names: Sequence[str], weights: np.ndarray, level: float, unit: str
) -> Iterator[Finding]:
    """A finding for each confusion that is significantly commoner at the end than halfway through.

    ``weights`` has the share of the accuracy that one sample of each class decides. The growth is what is at stake.
    """
    keys = list(series)
    if len(keys) < 3:
        return
    middle = keys[(len(keys) - 1) // 2]
    last = keys[-1]
    changes = confusion_changes(series[middle], series[last])
    significant = changes.q <= level  # q-values, which control the false discovery rate
    for cell in np.flatnonzero(significant & (changes.after > changes.before)):
        true, predicted = int(changes.true[cell]), int(changes.predicted[cell])
        before, after = changes.before[cell], changes.after[cell]
        text = (
            f"{names[true]} is taken for {names[predicted]} more often late in training: "
            f"{before:.0%} in {unit} {middle.epoch}, {after:.0%} in {unit} {last.epoch}."
        )
        stake = (after - before) * series[last].support[true] * weights[true]
        yield Finding("late", last, float(stake), text, true, predicted)


def separability_losses(layers: Sequence[Accuracies], samples: float, level: float, unit: str) -> Iterator[Finding]:
    """A finding for each layer whose accuracy ends significantly below its peak.

    It is a one-sided z-test of two proportions, with Bonferroni's correction over layers and epochs. ``samples`` is
    the number of samples on which each accuracy was measured.
    """
    for accuracies in layers:
        best_key = max(accuracies, key=lambda key: accuracies[key])
        best = accuracies[best_key]
        final_key, final = _final(accuracies)
        standard_error = np.sqrt((best * (1 - best) + final * (1 - final)) / samples)
        z = (final - best) / max(standard_error, 1e-9)  # the error is 0 where both accuracies are 0 or 1
        p_value = scipy.special.ndtr(z)
        test_count = len(layers) * len(accuracies)
        if best > final and p_value <= level / test_count:
            text = (
                f"{final_key.layer} loses separability as training goes on: its probe's accuracy falls from "
                f"{best:.1%} in {unit} {best_key.epoch} to {final:.1%} in {unit} {final_key.epoch}."
            )
            yield Finding("separability_loss", final_key, best - final, text)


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
            yield Finding("enough_depth", key, score=0, text=text)
            return


def _final(accuracies: Accuracies) -> tuple[FrameKey, float]:
    """The last epoch's frame, and its accuracy."""
    return list(accuracies.items())[-1]
