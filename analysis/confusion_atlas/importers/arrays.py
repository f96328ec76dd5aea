"""Labels and predictions that come as arrays."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from confusion_atlas.importers.class_files import encode_labels
from confusion_atlas.importers.files import manifest_of
from confusion_atlas.importers.imported import Imported
from confusion_atlas.store.folder import RunFolder
from confusion_atlas.store.samples import sample_table
from confusion_atlas.store.writer import RunWriter, check_destination
from confusion_atlas.values.digests import digest
from confusion_atlas.values.errors import AtlasError
from confusion_atlas.values.frames import OUTPUT, Confusions, Frame, FrameKey


def _labels(values: object, name: str) -> pd.Series:
    """Rows of scores, or one-hot rows, stand for their highest column."""
    array = np.asarray(values)
    if array.ndim == 2:
        array = array.argmax(1) if array.shape[1] > 1 else array[:, 0]
    if array.ndim != 1 or not len(array):
        raise AtlasError(f"{name} has the shape {array.shape}. Give one label, or one row of scores, for each sample.")
    if pd.isna(array).any() or (array.dtype.kind == "f" and (array % 1 != 0).any()):
        raise AtlasError(f"{name} has missing or fractional values. Give class names, class indices or rows of scores.")
    return pd.Series(array.astype(np.int64) if array.dtype.kind == "f" else array)


def encode_arrays(
    true: object, predicted: Any, classes: list[str] | None
) -> tuple[np.ndarray, np.ndarray | None, list[str]]:
    """Both as class indices, and the classes."""
    parts = [_labels(true, "true")] + ([] if predicted is None else [_labels(predicted, "predicted")])
    size = len(parts[0])
    if len(parts[-1]) != size:
        raise AtlasError(
            f"There are {size} true labels and {len(parts[-1])} predictions. Give one of each for every sample."
        )
    if classes is None and np.ndim(predicted) == 2 and np.shape(predicted)[1] > 1:
        classes = [str(index) for index in range(np.shape(predicted)[1])]
    labels = pd.concat(parts, ignore_index=True)
    numbered = [str(index) for index in range(len(classes or ()))]
    # Class folders called 0, 1, 10, 2 are in text order, and an array of integers holds indices into that order.
    as_indices = labels.dtype.kind in "iu" and classes is not None and sorted(classes) == sorted(numbered)
    codes, found = encode_labels(labels, numbered if as_indices else classes)
    classes = classes or found
    return codes[:size], None if predicted is None else codes[size:], classes


def store_predictions(
    true: object, predicted: object, out: Path, epoch: int, classes: list[str] | None, groups: Path | None
) -> None:
    """Write one epoch. A run that holds other epochs of the same samples keeps them."""
    found = check_destination(out)
    labels, taken_for, classes = encode_arrays(true, predicted, classes or (found.classes if found else None))
    frame = Frame(
        FrameKey(epoch, OUTPUT, None, "val"),
        Confusions.of(len(classes), labels, np.asarray(taken_for)),
        taken_for,
    )
    writer = RunWriter(out, manifest_of(Imported(classes, [frame]), groups, digest(labels)))
    if RunFolder(out).samples("val") is None:
        writer.add_samples("val", sample_table(None, labels))
    writer.add_epoch(epoch, [frame])
