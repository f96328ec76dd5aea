"""The ``slices`` table."""

import pandas as pd

from confusion_atlas.slices.frames import search_frame
from confusion_atlas.values.errors import AtlasError
from confusion_atlas.values.frames import FrameKey
from confusion_atlas.views.viewed_run import ViewedRun

_COLUMNS = ["column", "value", "class", "samples", "accuracy", "accuracy_elsewhere", "q"]


def slices(run: ViewedRun, keys: list[FrameKey]) -> pd.DataFrame:
    """The significant slices of the one among ``keys`` that is meant by default, the clearest first.

    The columns that key the frame come first. ``class`` is empty for a slice that is tested over all classes.
    """
    if not keys:
        raise AtlasError("The run has no such frame.")
    key = run.resolver.best_of(keys)
    significant = search_frame(run.default, key).found
    columns = dict(significant[_COLUMNS])
    columns["class"] = significant["class"].map(dict(enumerate(run.classes))).astype(object)
    frame = {"epoch": key.epoch, "layer": key.layer, "lambda": key.lam, "split": key.split, "seed": key.seed}
    return pd.DataFrame(frame | columns).astype({"lambda": float}).reset_index(drop=True)
