"""A comparison's tables as users get them."""

from typing import Any

import numpy as np
import pandas as pd

from confusion_atlas.comparing.changes import COLUMNS, Changes
from confusion_atlas.comparing.flips import broken_and_fixed, describe_pairs
from confusion_atlas.graphs.significance import LEVEL
from confusion_atlas.values.errors import AtlasError, unknown

TABLES = ("classes", "confusions", "slices", "samples", "overall", "mapping", "missing")
KEYS = {"classes": ["class"], "confusions": ["true", "predicted"], "slices": ["column", "value", "class"]}
MEANINGS = {
    "classes": "Each class's recall.",
    "slices": "The accuracy in each slice. Within one class, those that changed significantly.",
    "confusions": "The share of a class that is taken for another. Broken samples came to it, and fixed ones left it.",
}
NO_SLICES = "There is no column to slice by. Give the samples metadata, as further columns or with --metadata."


def table(changes: Changes, name: str) -> pd.DataFrame:
    """One of the ``TABLES``, with its classes by name."""
    if name not in TABLES:
        raise unknown("table of a comparison called", name, TABLES)
    if name == "mapping":
        return pd.DataFrame(changes.aligned.mapping, columns=["class", "scored_as", "side"])
    if name == "overall":
        row = changes.overall[COLUMNS].to_frame().T.infer_objects()
        return row.reset_index(drop=True).assign(metric=changes.metric)
    if name == "samples":
        return _changed_samples(changes)
    if name == "missing":
        return _missing_samples(changes)
    rows = getattr(changes, name)
    if rows is None:
        raise AtlasError(NO_SLICES)
    class_names = np.array([*changes.aligned.classes, None], dtype=object)  # the last is for ALL_CLASSES, which is -1
    named = {key: class_names[rows[key].to_numpy(int)] for key in KEYS[name] if key not in ("column", "value")}
    return rows[KEYS[name] + COLUMNS].assign(**named)


def class_of(kind: str, rows: Any) -> Any:
    """The class that a row is about, or those of a table's rows."""
    return rows["true" if kind == "confusions" else "class"]


def tone(row: dict[str, Any]) -> str:
    """``good`` or ``bad`` for a significant change, and otherwise ``plain``."""
    if not row["q"] <= LEVEL:
        return "plain"
    return "bad" if row["loss"] > 0 else "good"


def most_changed(rows: pd.DataFrame, limit: int) -> pd.DataFrame:
    """The rows that changed most, in the order that they had."""
    sized = rows.assign(size=rows["change"].abs())
    ranked = sized.sort_values(["worse", "q", "size"], ascending=[False, True, False])
    return rows.loc[ranked.index[:limit].sort_values()]


def _changed_samples(changes: Changes) -> pd.DataFrame:
    """Those whose prediction changed: broken, then fixed, then moved from one mistake to another."""
    broken, fixed = broken_and_fixed(changes)
    old, new = changes.aligned.before[0], changes.aligned.after[0]
    moved = np.flatnonzero((old.predicted != new.predicted) & ~old.correct & ~new.correct)
    pairs = np.concatenate([broken, fixed, moved])
    rows = describe_pairs(changes, pairs, changes.aligned.classes)
    rows.insert(4, "change", np.repeat(["broken", "fixed", "moved"], [len(broken), len(fixed), len(moved)]))
    metadata = changes.columns.values.iloc[pairs].reset_index(drop=True)
    return rows.join(metadata.rename(columns={name: f"metadata.{name}" for name in rows}))


def _missing_samples(changes: Changes) -> pd.DataFrame:
    if changes.missing.samples and not changes.missing.ids:
        raise AtlasError("The missing samples cannot be listed without ids. Give both sides an id column.")
    return pd.DataFrame({"sample": pd.array(changes.missing.ids, "string")})
