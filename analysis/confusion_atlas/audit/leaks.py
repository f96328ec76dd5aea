"""What duplicates do to a dataset: leaks into a held-out split, and copies that disagree."""

from dataclasses import dataclass

import numpy as np

from confusion_atlas.audit.methods.duplicates import CLEAR
from confusion_atlas.audit.results import Audit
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
    index, frame = index_samples(run), run.frame(key)
    if frame.predicted is None or key.split not in index.splits:
        return None
    pairs, marked = audit.pairs[audit.similarity >= CLEAR], np.zeros(len(index), bool)
    trained = index.training[pairs]
    marked[pairs[trained[:, ::-1] & ~trained]] = True
    leaked, right = marked[index.span(key.split)], frame.predicted == frame.true
    without = None if leaked.all() else float(right[~leaked].mean())
    return Leak(int(leaked.sum()), len(right), float(right.mean()), without) if leaked.any() else None
