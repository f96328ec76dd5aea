"""Findings across frames: hubs, late confusions, and what each layer can tell apart."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import scipy

from confusion_atlas.graphs.comparison import changes
from confusion_atlas.graphs.significance import at_least
from confusion_atlas.values.frames import Confusions, FrameKey
from confusion_atlas.views.finder import Finding

HUB_RATIO = 4
AS_GOOD_WITHIN = 0.01


def hubs(series: Mapping[FrameKey, Confusions], names: Sequence[str], level: float, unit: str) -> Iterator[Finding]:
    """A hub draws several times its part of the errors, and at least a class's worth of samples."""
    keys, size = list(series), len(names)
    received = np.stack([np.bincount(c.predicted[c.errors], c.count[c.errors], size) for c in series.values()])
    supports = np.stack([cells.support for cells in series.values()])
    total, fair = (
        received.sum(1, keepdims=True),
        np.maximum(supports / supports.sum(1, keepdims=True), 1 / size),
    )
    clear = at_least(received, total, fair) <= level / received.size
    is_hub = (
        clear & (received >= np.minimum(HUB_RATIO * fair, 0.75) * total) & (received >= supports.mean(1, keepdims=True))
    )
    shares = received / np.maximum(total, 1)
    for index in np.flatnonzero(is_hub.any(0)).tolist():
        peak, last = int(np.argmax(shares[:, index] * is_hub[:, index])), np.flatnonzero(is_hub[:, index])[-1]
        lasts = last == len(keys) - 1
        fate = "It is still one at the end." if lasts else f"It has dissolved by {unit} {keys[last + 1].epoch}."
        when = f" in {unit} {keys[peak].epoch}" if len(keys) > 1 else ""
        drawn = f"{shares[peak, index]:.0%} of all errors ({received[peak, index]:.0f})"
        text = f"{names[index]} is a hub{when}: it draws {drawn}."
        score = float(shares[peak, index]) * (3 if lasts else 1.5)
        yield Finding("hub", keys[peak], min(score, 1), f"{text} {fate}" if len(keys) > 1 else text, None, int(index))


def late_confusions(
    series: Mapping[FrameKey, Confusions], names: Sequence[str], level: float, unit: str
) -> Iterator[Finding]:
    """Confusions that are significantly commoner at the end than halfway through."""
    keys = list(series)
    if len(keys) < 3:
        return
    middle, last = keys[(len(keys) - 1) // 2], keys[-1]
    found = changes([series[middle]], [series[last]])
    for at in np.flatnonzero((found.q <= level) & (found.after > found.before)):
        true, predicted = int(found.true[at]), int(found.predicted[at])
        text = (
            f"{names[true]} is taken for {names[predicted]} more often late in training: "
            f"{found.before[at]:.0%} in {unit} {middle.epoch}, {found.after[at]:.0%} in {unit} {last.epoch}."
        )
        yield Finding("late", last, float(found.after[at] - found.before[at]), text, true, predicted)


def separability(
    layers: Sequence[Mapping[FrameKey, float]], samples: float, level: float, unit: str
) -> Iterator[Finding]:
    """``layers`` gives the accuracy of the λ=1 probes over the epochs, for each layer in order of depth."""
    for accuracies in layers:
        peak, last = max(accuracies, key=accuracies.__getitem__), list(accuracies)[-1]
        best, final = accuracies[peak], accuracies[last]
        noise = np.sqrt((best * (1 - best) + final * (1 - final)) / samples)
        if best > final and scipy.special.ndtr((final - best) / max(noise, 1e-9)) <= level / (
            len(layers) * len(accuracies)
        ):
            text = (
                f"{last.layer} loses separability as training goes on: its probe's accuracy falls from "
                f"{best:.1%} in {unit} {peak.epoch} to {final:.1%} in {unit} {last.epoch}."
            )
            yield Finding("separability_loss", last, 3 * (best - final), text)
    finals = [list(accuracies.items())[-1] for accuracies in layers]
    for key, accuracy in finals[:-1]:
        if accuracy >= finals[-1][1] - AS_GOOD_WITHIN:
            text = (
                f"{key.layer} is the earliest layer that is as good as the last, to within a point: its probe "
                f"reaches {accuracy:.1%}, and that of {finals[-1][0].layer} {finals[-1][1]:.1%}."
            )
            yield Finding("enough_depth", key, 0.1, text)
            break
