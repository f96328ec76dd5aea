"""Which epochs to probe. The GRAPHIC paper's A.8: often while accuracy moves fast, and seldom afterwards."""

from pathlib import Path
from typing import Literal

from confusion_atlas.runs.folder import RunFolder, is_run

ACCURACY_STEP = 0.02
LONGEST_GAP = 10


def next_gap(gap: int, change: float) -> int:
    """The epochs in which accuracy should move by ``ACCURACY_STEP`` again. A gap at most doubles."""
    return max(1, min(2 * gap, LONGEST_GAP, int(gap * ACCURACY_STEP / max(abs(change), 1e-9))))


def is_due(epoch: int, last: int | None, every: int | Literal["auto"], out: Path) -> bool:
    """``last`` is the epoch that was recorded before. One that comes round again is always due."""
    if last is None or epoch <= last:
        return True
    return epoch - last >= (_gap_of(out, last) if every == "auto" else every)


def _gap_of(out: Path, last: int) -> int:
    run = RunFolder(out) if is_run(out) else None
    epochs = [epoch for epoch in run.headers if epoch <= last][-2:] if run else []
    if run is None or len(epochs) < 2:
        return 1
    run = RunFolder(out, only=epochs)
    frames = (run.frame(run.find(epoch)).confusions for epoch in epochs)
    before, after = (cells.count[~cells.errors].sum() / cells.count.sum() for cells in frames)
    return next_gap(epochs[1] - epochs[0], after - before)
