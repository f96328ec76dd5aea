"""Saying in words, and in a file's name, which frame a picture shows."""

import re

from confusion_atlas.graphs.communities import DEFAULT_DETECTION, METHODS
from confusion_atlas.values.frames import FrameKey
from confusion_atlas.views.viewed_run import ViewedRun


def fitted_to(lam: float) -> str:
    """What a probe of that λ is fitted to."""
    return {0: "predictions", 1: "true labels"}.get(lam, f"{lam:.0%} true labels")  # type: ignore[call-overload]


def caption(run: ViewedRun, key: FrameKey, lam: float | None = None) -> str:
    """``lam`` is that of the other layers in a picture of several, where the key's own has none."""
    lam, detection = key.lam if lam is None else lam, run.detection
    parts = [run.path.resolve().name, f"{run.time_axis} {key.epoch}", key.layer, f"split {key.split}"]
    if run.slice:
        parts.append(f"only {run.slice}")
    if lam is not None:
        parts.append(f"probes fitted to {fitted_to(lam)} (λ = {lam:g})")
    if detection.resolution != DEFAULT_DETECTION.resolution:
        parts.append(f"communities at resolution γ = {detection.resolution:g}")
    if detection.method != DEFAULT_DETECTION.method:
        parts.append(f"communities by {METHODS[detection.method]}")
    return " · ".join(parts)


def file_stem(run: ViewedRun, subject: str, key: FrameKey | None = None, lam: float | None = None) -> str:
    parts, detection = [run.path.resolve().name, subject], run.detection
    if key is not None:
        lam = key.lam if lam is None else lam
        parts += [f"{run.time_axis}{key.epoch}", key.layer, *([] if lam is None else [f"lambda{lam:g}"]), key.split]
    parts += run.slice or ()
    if detection != DEFAULT_DETECTION:
        parts.append(f"gamma{detection.resolution:g}" if detection.method == "louvain" else detection.method)
    return re.sub(r"[^\w.-]+", "_", "-".join(parts))
