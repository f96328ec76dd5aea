"""Warnings that a run's accuracy is suspect: it is near chance, or not what the training's framework logged."""

import math
import re
from collections.abc import Mapping
from typing import Any

from confusion_atlas.runs.folder import RunFolder
from confusion_atlas.values.frames import OUTPUT, FrameKey

ROUNDING = 0.005
"""The accuracy that mixed precision may change."""

_ACCURACY = re.compile(r"(?<![a-z])acc(uracy)?(?![a-z])|accuracy", re.IGNORECASE)
_OTHER_KIND = re.compile(r"best|max|balanced|per.?class|step|(top|acc|accuracy)\W?_?(k|[2-9]|\d\d)", re.IGNORECASE)


def near_chance(run: RunFolder) -> str | None:
    """A warning, where the last checkpoint does hardly better than guessing.

    That is up to ten points above chance, or three times chance if that is less, give or take one standard error.
    """
    if OUTPUT not in run.layers:
        return None
    confusions = run.frame(run.find(layer=OUTPUT)).confusions
    samples = confusions.count.sum()
    accuracy = confusions.correct.sum() / samples
    chance = 1 / (confusions.support > 0).sum()
    standard_error = math.sqrt(chance * (1 - chance) / samples)
    if accuracy > min(3 * chance, chance + 0.1) + standard_error:
        return None
    return (
        f"The last checkpoint's accuracy is {accuracy:.1%}, and guessing gives {chance:.1%}. If the model is "
        "trained, check the order of the classes (--classes) and the normalisation (--mean, --std)."
    )


def accuracies_in(metrics: Mapping[str, Any]) -> dict[str, float]:
    """The single numbers among a framework's metrics that are named like a plain accuracy."""
    accuracies = {}
    for name, value in metrics.items():
        is_one_number = math.prod(getattr(value, "shape", ())) == 1
        if is_one_number and _ACCURACY.search(name) and not _OTHER_KIND.search(name):
            accuracies[name] = float(value)
    return accuracies


def disagreement(
    run: RunFolder, epoch: int, split: str, logged: Mapping[str, float], share_seen: float = 1
) -> str | None:
    """A warning, unless one of the ``logged`` accuracies is the run's. They may be of only a share of the split."""
    key = FrameKey(epoch, OUTPUT, None, split)
    if not logged or key not in run.records:
        return None
    confusions = run.frame(key).confusions
    samples = confusions.count.sum()
    present = confusions.support > 0
    accuracy = confusions.correct.sum() / samples
    balanced_accuracy = (confusions.correct[present] / confusions.support[present]).mean()  # torchmetrics' default

    # The variance of a mean over a share of a finite split. An accuracy of 0 or 1 must not make it vanish.
    variance = max(accuracy * (1 - accuracy), 0.01) * abs(1 / share_seen - 1) / samples
    one_sample = 1.01 / samples  # with room for rounding
    tolerance = max(ROUNDING, one_sample) + 3 * math.sqrt(variance)
    fractions = {name: value / 100 if value > 1 else value for name, value in logged.items()}
    for fraction in fractions.values():
        if min(abs(fraction - accuracy), abs(fraction - balanced_accuracy)) <= tolerance:
            return None
    name, fraction = next(iter(fractions.items()))
    return (
        f"At {run.time_axis} {epoch}, the training logged {name} = {fraction:.1%}, but the run has {accuracy:.1%} on "
        f"the {samples:,} samples of {split}. It takes the highest score of forward() for each batch of the loader. "
        "Check whether the evaluation does more, such as normalising the batch, applying a threshold or using other "
        "weights."
    )
