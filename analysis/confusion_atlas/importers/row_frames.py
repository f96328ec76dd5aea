"""The rows of one or several tables, checked and grouped into frames and their samples."""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from confusion_atlas.importers.chance import chance_accuracy, is_no_better_than_chance
from confusion_atlas.importers.class_files import natural_order
from confusion_atlas.importers.imported import Imported, frame_of
from confusion_atlas.importers.labels import NO_CLASS, Labelled, label_samples
from confusion_atlas.importers.metadata import joined, stored_names
from confusion_atlas.importers.misreadings import refuse_unlike_predictions
from confusion_atlas.importers.predictions import KEYS, Rows
from confusion_atlas.importers.repeats import without_repeats
from confusion_atlas.runs.samples import METADATA, RAW_ANSWER, sample_table
from confusion_atlas.values.errors import AtlasError, listing
from confusion_atlas.values.frames import OUTPUT, Confusions, Frame, FrameKey

FrameRows = dict[FrameKey, np.ndarray]
"""The rows of the table that each frame has."""


def frames_of_rows(files: Mapping[Path, Rows], metadata: Path | None, drop: Collection[str]) -> Imported:
    """The run that the tables make. Predictions are kept per sample where a split's frames list the same samples."""
    rows = _without_repeats(_together(files))
    labelled = _labelled(rows)
    notes = rows.notes + labelled.notes + labelled.guesses
    table = rows.table
    own_ids = "id" in table
    if not own_ids and len(labelled.rows) < len(table):
        table = table.assign(id=table.groupby(KEYS, dropna=False).cumcount().astype("string"))
    table = table.iloc[labelled.rows].reset_index(drop=True)

    details = _details(table, labelled)
    if metadata is not None:
        if not own_ids:
            raise AtlasError(f"The predictions have no id column, so {metadata.name} cannot be joined to them.")
        details, join_notes = joined(details, metadata)
        notes += join_notes
    # A script that drops the raw answers must also run on a file that has none to keep.
    dropped = [name for name in stored_names(drop, dict.fromkeys([*details, RAW_ANSWER])) if name in details]

    frames: list[Frame] = []
    samples: dict[str, pa.Table] = {}
    for split, frame_rows in _rows_by_split(table, own_ids).items():
        last = frame_rows[max(frame_rows, key=lambda key: key.epoch)]
        same_ids = not own_ids or _is_constant(details["id"].array, frame_rows, last)
        if "count" not in table and same_ids and _is_constant(labelled.true, frame_rows, last):
            frames += [frame_of(key, labelled, members) for key, members in frame_rows.items()]
            samples[split] = sample_table(labelled.true[last], details.iloc[last], own_ids)
            varying = [name for name in details if not _is_constant(details[name].array, frame_rows, last)]
            notes += _note("differ between frames, and the last epoch's values were kept", varying, dropped)
        else:
            frames += [_totals(key, labelled, members, table.get("count")) for key, members in frame_rows.items()]
            cause = "its rows are counts" if "count" in table else "its frames list different samples"
            lost = list(details) if labelled.confidence is None else [*details, "confidence"]
            notes += _note(f"were left out of the split {split}, since {cause}", lost, dropped)

    names = listing((path.name for path in files), 3)
    if rows.doubt is not None:
        _refuse_chance(frames, rows, names)
    reading = [f"Read {names} as predictions:", *(f"  {role}: {source}" for role, source in rows.sources.items())]
    if RAW_ANSWER in details and RAW_ANSWER not in dropped:
        reading += _unmatched_answers(table, labelled)
    notes = list(dict.fromkeys(notes))
    return Imported(labelled.classes, _by_depth(frames), samples, notes=notes, dropped=dropped, reading=reading)


def _together(files: Mapping[Path, Rows]) -> Rows:
    """The rows of all files, numbered from 0."""
    first, *others = files.values()
    if not others:
        return replace(first, table=first.table.reset_index(drop=True))

    def form(rows: Rows) -> object:
        scores = rows.scores and (rows.scores.names, rows.scores.values.shape[1])
        return "predicted" in rows.table, "id" in rows.table, scores, rows.classes

    unlike = [path.name for path, rows in files.items() if form(rows) != form(first)]
    if unlike:
        raise AtlasError(
            f"{listing(unlike, 3)} and {next(iter(files)).name} differ in their columns of ids, predictions or scores. "
            "Give every file the same ones; --classes names the classes that a file has no label of."
        )
    table = pd.concat({path: rows.table for path, rows in files.items()}, names=["file", "row"])
    owners = table[KEYS].reset_index("file").drop_duplicates()
    shared = owners.duplicated(KEYS, keep=False)
    if shared.any():
        raise AtlasError(
            f"{listing((path.name for path in owners['file'][shared].unique()), 3)} describe the same epoch, layer "
            "and split. Add an epoch or split column, put the epoch in the file names, or import each on its own."
        )
    table = table.astype({name: "string" for name, dtype in table.dtypes.items() if dtype.kind == "O"})
    values = [rows.scores.values for rows in files.values() if rows.scores]
    scores = first.scores and replace(first.scores, values=np.concatenate(values))
    notes = [note for rows in files.values() for note in rows.notes]
    return replace(first, table=table.reset_index(drop=True), scores=scores, notes=notes)


def _without_repeats(rows: Rows) -> Rows:
    kept, notes = without_repeats(rows.table, rows.scores)
    rows = replace(rows, notes=rows.notes + notes)
    if kept is None:
        return rows
    scores = rows.scores and rows.scores.take(kept)
    return replace(rows, table=rows.table.iloc[kept].reset_index(drop=True), scores=scores)


def _labelled(rows: Rows) -> Labelled:
    table = rows.table
    if "predicted" in table:
        refuse_unlike_predictions(table["true"].unique().tolist(), table["predicted"].unique().tolist(), rows.classes)
    labelled = label_samples(table["true"], table.get("predicted"), rows.scores, rows.classes, free_text=rows.free_text)
    if "confidence" in table and labelled.confidence is None:
        return replace(labelled, confidence=table["confidence"].to_numpy(float)[labelled.rows])
    return labelled


def _details(table: pd.DataFrame, labelled: Labelled) -> pd.DataFrame:
    """The columns that are kept with the samples."""
    details = table[[name for name in table if name in ("id", "text", "rater") or name.startswith(METADATA)]]
    if not labelled.reworded:
        return details
    return details.rename(columns={RAW_ANSWER: f"{RAW_ANSWER} (given)"}).assign(**{RAW_ANSWER: table["predicted"]})


def _unmatched_answers(table: pd.DataFrame, labelled: Labelled) -> list[str]:
    """A line with the commonest answers that match no class, if there are any."""
    if NO_CLASS not in labelled.classes:
        return []
    counts = table["predicted"][labelled.predicted == labelled.classes.index(NO_CLASS)].value_counts()
    commonest = (f"{answer[:40]!r} ({count:,})" for answer, count in counts.items())
    return [f"  answers that match no class: {listing(commonest, 3)}"]


def _refuse_chance(frames: list[Frame], rows: Rows, files: str) -> None:
    """Refuse a reading that rests on an assumption, unless it does better than chance in some frame."""
    if all(is_no_better_than_chance(frame.confusions) for frame in frames):
        cells = frames[-1].confusions
        raise AtlasError(
            f"With {rows.sources['true']!r} as its true labels, {files} has an accuracy of "
            f"{cells.correct.sum() / cells.count.sum():.1%}, which is no better than chance "
            f"({chance_accuracy(cells):.1%}). {rows.doubt}"
        )


def _rows_by_split(table: pd.DataFrame, by_id: bool) -> dict[str, FrameRows]:
    """The rows of each frame, by split. Several frames of a split are put in one order by their ids."""
    groups = table.groupby(KEYS, sort=False, dropna=False).ngroup().to_numpy()
    splits: dict[str, FrameRows] = {}
    for rows in np.split(np.argsort(groups, kind="stable"), np.bincount(groups).cumsum()[:-1]):
        epoch, layer, lam, split, seed = (table[name].iloc[rows[0]] for name in KEYS)
        key = FrameKey(int(epoch), layer, None if np.isnan(lam) or layer == OUTPUT else float(lam), split, int(seed))
        if key in splits.setdefault(split, {}):
            raise AtlasError(f"There are two matrices for {key}: the output has no λ. Keep one.")
        splits[split][key] = rows
    for frame_rows in splits.values():
        if by_id and len(frame_rows) > 1:
            for key, rows in frame_rows.items():
                frame_rows[key] = rows[table["id"].array[rows].argsort(kind="stable")]
    return splits


def _is_constant(values: np.ndarray | pd.api.extensions.ExtensionArray, frames: FrameRows, last: np.ndarray) -> bool:
    """Whether every frame has the same values, in the same order, as the rows ``last``."""
    return all(rows is last or pd.Series(values[rows]).equals(pd.Series(values[last])) for rows in frames.values())


def _totals(key: FrameKey, labelled: Labelled, rows: np.ndarray, counts: pd.Series | None) -> Frame:
    """A frame that has only its matrix."""
    assert labelled.predicted is not None
    count = None if counts is None else counts.iloc[rows].fillna(1).to_numpy(np.int64)
    return Frame(key, Confusions.of(len(labelled.classes), labelled.true[rows], labelled.predicted[rows], count))


def _note(what: str, columns: list[str], dropped: list[str]) -> list[str]:
    names = [name.removeprefix(METADATA) for name in columns if name not in dropped]
    return [f"These columns {what}: {listing(names)}."] if names else []


def _by_depth(frames: list[Frame]) -> list[Frame]:
    """The frames with their layers in the order of the file, or of their numbers where only those differ."""
    layers = {frame.key.layer for frame in frames} - {OUTPUT}
    if len({re.sub(r"\d", "", layer) for layer in layers}) > 1:
        return frames
    return sorted(frames, key=lambda frame: natural_order(frame.key.layer))
