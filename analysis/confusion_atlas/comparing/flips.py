"""The samples behind a row: the pairs that were broken and those that were fixed."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from confusion_atlas.comparing.changes import Changes
from confusion_atlas.slices.search import ALL_CLASSES
from confusion_atlas.values.errors import AtlasError
from confusion_atlas.views import slicing


@dataclass(frozen=True)
class Flip:
    """A sample whose prediction changed. The predictions are in words, with their confidence."""

    id: str
    true: str
    before: str
    after: str
    text: str | None
    jpeg: bytes | None


def broken_and_fixed(changes: Changes, row: dict[str, Any] | None = None) -> tuple[np.ndarray, np.ndarray]:
    """The indices of the broken and of the fixed pairs: all of them, or those of a row of any table.

    For a confusion, they are those that came to be taken for its class, and those that ceased to be.
    """
    if not changes.aligned.paired:
        raise AtlasError("The samples are not paired, so none can be called broken or fixed.")
    old, new = changes.aligned.before[0], changes.aligned.after[0]
    row = row or {}
    inside = np.ones(len(new.true), bool)
    true = row.get("true", row.get("class", ALL_CLASSES))
    if true != ALL_CLASSES:
        inside &= new.true == true
    if "column" in row:
        inside &= slicing.mask(changes.columns.values, row["column"], row["value"])
    if "predicted" in row:
        was_good, is_good = old.predicted != row["predicted"], new.predicted != row["predicted"]
    else:
        was_good, is_good = old.correct, new.correct
    return np.flatnonzero(inside & was_good & ~is_good), np.flatnonzero(inside & ~was_good & is_good)


def describe_pairs(changes: Changes, pairs: np.ndarray, class_names: list[str]) -> pd.DataFrame:
    """``sample, true, before, after`` of some pairs, and where known both confidences and the ``text``."""
    old, new = changes.aligned.before[0], changes.aligned.after[0]
    names = np.array(class_names, dtype=object)
    sources = [old, new] if old.side.own_ids and not new.side.own_ids else [new, old]

    def column(name: str) -> pd.Series | None:
        copies = (seed.side.column(name, seed.rows[pairs]) for seed in sources)
        return next((values for values in copies if values is not None), None)

    ids, texts = column("id"), column("text")
    columns = {
        "sample": [f"sample {row}" for row in new.rows[pairs]] if ids is None else ids,
        "true": names[new.true[pairs]],
        "before": names[old.predicted[pairs]],
        "after": names[new.predicted[pairs]],
    }
    for side, seed in (("before", old), ("after", new)):
        if seed.side.frame.confidence is not None:
            columns[f"confidence_{side}"] = seed.side.frame.confidence[seed.rows[pairs]]
    if texts is not None:
        columns["text"] = texts
    return pd.DataFrame(columns)


def flips(changes: Changes, pairs: np.ndarray) -> list[Flip]:
    """Those pairs, with all that there is to show of them."""
    old, new = changes.aligned.before[0], changes.aligned.after[0]
    pictured = new if new.side.has_images else old
    jpegs = pictured.side.images(pictured.rows[pairs].tolist())
    rows = describe_pairs(changes, pairs, changes.aligned.labels).to_dict("records")

    def prediction(row: dict[str, Any], side: str) -> str:
        confidence = row.get(f"confidence_{side}")
        return str(row[side]) if pd.isna(confidence) else f"{row[side]} ({confidence:.0%})"

    return [
        Flip(
            id=str(row["sample"]),
            true=row["true"],
            before=prediction(row, "before"),
            after=prediction(row, "after"),
            text=None if pd.isna(row.get("text")) else row["text"],
            jpeg=jpeg,
        )
        for row, jpeg in zip(rows, jpegs, strict=True)
    ]
