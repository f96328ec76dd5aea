"""Searching one of a run's frames for the slices in which the model does worse."""

from functools import lru_cache

from confusion_atlas.runs.folder import RunFolder
from confusion_atlas.slices.search import Search, search
from confusion_atlas.values.errors import AtlasError
from confusion_atlas.values.frames import FrameKey
from confusion_atlas.views.columns import slices_of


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
