"""Labels, predictions and what else is known of the samples, as arrays."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from confusion_atlas.importers.labels import Labelled, ScoreColumns, label_samples, refuse_multi_label
from confusion_atlas.importers.metadata import as_metadata
from confusion_atlas.importers.score_columns import classes_of_columns
from confusion_atlas.values.errors import AtlasError, AtlasWarning, listing


def as_array(values: Any, name: str) -> np.ndarray:
    """The values as a NumPy array, also from a tensor with a gradient or on a GPU, and from a sparse matrix."""
    if hasattr(values, "detach"):
        values = values.detach().cpu()
        values = values.float() if values.is_floating_point() and values.element_size() < 4 else values
    try:
        array = np.asarray(values.toarray() if hasattr(values, "toarray") else values)
    except ValueError:
        raise AtlasError(
            f"The rows of {name} differ in length. Give one label, or one row of scores, for each sample: "
            "multi-label data has no confusion matrix."
        ) from None
    if array.dtype == object and array.ndim == 1 and len(array) and np.ndim(array[0]):
        return as_array(array.tolist(), name)
    return array


def _checked(values: Any, name: str) -> np.ndarray:
    """A label for each sample, or a row of numbers. Anything else is refused."""
    array = as_array(values, name)
    array = array[:, 0] if array.ndim == 2 and array.shape[1] == 1 else array
    if array.ndim not in (1, 2) or not array.size:
        raise AtlasError(f"{name} has the shape {array.shape}. Give one label, or one row of scores, for each sample.")
    missing = pd.isna(array)
    if array.dtype.kind == "f":
        missing |= array == np.inf
    if missing.any():
        row = np.argwhere(missing)[0, 0]
        raise AtlasError(f"{name} has a missing or infinite value in row {row}. Fill it in or leave the sample out.")
    if array.ndim == 2:
        try:
            array = array if array.dtype.kind in "iuf" else array.astype(float)
        except ValueError:
            raise AtlasError(f"{name} has several columns, which must be numbers: a score for each class.") from None
        refuse_multi_label(array, f"The rows of {name}")
    return pd.Series(array).infer_objects().to_numpy() if array.dtype == object else array


def _with_empty_answers(predicted: Any) -> np.ndarray:
    """The predictions with an empty text for a missing one among texts. Leaving it out would flatter the model."""
    array = as_array(predicted, "predicted")
    if array.dtype == object and array.ndim == 1 and pd.api.types.infer_dtype(array) == "string":
        return np.where(pd.isna(array), "", array)
    return array


def _is_fractional(array: np.ndarray) -> bool:
    return array.dtype.kind == "f" and bool((array % 1 != 0).any())


def _as_labels(array: np.ndarray) -> pd.Series:
    return pd.Series(array.astype(np.int64) if array.dtype.kind == "f" else array)


def _column_names(values: Any) -> list[str] | None:
    named = isinstance(values, pd.DataFrame) and not values.columns.equals(pd.RangeIndex(values.shape[1]))
    return [str(name) for name in values.columns] if named else None


def read_arrays(true: Any, predicted: Any, classes: list[str] | None, threshold: float = 0.5) -> Labelled:
    """The samples' classes and scores.

    ``true`` is labels or one-hot rows. ``predicted`` is labels, rows of scores, a binary score, or ``None``.
    """
    given = _checked(true, "true")
    if given.ndim == 2:
        names = _column_names(true)
        given = given.argmax(1) if names is None else np.array(names, dtype=object)[given.argmax(1)]
    if _is_fractional(given):
        raise AtlasError("true has fractional values. Give class names, class indices or one-hot rows.")
    labels = _as_labels(given)
    predictions = None
    columns = None
    if predicted is not None:
        values = _checked(_with_empty_answers(predicted), "predicted")
        if len(values) != len(labels):
            raise AtlasError(
                f"There are {len(labels)} true labels and {len(values)} predictions. Give one of each for every sample."
            )
        if values.ndim == 2:
            names = _column_names(predicted)
            columns = ScoreColumns(values, names and classes_of_columns(names, labels, classes))
        elif _is_fractional(values):
            columns = ScoreColumns(values[:, None])
        else:
            predictions = _as_labels(values)
    return label_samples(labels, predictions, columns, classes, threshold)


def read_details(samples: int, ids: Any, texts: Any, metadata: Any) -> pd.DataFrame:
    """The samples' ids, texts and metadata, row for row whatever their index.

    Without ``ids``, a sample's id is its row number.
    """
    try:
        table = pd.DataFrame(metadata).reset_index(drop=True)
    except (ValueError, TypeError) as error:
        raise AtlasError(f"metadata must be a DataFrame, or a dict of columns: {error}") from None
    given = {"ids": ids, "texts": texts, "metadata": None if metadata is None else table}
    wrong = [f"{name} has {len(rows)}" for name, rows in given.items() if rows is not None and len(rows) != samples]
    if wrong:
        raise AtlasError(f"There are {samples} labels, but {listing(wrong)} rows. Give one row for each sample.")
    details = pd.DataFrame({"id": np.arange(samples) if ids is None else as_array(ids, "ids").ravel()}, dtype="string")
    if texts is not None:
        details["text"] = pd.array(list(texts), dtype="string")
    return details.join(as_metadata(table))


def read_splits(split: Any, samples: int) -> pd.Series:
    """Each sample's split, from one name or from a name for each sample."""
    splits = pd.Series(split if isinstance(split, str) else as_array(split, "split").ravel(), dtype="string")
    if len(splits) != (1 if isinstance(split, str) else samples) or (splits.fillna("") == "").any():
        raise AtlasError(f"split must be a name, or a name for each of the {samples} samples.")
    return splits.repeat(samples // len(splits))


def warn_of_guesses(labelled: Labelled) -> None:
    for guess in labelled.guesses:
        warnings.warn(guess, AtlasWarning, stacklevel=4)
