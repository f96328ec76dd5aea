"""Samples that every late layer and epoch gives the same other label. They stand in where there can be no audit."""

from dataclasses import dataclass

import numpy as np

from confusion_atlas.runs.folder import RunFolder
from confusion_atlas.values.frames import OUTPUT, FrameKey

LATE_EPOCHS = 3
FEWEST_FRAMES = 3
"""With fewer, the list would be little more than the model's errors."""


@dataclass(frozen=True)
class Outvoted:
    """``rows`` of a split, most confident first, with the class that they are all ``predicted`` to be."""

    rows: np.ndarray
    predicted: np.ndarray
    confidence: np.ndarray


def outvoted(run: RunFolder, split: str) -> Outvoted | None:
    """The split's samples on which the late frames agree against the label, or ``None`` with too few such frames."""
    frames = [run.frame(key) for key in _late_frames(run, split)]
    votes = [frame.predicted for frame in frames if frame.predicted is not None]
    labels = run.true_labels(split)
    if labels is None or len(votes) < FEWEST_FRAMES:
        return None
    confidences = [frame.confidence.astype(float) for frame in frames if frame.confidence is not None]
    confidence = np.mean(confidences, axis=0) if confidences else np.full(len(labels), np.nan)
    unanimous = (np.stack(votes) == votes[0]).all(0)
    rows = np.flatnonzero(unanimous & (votes[0] != labels))
    rows = rows[np.argsort(-confidence[rows], kind="stable")]
    return Outvoted(rows, votes[0][rows], confidence[rows])


def _late_frames(run: RunFolder, split: str) -> list[FrameKey]:
    """Those of up to three epochs in the run's last third, of the output and the deeper half of the layers."""
    keys = [key for key in run.records if key.split == split]
    epochs = sorted({key.epoch for key in keys})
    late_epochs = epochs[-min(LATE_EPOCHS, max(1, len(epochs) // 3)) :]
    probed = [layer for layer in run.layers if layer != OUTPUT]
    late_layers = [*probed[len(probed) // 2 :], OUTPUT]
    return [key for key in keys if key.epoch in late_epochs and key.layer in late_layers]
