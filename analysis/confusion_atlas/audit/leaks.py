"""What duplicates do to a dataset: leaks into a held-out split, and copies that disagree."""

from dataclasses import dataclass

import numpy as np

from confusion_atlas.audit.results import CLEAR, Audit
from confusion_atlas.runs.folder import RunFolder
from confusion_atlas.runs.sample_index import index_samples
from confusion_atlas.values.frames import FrameKey


@dataclass(frozen=True)
class Leak:
    """How duplicates of training samples affect the accuracy on a held-out split."""

    leaked: int
    """The number of the split's samples that have a duplicate in training."""
    samples: int
    """The number of all samples in the split."""
    accuracy: float
    """The accuracy on all of them."""
    without: float | None
    """The accuracy without the leaked samples, or ``None`` if every sample is leaked."""


def leaking(run: RunFolder, audit: Audit) -> np.ndarray:
    """A mask over ``audit.pairs``: the duplicates of which one is a training sample and the other is held out."""
    first_in_training, second_in_training = index_samples(run).training[audit.pairs].T
    return np.asarray(first_in_training != second_in_training, bool)


def overlapping(run: RunFolder, audit: Audit) -> np.ndarray:
    """A mask over ``audit.pairs``: the duplicates that lie in two different held-out splits, such as val and test."""
    index = index_samples(run)
    first_split, second_split = index.part[audit.pairs].T
    either_in_training = index.training[audit.pairs].any(axis=1)
    return np.asarray((first_split != second_split) & ~either_in_training, bool)


def conflicting(run: RunFolder, audit: Audit) -> np.ndarray:
    """A mask over ``audit.pairs``: the duplicates whose labels differ."""
    first_label, second_label = index_samples(run).labels[audit.pairs].T
    return np.asarray(first_label != second_label, bool)


def repeat_count(run: RunFolder, audit: Audit) -> int:
    """The number of samples that have a clear duplicate earlier in their own split."""
    first_split, second_split = index_samples(run).split[audit.pairs].T
    return len(np.unique(audit.pairs[(first_split == second_split) & (audit.similarity >= CLEAR), 1]))


def search_caveat(run: RunFolder) -> str:
    """A sentence that follows a count of leaks, with its space. It is empty if all training samples were searched."""
    searched = index_samples(run).training_part
    return f" Only {searched} were searched, so there are probably more." if searched else ""


def leak(run: RunFolder, audit: Audit, key: FrameKey) -> Leak | None:
    """The accuracy of the frame ``key`` with and without its samples that have a duplicate in training.

    Only pairs with a similarity of at least ``CLEAR`` count. ``None`` if no sample is leaked, or if the run does not
    have the frame's samples and their predictions.
    """
    index = index_samples(run)
    frame = run.frame(key)
    if frame.predicted is None or key.split not in index.splits:
        return None
    leaking_pairs = audit.pairs[leaking(run, audit) & (audit.similarity >= CLEAR)]
    in_leaking_pair = np.zeros(len(index), bool)
    in_leaking_pair[leaking_pairs] = True
    has_training_duplicate = in_leaking_pair & ~index.training
    leaked = has_training_duplicate[index.span(key.split)]
    if not leaked.any():
        return None
    correct = frame.predicted == frame.true
    accuracy_without = None if leaked.all() else float(correct[~leaked].mean())
    return Leak(
        leaked=int(leaked.sum()), samples=len(correct), accuracy=float(correct.mean()), without=accuracy_without
    )
