"""Storing what was imported as a run, or adding it to one."""

import warnings
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from confusion_atlas.importers.arrays import warn_of_guesses
from confusion_atlas.importers.class_files import check_class_count, class_notes, read_groupings
from confusion_atlas.importers.imported import Imported, frame_of
from confusion_atlas.importers.labels import Labelled
from confusion_atlas.runs.destination import another_out, check_destination
from confusion_atlas.runs.folder import RunFolder, read_manifest
from confusion_atlas.runs.records import Manifest
from confusion_atlas.runs.sample_updates import same_samples
from confusion_atlas.runs.samples import sample_table
from confusion_atlas.runs.splits import guess_roles
from confusion_atlas.runs.writer import RunWriter
from confusion_atlas.values.digests import digest
from confusion_atlas.values.errors import AtlasError, AtlasWarning, without_examples
from confusion_atlas.values.frames import OUTPUT, Frame, FrameKey

FRACTIONS_NOTE = "The matrices hold row fractions, not counts, so accuracy and all tests of significance are off."


def store_imports(runs: Mapping[Path, Imported], groups: Path | None, progress: Callable[[float], None]) -> None:
    """Write each run, or write it again. Every destination is checked before anything is written."""
    manifests = {}
    for path, run in runs.items():
        matrices = sorted((str(frame.key), frame.key.seed, frame.confusions.digest) for frame in run.frames)
        manifests[path] = manifest_of(run, groups, digest(matrices))
        check_destination(path, manifests[path])
    for path, run in runs.items():
        notes = manifests[path].notes
        if "id" in run.dropped:
            notes = [without_examples(note) for note in notes]
        # The notes come last, so that an import which is refused leaves none.
        writer = RunWriter(path, manifests[path].model_copy(update={"notes": []}))
        losses = writer.add_samples(run.samples, run.dropped, run.frames)
        writer.set_notes([*notes, *losses])
        frames_by_epoch: dict[int, list[Frame]] = defaultdict(list)
        for frame in run.frames:
            frames_by_epoch[frame.key.epoch].append(frame)
        writer.add_epochs(frames_by_epoch, progress)


def store_predictions(
    labelled: Labelled,
    details: pd.DataFrame,
    own_ids: bool,
    splits: pd.Series,
    out: Path,
    epoch: int,
    groups: Path | None,
) -> None:
    """Write one epoch of arrays. ``splits`` and ``details`` have an entry for every sample, the ignored ones too."""
    details = details.iloc[labelled.rows]

    def table_of(rows: np.ndarray) -> pa.Table:
        # An id that is the sample's place in its split need not be stored.
        ids_are_places = not own_ids and np.array_equal(labelled.rows[rows], np.arange(len(rows)))
        columns = details.drop(columns="id") if ids_are_places else details
        return sample_table(labelled.true[rows], columns.iloc[rows], own_ids)

    held = RunFolder(out) if check_destination(out) else None
    split_codes, split_names = pd.factorize(splits.iloc[labelled.rows])
    frames, tables = [], {}
    for code, split in enumerate(split_names):
        key = FrameKey(epoch, OUTPUT, None, split)
        rows = np.flatnonzero(split_codes == code)
        if held is not None and any(other.split == split for other in held.records):
            rows = rows[_order_to_store(held, table_of(rows), frame_of(key, labelled, rows))]
        frames.append(frame_of(key, labelled, rows))
        tables[split] = table_of(rows)
    imported = Imported(labelled.classes, frames, notes=labelled.notes + labelled.guesses)
    dataset = read_manifest(out).source["dataset"] if held else digest(labelled.true)
    writer = RunWriter(out, manifest_of(imported, groups, dataset))
    warn_of_guesses(labelled)
    for note in writer.add_samples(tables, coming=frames):
        warnings.warn(note, AtlasWarning, stacklevel=3)
    writer.add_epoch(epoch, frames)


def _order_to_store(run: RunFolder, samples: pa.Table, frame: Frame) -> np.ndarray:
    """The rows of ``samples`` in the order in which to store them. Other samples than the run's are refused.

    Beside other frames that is the run's order, so that a loader which shuffles does not have each of them rewritten.
    """
    split = frame.key.split
    held = run.samples(split)
    match = None if held is None else same_samples(run, split, held, samples, [frame])
    if held is None or match is None or not held["true"].take(match.rows).equals(samples["true"]):
        raise AtlasError(
            f"The run {run.path} was made with another dataset: its {split} split has other samples, or has them in "
            f"another order and without ids. {another_out(run.path)}"
        )
    has_other_frames = any(key.split == split and key != frame.key for key in run.records)
    return np.argsort(match.rows) if has_other_frames and match.unique else np.arange(len(samples))


def manifest_of(run: Imported, groups: Path | None, fingerprint: str) -> Manifest:
    """The manifest of a run of that import. An empty one is refused."""
    check_class_count(len(run.classes))
    if not any(len(frame.confusions.count) for frame in run.frames):
        raise AtlasError("There is nothing to import: no sample is counted.")
    if twice := [key for key, count in Counter(frame.key for frame in run.frames).items() if count > 1]:
        raise AtlasError(f"There are two matrices for {twice[0]}. Keep one.")
    layers = sorted(dict.fromkeys(frame.key.layer for frame in run.frames), key=lambda layer: layer == OUTPUT)
    groupings = {**run.groupings, **read_groupings(groups, run.classes)}
    fractions = [] if all(frame.confusions.counted for frame in run.frames) else [FRACTIONS_NOTE]
    return Manifest(
        classes=run.classes,
        groupings=groupings,
        layers=layers,
        splits=list(dict.fromkeys(frame.key.split for frame in run.frames)),
        roles=guess_roles(frame.key.split for frame in run.frames),
        source={"kind of input": "predictions", "dataset": fingerprint},
        notes=run.notes + class_notes(run.classes, groupings) + fractions,
    )
