"""Saying in words, and in a file's name, which frame a picture shows."""

import re

from confusion_atlas.graphs.communities import DEFAULT_DETECTION, METHODS
from confusion_atlas.values.frames import FrameKey
from confusion_atlas.views.viewed_run import ViewedRun, predictor_of


def fitted_to(lam: float) -> str:
    """What a probe of that λ is fitted to."""
    if lam == 0:
        return "predictions"
    return "true labels" if lam == 1 else f"{lam:.0%} true labels"


def caption(run: ViewedRun, key: FrameKey, lam: float | None = None) -> str:
    """The run, the frame and the detection in one line.

    ``lam`` is that of the other layers in a picture of several, where the key's own has none.
    """
    if lam is None:
        lam = key.lam
    predictor = predictor_of(key) if key.lam is None else f"a probe on {key.layer}"
    parts = [run.path.resolve().name, f"{run.time_axis} {key.epoch}", predictor, f"split {key.split}"]
    if run.slice:
        parts.append(f"only {run.slice}")
    if lam is not None:
        parts.append(f"probes fitted to {fitted_to(lam)} (λ = {lam:g})")
    if run.detection.resolution != DEFAULT_DETECTION.resolution:
        parts.append(f"communities at resolution γ = {run.detection.resolution:g}")
    if run.detection.method != DEFAULT_DETECTION.method:
        parts.append(f"communities by {METHODS[run.detection.method]}")
    return " · ".join(parts)


def file_stem(run: ViewedRun, subject: str, key: FrameKey | None = None, lam: float | None = None) -> str:
    """A file's name without its ending, which says what ``caption`` says."""
    parts = [run.path.resolve().name, subject]
    if key is not None:
        parts += [f"{run.time_axis}{key.epoch}", key.layer]
        if lam is None:
            lam = key.lam
        if lam is not None:
            parts.append(f"lambda{lam:g}")
        parts.append(key.split)
    parts += run.slice or ()
    detection = run.detection
    if detection != DEFAULT_DETECTION:
        parts.append(f"gamma{detection.resolution:g}" if detection.method == "louvain" else detection.method)
    return re.sub(r"[^\w.-]+", "_", "-".join(parts))
