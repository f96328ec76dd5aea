"""Tables with a row for each sample, or for each cell with its count."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from confusion_atlas.importers.class_files import check_class_count, encode_labels, natural_order
from confusion_atlas.importers.imported import DEFAULT_SPLIT, Imported
from confusion_atlas.importers.sheets import read_columns
from confusion_atlas.store.samples import sample_table
from confusion_atlas.values.errors import AtlasError, listing
from confusion_atlas.values.frames import OUTPUT, Confusions, Frame, FrameKey
from confusion_atlas.values.names import MAX_CLASSES

_TRUE = ("true", "actual", "target", "groundtruth", "gold", "truth")
_PREDICTED = ("predicted", "pred", "prediction")
COLUMNS = {
    "true": (
        "label",
        "labels",
        "targets",
        "ytrue",
        *(w + end for w in _TRUE for end in ("", "label", "class")),
    ),
    "predicted": (
        "ypred",
        "preds",
        "predictions",
        *(w + end for w in _PREDICTED for end in ("", "label", "class")),
    ),
    "count": ("count",),
    "epoch": ("epoch",),
    "layer": ("layer",),
    "lambda": ("lambda", "λ"),
    "split": ("split",),
    "seed": ("seed",),
    "id": ("id", "sample", "sampleid", "imageid"),
    "text": ("text", "sentence"),
    "confidence": ("confidence",),
    "rater": ("rater",),
}
LARGE_BYTES = 25_000_000
_KEYS = ["epoch", "layer", "lambda", "split", "seed"]
_FRACTION = re.compile(r"-?\d*[.,]\d*[1-9]\d*(e-?\d+)?", re.IGNORECASE)
_MOST = {"count": 1e15, "epoch": 1e15, "seed": 1e15, "lambda": 1, "confidence": 1}


def read_predictions(path: Path, epoch: int) -> pd.DataFrame | None:
    """The file's rows with every key column filled in, or ``None`` if it has no such header."""
    required = ["true", "predicted"]
    # A column of ids or scores in the place of labels shows early, and is refused before a large file is read.
    large = path.suffix.lower() in (".csv", ".tsv", ".txt") and path.is_file() and path.stat().st_size > LARGE_BYTES
    if large and (start := read_columns(path, COLUMNS, required, 2 * MAX_CLASSES)) is not None:
        check_class_count(len({*start["true"], *start["predicted"]}))
    sheet = read_columns(path, COLUMNS, required)
    if sheet is None:
        return None
    rows = sheet[[name for name in COLUMNS if name in sheet]].copy()
    for name in _MOST.keys() & set(rows):
        rows[name] = _numbers(rows[name], name, path)
    for name, default in {
        "epoch": epoch,
        "layer": OUTPUT,
        "lambda": np.nan,
        "split": DEFAULT_SPLIT,
        "seed": 0,
    }.items():
        rows[name] = rows[name].replace("", default) if name in rows else default
    return rows


def _numbers(column: pd.Series, name: str, path: Path) -> pd.Series:
    whole = _MOST[name] > 1
    values = pd.to_numeric(column if whole else column.str.replace(",", "."), errors="coerce").astype(float)
    good = values.between(0, _MOST[name])
    # 1.000 is one to some and a thousand to others.
    good = good & (values % 1 == 0) & ~column.str.fullmatch(r"\d+\.\d{3}") if whole else good | (column == "")
    if not good.all():
        row = (~good).idxmax()
        expected = "a whole number, in plain digits" if whole else "a number from 0 to 1"
        raise AtlasError(f"Row {row} of {path.name} has the {name} {column[row]!r}. It must be {expected}.")
    return values.astype(np.int64) if whole else values


def frames_of_rows(rows: pd.DataFrame, classes: list[str] | None) -> Imported:
    """Predictions are kept per sample wherever all frames of a split list the same samples."""
    codes, classes = encode_labels(pd.concat([rows["true"], rows["predicted"]], ignore_index=True), classes)
    rows = rows.assign(true=codes[: len(rows)], predicted=codes[len(rows) :])
    _check_alike(*([classes[at] for at in rows[name].unique()] for name in ("true", "predicted")))

    frames, samples = [], {}
    for split, of_split in rows.groupby("split", sort=False):
        parts = dict(iter(of_split.groupby(_KEYS, sort=False, dropna=False)))
        if "id" in rows and len(parts) > 1:
            parts = {key: part.sort_values("id", kind="stable") for key, part in parts.items()}
        first = next(iter(parts.values()))
        shared = [name for name in ("true", "id") if name in rows]
        per_sample = "count" not in rows and all(
            np.array_equal(part[name], first[name]) for part in parts.values() for name in shared
        )
        if per_sample:
            details = first[[name for name in ("id", "text", "rater") if name in rows]].fillna("")
            samples[split] = sample_table(first["true"].to_numpy(), details, "id" in rows)
        for (epoch, layer, lam, _, seed), part in parts.items():
            key = FrameKey(
                int(epoch), layer, None if np.isnan(lam) or layer == OUTPUT else float(lam), split, int(seed)
            )
            taken_for = part["predicted"].to_numpy()
            count = part["count"].fillna(1).to_numpy(np.int64) if "count" in rows else None
            confusions = Confusions.of(len(classes), part["true"].to_numpy(), taken_for, count)
            confidence = part["confidence"].to_numpy(float) if "confidence" in rows else None
            frames.append(Frame(key, confusions, taken_for, confidence) if per_sample else Frame(key, confusions))
    return Imported(classes, _by_depth(frames), samples)


def _check_alike(true: list[str], predicted: list[str]) -> None:
    """Fractions can be classes, as ratings are, but then some are true labels."""
    if (scores := list(filter(_FRACTION.fullmatch, predicted))) and not any(map(_FRACTION.fullmatch, true)):
        raise AtlasError(
            f"The predictions look like scores ({listing(scores, 3)}), and the true labels do not "
            f"({listing(true, 3)}). Give each sample's predicted class, and its score as 'confidence'."
        )
    if min(len(true), len(predicted)) > 2 and not set(true) & set(predicted):
        raise AtlasError(
            f"No class is both a true label ({listing(true, 3)}) and a prediction "
            f"({listing(predicted, 3)}). Write both columns in the same way."
        )


def _by_depth(frames: list[Frame]) -> list[Frame]:
    """Layers stay in the order of the file, unless only their numbers differ."""
    layers = {frame.key.layer for frame in frames} - {OUTPUT}
    if len({"".join(c for c in layer if not c.isdigit()) for layer in layers}) > 1:
        return frames
    return sorted(frames, key=lambda frame: natural_order(frame.key.layer))
