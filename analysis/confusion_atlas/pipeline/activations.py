"""Probing activations that were computed elsewhere."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from confusion_atlas.datasets.splits import hold_out
from confusion_atlas.importers.arrays import as_array, warn_of_guesses
from confusion_atlas.importers.class_files import read_groupings
from confusion_atlas.importers.imported import frame_of
from confusion_atlas.importers.labels import Labelled
from confusion_atlas.models.devices import pick_device
from confusion_atlas.pipeline.probes import Fitter
from confusion_atlas.pipeline.targets import choose_targets
from confusion_atlas.probing.compaction import compact
from confusion_atlas.probing.pooling import choose_pooling
from confusion_atlas.runs.destination import check_destination
from confusion_atlas.runs.records import Manifest
from confusion_atlas.runs.samples import sample_table
from confusion_atlas.runs.writer import RunWriter
from confusion_atlas.values.digests import digest
from confusion_atlas.values.errors import AtlasError, AtlasWarning, listing
from confusion_atlas.values.features import kept_widths
from confusion_atlas.values.frames import OUTPUT, Frame, FrameKey
from confusion_atlas.values.specs import Options

VALIDATION_SEED = 2
_CHUNK = 1024


def probe_activations(
    activations: Mapping[str, object],
    labelled: Labelled,
    details: pd.DataFrame,
    own_ids: bool,
    validation: object | None,
    out: Path,
    epoch: int,
    options: Options,
) -> None:
    """``validation`` marks the samples of the ``val`` split; without it, a fifth of each class is."""
    if not activations or OUTPUT in activations:
        raise AtlasError(f"Give the activations as a dict of arrays by layer, with no layer called {OUTPUT!r}.")
    labels, taken_for, classes = labelled.true, labelled.predicted, labelled.classes
    arrays = {str(name): as_array(values, str(name)) for name, values in activations.items()}
    marks = {} if validation is None else {"validation": as_array(validation, "validation")}
    if wrong := [
        f"{name} has {len(np.atleast_1d(values))}"
        for name, values in (*arrays.items(), *marks.items())
        if values.shape[:1] != (len(details),)
    ]:
        raise AtlasError(f"There are {len(details)} labels, but {listing(wrong)} rows. Give one row for each sample.")
    if validation is None:
        marked = np.isin(np.arange(len(labels)), hold_out(labels, VALIDATION_SEED)[1])
    elif (marked := marks["validation"][labelled.rows]).dtype != bool:
        raise AtlasError("validation must hold True or False for each sample.")
    if taken_for is None and set(options.lambdas) != {1}:
        raise AtlasError("A λ below 1 needs the model's predictions. Pass predicted, or lambdas=[1].")

    samples = np.argsort(marked, kind="stable")
    groupings = read_groupings(options.groups, classes)
    targets = choose_targets(classes, groupings, [], labels[samples], int((~marked).sum()), None)
    rows = samples[targets.order]
    manifest = Manifest(
        classes=classes,
        groupings=groupings,
        layers=[*arrays, OUTPUT],
        splits=list(targets.splits),
        roles=targets.roles,
        source={"kind of input": "activations", "dataset": digest(labels, marked)},
        notes=labelled.notes + labelled.guesses,
        train_counts=targets.train_counts(),
    )
    check_destination(out, manifest)

    fitter = Fitter(
        targets,
        epoch,
        None if taken_for is None else torch.from_numpy(taken_for[rows]),
        pick_device(options.device),
    )
    frames: list[Frame] = []
    if taken_for is not None:
        frames += [
            frame_of(FrameKey(epoch, OUTPUT, None, split), labelled, rows[at]) for split, at in targets.parts.items()
        ]
    widths, compacted = kept_widths(list(arrays), len(rows)) if options.keep_features else {}, {}
    for name, values in arrays.items():
        features, pooling = _pooled(name, values, labelled.rows[rows])
        own = fitter if taken_for is not None or name != list(arrays)[-1] else replace(fitter, targets=targets.whole)
        frames += own.frames(name, pooling, features, [(lam, 0) for lam in dict.fromkeys(options.lambdas)])
        if name in widths:
            compacted[name] = compact(features, targets.parts, widths[name], fitter.device)
    writer = RunWriter(out, manifest)
    warn_of_guesses(labelled)
    tables = {
        split: sample_table(targets.labels[part], details.iloc[labelled.rows[rows[part]]], own_ids)
        for split, part in targets.parts.items()
    }
    for note in writer.add_samples(tables, coming=frames):
        warnings.warn(note, AtlasWarning, stacklevel=3)
    writer.add_epoch(epoch, frames)
    if compacted:
        writer.add_features(epoch, None, compacted)
    else:
        writer.keep_features(())


def _pooled(name: str, values: np.ndarray, rows: np.ndarray) -> tuple[torch.Tensor, str]:
    if values.ndim < 2 or values.dtype.kind not in "biuf":
        raise AtlasError(f"The activations of {name} must be numbers, with a row of features for each sample.")
    parts = (torch.from_numpy(values[rows[at : at + _CHUNK]].astype(np.float32)) for at in range(0, len(rows), _CHUNK))
    first = next(parts)
    pooling = choose_pooling(first, len(first), aspect=1, after_convolution=False, class_token=False)
    assert pooling is not None
    return torch.cat([pooling(first), *map(pooling, parts)]), str(pooling)
