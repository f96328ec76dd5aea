"""Searching one of a run's frames for the slices in which the model does worse."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from confusion_atlas.runs.folder import RunFolder
from confusion_atlas.slices.search import ALL_CLASSES, Search, search
from confusion_atlas.values.errors import AtlasError
from confusion_atlas.values.frames import FrameKey
from confusion_atlas.views.columns import slice_mask, slices_of
from confusion_atlas.views.viewed_run import Slice

LEAST_ODDS_RATIO = 1.25
"""What a gap that matters means: the odds of an error rise as from 35% to 40%, or from 4% to 5%."""


@lru_cache(maxsize=32)
def search_frame(run: RunFolder, key: FrameKey, images: bool = True) -> Search:
    """The slices in which a frame does worse. Where nothing can be tested, an ``AtlasError`` says what is needed.

    With ``images``, the properties of the images are searched too. The result is shared between callers.
    """
    frame = run.frame(key)
    if frame.predicted is None or frame.true is None:
        raise AtlasError("Slices need each sample's prediction, and this run has only a confusion matrix.")
    slices = slices_of(run, key.split, images)
    if not slices.columns:
        first_notes = list(slices.notes.items())[:4]
        reasons = "".join(f" {column}: {note}" for column, note in first_notes)
        raise AtlasError(f"There is no column to slice by.{reasons} Add columns with --metadata, or metadata=.")
    correct = frame.predicted == frame.true
    result = search(slices, frame.true, correct)
    if not result.tests and not correct.all():
        raise AtlasError(
            "No slice can be tested: no class with both right and wrong predictions has samples both inside a "
            "slice and outside it."
        )
    return result


@dataclass(frozen=True, eq=False)
class FailingSlice:
    """The samples of ``slice``, or only those of the class ``label``. ``excess`` has an entry for each class: its
    errors there beyond those that its accuracy elsewhere would give."""

    slice: Slice
    label: int | None
    samples: int
    accuracy: float
    accuracy_elsewhere: float
    excess: np.ndarray


def failing_slices_of(run: RunFolder, key: FrameKey) -> list[FailingSlice]:
    """The significant slices that no other explains and whose gap matters, the clearest first."""
    significant = search_frame(run, key).found
    frame = run.frame(key)
    assert frame.true is not None
    wrong = frame.predicted != frame.true
    classes = len(run.classes)
    failing = []
    for row in significant[significant["leading"]].to_dict("records"):
        accuracy, elsewhere = row["accuracy"], row["accuracy_elsewhere"]
        if (1 - accuracy) * elsewhere < LEAST_ODDS_RATIO * (1 - elsewhere) * accuracy:
            continue
        where = Slice(row["column"], row["value"])
        label = None if row["class"] == ALL_CLASSES else int(row["class"])
        inside = slice_mask(run, key.split, *where)
        if label is not None:
            inside = inside & (frame.true == label)
        sizes = np.bincount(frame.true[inside], minlength=classes)
        errors = np.bincount(frame.true[inside & wrong], minlength=classes)
        sizes_outside = np.bincount(frame.true[~inside], minlength=classes)
        errors_outside = np.bincount(frame.true[~inside & wrong], minlength=classes)
        excess = np.where(sizes_outside > 0, errors - sizes * errors_outside / np.maximum(sizes_outside, 1), 0)
        failing.append(FailingSlice(where, label, int(row["samples"]), accuracy, elsewhere, excess))
    return failing
