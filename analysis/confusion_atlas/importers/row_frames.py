"""The rows of one or several tables, grouped into frames and their samples."""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from confusion_atlas.importers.class_files import natural_order
from confusion_atlas.importers.imported import Imported, frame_of
from confusion_atlas.importers.labels import Labelled, ScoreColumns, label_samples
from confusion_atlas.importers.metadata import joined, stored_names
from confusion_atlas.importers.predictions import KEYS, Rows
from confusion_atlas.runs.samples import METADATA, sample_table
from confusion_atlas.values.errors import AtlasError, listing
from confusion_atlas.values.frames import OUTPUT, Confusions, Frame, FrameKey

_FRACTION = re.compile(r"-?\d*[.,]\d*[1-9]\d*(e-?\d+)?", re.IGNORECASE)


def frames_of_rows(
    files: Mapping[Path, Rows], classes: list[str] | None, metadata: Path | None, drop: Collection[str]
) -> Imported:
    """Predictions are kept per sample wherever all frames of a split list the same samples."""
    table, scores = _together(files)
    labelled = _labelled(table, scores, classes)
    own_ids, notes = "id" in table, labelled.notes + labelled.guesses
    if not own_ids and len(labelled.rows) < len(table):
        table["id"] = table.groupby(KEYS, dropna=False).cumcount().astype("string")
    table = table.iloc[labelled.rows].reset_index(drop=True)
    details = table[[name for name in table if name in ("id", "text", "rater") or name.startswith(METADATA)]]
    if metadata is not None:
        if not own_ids:
            raise AtlasError(f"The predictions have no id column, so {metadata.name} cannot be joined to them.")
        details, lacking = joined(details, metadata)
        notes += lacking
    dropped = stored_names(drop, list(details))

    frames, samples = [], {}
    for split, parts in _parts(table, own_ids).items():
        last = parts[max(parts, key=lambda key: key.epoch)]
        shared = [labelled.true, *([details["id"].array] if own_ids else [])]
        if "count" not in table and all(_same(values, rows, last) for rows in parts.values() for values in shared):
            frames += [frame_of(key, labelled, rows) for key, rows in parts.items()]
            samples[split] = sample_table(labelled.true[last], details.iloc[last], own_ids)
            varying = [n for n in details if not all(_same(details[n].array, rows, last) for rows in parts.values())]
            notes += _note("differ between frames, and the last epoch's values were kept", varying, dropped)
        else:
            frames += [_totals(key, labelled, rows, table.get("count")) for key, rows in parts.items()]
            cause = "its rows are counts" if "count" in table else "its frames list different samples"
            lost = [*details, *["confidence"] * (labelled.confidence is not None)]
            notes += _note(f"were left out of the split {split}, since {cause}", lost, dropped)
    return Imported(labelled.classes, _by_depth(frames), samples, notes=list(dict.fromkeys(notes)), dropped=dropped)


def _together(files: Mapping[Path, Rows]) -> tuple[pd.DataFrame, ScoreColumns | None]:
    first, *others = files.values()
    if not others:
        return first.table.reset_index(drop=True), first.scores

    def form(rows: Rows) -> object:
        return (
            "predicted" in rows.table,
            "id" in rows.table,
            rows.scores and (rows.scores.names, rows.scores.values[0].size),
        )

    if odd := [file.name for file, rows in files.items() if form(rows) != form(first)]:
        raise AtlasError(
            f"{listing(odd, 3)} and {next(iter(files)).name} differ in their columns of ids, predictions or scores. "
            "Give every file the same ones; --classes names the classes that a file has no label of."
        )
    table = pd.concat({file: rows.table for file, rows in files.items()}, names=["file", "row"])
    owners = table[KEYS].reset_index("file").drop_duplicates()
    if (shared := owners.duplicated(KEYS, keep=False)).any():
        raise AtlasError(
            f"{listing((file.name for file in owners['file'][shared].unique()), 3)} describe the same epoch, layer "
            "and split. Add an epoch or split column, put the epoch in the file names, or import each on its own."
        )
    values = [rows.scores.values for rows in files.values() if rows.scores]
    table = table.astype({name: "string" for name, dtype in table.dtypes.items() if dtype.kind == "O"})
    return table.reset_index(drop=True), first.scores and replace(first.scores, values=np.concatenate(values))


def _labelled(table: pd.DataFrame, scores: ScoreColumns | None, classes: list[str] | None) -> Labelled:
    if "predicted" in table:
        _refuse_scores_as_classes(table["true"].unique(), table["predicted"].unique())
    labelled = label_samples(table["true"], table.get("predicted"), scores, classes)
    assert labelled.predicted is not None
    true, predicted = ([labelled.classes[at] for at in np.unique(side)] for side in (labelled.true, labelled.predicted))
    if min(len(true), len(predicted)) > 1 and len(true) + len(predicted) > 3 and not set(true) & set(predicted):
        raise AtlasError(
            f"No class is both a true label ({listing(true, 3)}) and a prediction "
            f"({listing(predicted, 3)}). Write both columns in the same way."
        )
    if "confidence" in table and labelled.confidence is None:
        return replace(labelled, confidence=table["confidence"].to_numpy(float)[labelled.rows])
    return labelled


def _refuse_scores_as_classes(true: Collection[str], predicted: Collection[str]) -> None:
    """Fractions can be classes, as ratings are, but then some are true labels."""
    if (scores := list(filter(_FRACTION.fullmatch, predicted))) and not any(map(_FRACTION.fullmatch, true)):
        raise AtlasError(
            f"The predictions look like scores ({listing(scores, 3)}), and the true labels do not "
            f"({listing(true, 3)}). Give each sample's predicted class; or with two classes, call that column 'score'."
        )


def _parts(table: pd.DataFrame, by_id: bool) -> dict[str, dict[FrameKey, np.ndarray]]:
    """The rows of each frame, by split. Several frames of a split are put in one order by their ids."""
    groups = table.groupby(KEYS, sort=False, dropna=False).ngroup().to_numpy()
    splits: dict[str, dict[FrameKey, np.ndarray]] = {}
    for rows in np.split(np.argsort(groups, kind="stable"), np.bincount(groups).cumsum()[:-1]):
        epoch, layer, lam, split, seed = (table[name].iloc[rows[0]] for name in KEYS)
        key = FrameKey(int(epoch), layer, None if np.isnan(lam) or layer == OUTPUT else float(lam), split, int(seed))
        if key in splits.setdefault(split, {}):
            raise AtlasError(f"There are two matrices for {key}: the output has no λ. Keep one.")
        splits[split][key] = rows
    for parts in splits.values():
        if by_id and len(parts) > 1:
            parts |= {key: rows[table["id"].array[rows].argsort(kind="stable")] for key, rows in parts.items()}
    return splits


def _same(values: np.ndarray | pd.api.extensions.ExtensionArray, rows: np.ndarray, others: np.ndarray) -> bool:
    return rows is others or pd.Series(values[rows]).equals(pd.Series(values[others]))


def _totals(key: FrameKey, labelled: Labelled, rows: np.ndarray, counts: pd.Series | None) -> Frame:
    assert labelled.predicted is not None
    count = None if counts is None else counts.iloc[rows].fillna(1).to_numpy(np.int64)
    return Frame(key, Confusions.of(len(labelled.classes), labelled.true[rows], labelled.predicted[rows], count))


def _note(what: str, columns: list[str], dropped: list[str]) -> list[str]:
    names = [name.removeprefix(METADATA) for name in columns if name not in dropped]
    return [f"These columns {what}: {listing(names)}."] * bool(names)


def _by_depth(frames: list[Frame]) -> list[Frame]:
    """Layers stay in the order of the file, unless only their numbers differ."""
    layers = {frame.key.layer for frame in frames} - {OUTPUT}
    if len({"".join(c for c in layer if not c.isdigit()) for layer in layers}) > 1:
        return frames
    return sorted(frames, key=lambda frame: natural_order(frame.key.layer))
