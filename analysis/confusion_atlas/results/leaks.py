"""What duplicates do to a dataset: leaks into a held-out split, and copies that disagree."""

from dataclasses import dataclass

import numpy as np

from confusion_atlas.diagnosis.duplicates import CLEAR
from confusion_atlas.results.roster import roster_of
from confusion_atlas.store.folder import RunFolder
from confusion_atlas.values.audits import Audit
from confusion_atlas.values.frames import FrameKey


@dataclass(frozen=True)
class Leak:
    """``leaked`` of the frame's ``samples`` have a duplicate in training. ``without`` is the others' accuracy."""

    leaked: int
    samples: int
    accuracy: float
    without: float | None


def crossing(run: RunFolder, audit: Audit) -> np.ndarray:
    """Which pairs join two splits."""
    first, second = roster_of(run).split[audit.pairs].T
    return np.asarray(first != second, bool)


def conflicting(run: RunFolder, audit: Audit) -> np.ndarray:
    """Which pairs have two labels."""
    first, second = roster_of(run).labels[audit.pairs].T
    return np.asarray(first != second, bool)


def leak(run: RunFolder, audit: Audit, key: FrameKey) -> Leak | None:
    roster, frame = roster_of(run), run.frame(key)
    if frame.predicted is None or key.split not in roster.splits:
        return None
    pairs, marked = audit.pairs[audit.similarity >= CLEAR], np.zeros(len(roster), bool)
    trained = roster.training[pairs]
    marked[pairs[trained[:, ::-1] & ~trained]] = True
    leaked, right = marked[roster.span(key.split)], frame.predicted == frame.true
    without = None if leaked.all() else float(right[~leaked].mean())
    return Leak(int(leaked.sum()), len(right), float(right.mean()), without) if leaked.any() else None
