"""Samples that every late layer and epoch gives the same other label."""

from dataclasses import dataclass

import numpy as np

from confusion_atlas.runs.folder import RunFolder
from confusion_atlas.values.frames import OUTPUT

LATE_EPOCHS = 3
FEWEST_FRAMES = 3


@dataclass(frozen=True)
class Suspects:
    """Most confident first. ``rows`` index the split's samples; ``frames`` is how many frames agreed."""

    rows: np.ndarray
    true: np.ndarray
    predicted: np.ndarray
    confidence: np.ndarray
    frames: int


def relabelling(run: RunFolder, split: str) -> Suspects | None:
    """Late means up to three epochs of the last third, and the output with the deeper half of the layers."""
    epochs = list(dict.fromkeys(key.epoch for key in run.records if key.split == split))
    probed = [layer for layer in run.layers if layer != OUTPUT]
    late = epochs[-min(LATE_EPOCHS, max(1, len(epochs) // 3)) :], [*probed[len(probed) // 2 :], OUTPUT]
    frames = [
        run.frame(key) for key in run.records if key.split == split and key.epoch in late[0] and key.layer in late[1]
    ]
    votes, true = [frame.predicted for frame in frames if frame.predicted is not None], run.true_labels(split)
    if true is None or len(votes) < FEWEST_FRAMES:
        return None
    known = [frame.confidence.astype(float) for frame in frames if frame.confidence is not None]
    confidence = np.mean(known, axis=0) if known else np.full(len(true), np.nan)
    rows = np.flatnonzero((np.stack(votes) == votes[0]).all(0) & (votes[0] != true))
    rows = rows[np.argsort(-confidence[rows], kind="stable")]
    return Suspects(rows, true[rows], votes[0][rows], confidence[rows], len(votes))
