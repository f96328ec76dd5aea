"""What duplicates do to a dataset: leaks into a held-out split, and copies that disagree."""

from dataclasses import dataclass

import numpy as np

from confusion_atlas.audit.results import CLEAR, Audit
from confusion_atlas.runs.folder import RunFolder
from confusion_atlas.runs.sample_index import index_samples
from confusion_atlas.values.frames import FrameKey


@dataclass(frozen=True)
class Leak:
    """``leaked`` of the frame's ``samples`` have a duplicate in training. ``without`` is the others' accuracy."""

    leaked: int
    samples: int
    accuracy: float
    without: float | None


def leaking(run: RunFolder, audit: Audit) -> np.ndarray:
    """Which pairs join a training sample to one that the model is tested on."""
    first, second = index_samples(run).training[audit.pairs].T
    return np.asarray(first != second, bool)


def overlapping(run: RunFolder, audit: Audit) -> np.ndarray:
    """Which pairs join two splits that the model was not trained on, such as val and test."""
    index = index_samples(run)
    first, second = index.part[audit.pairs].T
    return np.asarray((first != second) & ~index.training[audit.pairs].any(1), bool)


def conflicting(run: RunFolder, audit: Audit) -> np.ndarray:
    """Which pairs have two labels."""
    first, second = index_samples(run).labels[audit.pairs].T
    return np.asarray(first != second, bool)


def leak(run: RunFolder, audit: Audit, key: FrameKey) -> Leak | None:
    """What the frame's samples with a clear duplicate in training do to its accuracy. ``None`` if it has none."""
    index = index_samples(run)
    frame = run.frame(key)
    if frame.predicted is None or key.split not in index.splits:
        return None
    in_a_leak = np.zeros(len(index), bool)
    in_a_leak[audit.pairs[leaking(run, audit) & (audit.similarity >= CLEAR)]] = True
    leaked = (in_a_leak & ~index.training)[index.span(key.split)]
    if not leaked.any():
        return None
    correct = frame.predicted == frame.true
    without = None if leaked.all() else float(correct[~leaked].mean())
    return Leak(int(leaked.sum()), len(correct), float(correct.mean()), without)
