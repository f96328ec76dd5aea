"""Which epochs to probe. The GRAPHIC paper's A.8: often while accuracy moves fast, and seldom afterwards."""

from pathlib import Path
from typing import Literal

from confusion_atlas.runs.folder import RunFolder, is_run

ACCURACY_STEP = 0.02
"""The change of accuracy that is aimed at between two recorded epochs."""

LONGEST_GAP = 10
"""In epochs. Accuracy may move again after standing still, as when the learning rate drops."""


def next_gap(gap: int, change: float) -> int:
    """The epochs in which accuracy should move by ``ACCURACY_STEP``, if it moved by ``change`` in the last ``gap``."""
    longest = min(2 * gap, LONGEST_GAP)
    if change == 0:
        return longest
    return max(1, min(longest, int(gap * ACCURACY_STEP / abs(change))))


def is_due(epoch: int, last: int | None, every: int | Literal["auto"], out: Path) -> bool:
    """Whether to record the epoch, where ``last`` was recorded before. One that comes round again always is."""
    if last is None or epoch <= last:
        return True
    gap = _automatic_gap(out, last) if every == "auto" else every
    return epoch - last >= gap


def _automatic_gap(out: Path, last: int) -> int:
    if not is_run(out):
        return 1
    epochs = [epoch for epoch in RunFolder(out).headers if epoch <= last]
    if len(epochs) < 2:
        return 1
    previous, latest = epochs[-2:]
    run = RunFolder(out, only=[previous, latest])
    return next_gap(latest - previous, _accuracy(run, latest) - _accuracy(run, previous))


def _accuracy(run: RunFolder, epoch: int) -> float:
    confusions = run.frame(run.find(epoch)).confusions
    return float(confusions.correct.sum() / confusions.count.sum())
