"""A comparison's tables as users get them, and the samples behind a row."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from confusion_atlas.comparing.changes import COLUMNS, Changes
from confusion_atlas.graphs.significance import LEVEL
from confusion_atlas.values.errors import AtlasError, unknown

TABLES = ("classes", "confusions", "slices", "samples", "overall", "mapping")
KEYS = {"classes": ["class"], "confusions": ["true", "predicted"], "slices": ["column", "value", "class"]}
MEANINGS = {
    "classes": "Each class's recall.",
    "slices": "The accuracy in each slice. Within one class, those that changed significantly.",
    "confusions": "The share of a class that is taken for another. Broken samples came to it, and fixed ones left it.",
}
NO_SLICES = "There is no column to slice by. Give the samples metadata, as further columns or with --metadata."


def table(found: Changes, name: str) -> pd.DataFrame:
    if name not in TABLES:
        raise unknown("table of a comparison called", name, TABLES)
    if name == "mapping":
        return pd.DataFrame(found.aligned.rules, columns=["class", "scored_as", "side"])
    if name == "overall":
        return found.overall[COLUMNS].to_frame().T.infer_objects().reset_index(drop=True)
    if name == "samples":
        return _samples(found)
    rows = getattr(found, name)
    if rows is None:
        raise AtlasError(NO_SLICES)
    names = np.array([*found.aligned.classes, None], dtype=object)
    named = {key: names[rows[key].to_numpy(int)] for key in KEYS[name] if key in ("class", "true", "predicted")}
    return rows[KEYS[name] + COLUMNS].assign(**named)


def class_of(kind: str, rows: Any) -> Any:
    """The class that a row is about, or those of a table's rows."""
    return rows["true" if kind == "confusions" else "class"]


def tone(kind: str, row: dict[str, Any]) -> str:
    gain = row["change"] * (-1 if kind == "confusions" else 1)
    return ("good" if gain > 0 else "bad") if row["q"] <= LEVEL else "plain"


def foremost(rows: pd.DataFrame, most: int) -> pd.DataFrame:
    """Those that changed most, in their order."""
    ranked = rows.assign(size=-rows["change"].abs()).sort_values(["worse", "q", "size"], ascending=[False, True, True])
    return rows.loc[ranked.index[:most].sort_values()]


def _samples(found: Changes) -> pd.DataFrame:
    """Those whose prediction changed: broken, then fixed, then moved from one mistake to another."""
    broken, fixed = found.flipped()
    old, new = found.aligned.before[0], found.aligned.after[0]
    moved = np.flatnonzero((old.predicted != new.predicted) & ~old.right & ~new.right)
    pairs = np.concatenate([broken, fixed, moved])
    rows = described(found, pairs, found.aligned.classes)
    rows.insert(4, "change", np.repeat(["broken", "fixed", "moved"], [len(broken), len(fixed), len(moved)]))
    further = found.columns.iloc[pairs].reset_index(drop=True)
    return rows.join(further.rename(columns={name: f"metadata.{name}" for name in rows}))


def described(found: Changes, pairs: np.ndarray, classes: list[str]) -> pd.DataFrame:
    """``sample, true, before, after`` of some pairs, and where known both confidences and the ``text``."""
    names, old, new = np.array(classes, dtype=object), found.aligned.before[0], found.aligned.after[0]
    rows = {own: np.asarray(own.rows)[pairs] for own in (new, old)}

    def column(name: str) -> pd.Series | None:
        holders = sorted(rows, key=lambda own: not own.side.own_ids)
        return next((values for own in holders if (values := own.side.column(name, rows[own])) is not None), None)

    ids = column("id")
    columns = {
        "sample": [f"sample {row}" for row in rows[new]] if ids is None else ids,
        "true": names[np.asarray(new.true)[pairs]],
        "before": names[np.asarray(old.predicted)[pairs]],
        "after": names[np.asarray(new.predicted)[pairs]],
    }
    for word, own in (("before", old), ("after", new)):
        if own.side.frame.confidence is not None:
            columns[f"confidence_{word}"] = own.side.frame.confidence[rows[own]]
    return pd.DataFrame(columns | ({} if (texts := column("text")) is None else {"text": texts}))


@dataclass(frozen=True)
class Flip:
    """A sample whose prediction changed. The predictions are in words, with their confidence."""

    id: str
    true: str
    before: str
    after: str
    text: str | None
    jpeg: bytes | None


def flips(found: Changes, pairs: np.ndarray) -> list[Flip]:
    sides = (found.aligned.after[0], found.aligned.before[0])
    pictured = next((own for own in sides if own.side.has_images), sides[0])
    jpegs = pictured.side.images(np.asarray(pictured.rows)[pairs].tolist())

    def said(row: dict[str, Any], side: str) -> str:
        sure = row.get(f"confidence_{side}")
        return f"{row[side]}" + ("" if pd.isna(sure) else f" ({sure:.0%})")

    return [
        Flip(
            str(row["sample"]),
            row["true"],
            said(row, "before"),
            said(row, "after"),
            None if pd.isna(row.get("text")) else row["text"],
            jpeg,
        )
        for row, jpeg in zip(described(found, pairs, found.aligned.labels).to_dict("records"), jpegs, strict=True)
    ]


def flipped_in(found: Changes, kind: str, row: dict[str, Any]) -> tuple[np.ndarray, np.ndarray]:
    """The broken and the fixed pairs of a row of that table."""
    own = class_of(kind, row)
    return found.flipped([own] if own >= 0 else [], row.get("predicted"), row.get("column"), row.get("value", ""))
