"""Checking a run's accuracy against the one that the training's framework logged."""

import math
import re
from collections.abc import Mapping
from typing import Any

from confusion_atlas.runs.folder import RunFolder
from confusion_atlas.values.frames import OUTPUT, FrameKey

ROUNDING = 0.005
"""What mixed precision may change."""
_ACCURACY = re.compile(r"(?<![a-z])acc(uracy)?(?![a-z])|accuracy", re.IGNORECASE)
_OTHER_KIND = re.compile(r"best|max|balanced|per.?class|step|(top|acc|accuracy)\W?_?(k|[2-9]|\d\d)", re.IGNORECASE)


def accuracies_in(metrics: Mapping[str, Any]) -> dict[str, float]:
    """Those that are named like a plain accuracy."""
    named = {name: value for name, value in metrics.items() if _ACCURACY.search(name) and not _OTHER_KIND.search(name)}
    return {name: float(value) for name, value in named.items() if math.prod(getattr(value, "shape", ())) == 1}


def disagreement(run: RunFolder, epoch: int, split: str, logged: Mapping[str, float], seen: float = 1) -> str | None:
    """A warning, unless one of ``logged`` is ours. Those may be of as little as the share ``seen`` of the split."""
    key = FrameKey(epoch, OUTPUT, None, split)
    if not logged or key not in run.records:
        return None
    cells = run.frame(key).confusions
    samples, present = cells.count.sum(), cells.support > 0
    accuracy = cells.correct.sum() / samples
    balanced = (cells.correct[present] / cells.support[present]).mean()  # the default of torchmetrics
    sampling = 3 * math.sqrt(max(accuracy * (1 - accuracy), 0.01) * abs(1 / seen - 1) / samples)
    shares = {name: value / 100 if value > 1 else value for name, value in logged.items()}
    tolerance = max(ROUNDING, 1.01 / samples) + sampling
    if any(abs(share - ours) <= tolerance for share in shares.values() for ours in (accuracy, balanced)):
        return None
    name, share = next(iter(shares.items()))
    return (
        f"At {run.time_axis} {epoch}, the training logged {name} = {share:.1%}, but the run has {accuracy:.1%} on the "
        f"{samples:,} samples of {split}. It takes the highest score of forward() for each batch of the loader. Check "
        "whether the evaluation does more, such as normalising the batch, applying a threshold or using other weights."
    )
