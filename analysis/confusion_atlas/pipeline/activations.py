"""Probing activations that were computed elsewhere."""

import warnings
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from confusion_atlas.datasets.splits import carve_validation
from confusion_atlas.importers.arrays import as_array, warn_of_guesses
from confusion_atlas.importers.class_files import read_groupings
from confusion_atlas.importers.imported import frame_of
from confusion_atlas.importers.labels import Labelled
from confusion_atlas.models.devices import pick_device
from confusion_atlas.pipeline.probes import Fitter
from confusion_atlas.pipeline.targets import Targets, choose_targets
from confusion_atlas.probing.compaction import compact
from confusion_atlas.probing.pooling import choose_pooling
from confusion_atlas.runs.destination import check_destination
from confusion_atlas.runs.records import Manifest
from confusion_atlas.runs.samples import sample_table
from confusion_atlas.runs.writer import RunWriter
from confusion_atlas.values.digests import digest
from confusion_atlas.values.errors import AtlasError, AtlasWarning, listing
from confusion_atlas.values.features import CompactFeatures, kept_widths
from confusion_atlas.values.frames import OUTPUT, Frame, FrameKey
from confusion_atlas.values.specs import Options

_CHUNK_ROWS = 1024
"""Activations are pooled in chunks, so that no float32 copy of the whole array is made."""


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
    """Fit linear probes to each layer's activations, and add the results to the run ``out`` as ``epoch``.

    Each array, ``details`` and ``validation`` have a row for every sample, even one that ``labelled`` ignores.
    ``details`` has what else is known of the samples, and ``own_ids`` says whether the user gave their ids.
    ``validation`` is a mask of the ``val`` split. Without it, a fifth of each class is held out.
    """
    if not activations or OUTPUT in activations:
        raise AtlasError(f"Give the activations as a dict of arrays by layer, with no layer called {OUTPUT!r}.")
    arrays = {str(layer): as_array(values, str(layer)) for layer, values in activations.items()}
    _refuse_other_lengths(arrays, len(details))
    is_validation = _validation_mask(validation, labelled, len(details))
    if labelled.predicted is None and set(options.lambdas) != {1}:
        raise AtlasError("A λ below 1 needs the model's predictions. Pass predicted, or lambdas=[1].")

    training_first = np.argsort(is_validation, kind="stable")
    groupings = read_groupings(options.groups, labelled.classes)
    train_count = int((~is_validation).sum())
    targets = choose_targets(
        labelled.classes, groupings, ids=[], labels=labelled.true[training_first], train_count=train_count, target=None
    )
    # The probes see the samples in the order of ``targets``. These find each one in ``labelled``, and in ``arrays``.
    labelled_rows = training_first[targets.order]
    given_rows = labelled.rows[labelled_rows]
    manifest = Manifest(
        classes=labelled.classes,
        groupings=groupings,
        layers=[*arrays, OUTPUT],
        splits=list(targets.splits),
        roles=targets.roles,
        source={"kind of input": "activations", "dataset": digest(labelled.true, is_validation)},
        notes=labelled.notes + labelled.guesses,
        train_counts=targets.train_counts(),
    )
    check_destination(out, manifest)

    frames: list[Frame] = []
    predicted = None
    if labelled.predicted is not None:
        predicted = torch.from_numpy(labelled.predicted[labelled_rows])
        for split, rows in targets.parts.items():
            key = FrameKey(epoch, OUTPUT, lam=None, split=split)
            frames.append(frame_of(key, labelled, labelled_rows[rows]))
    probe_frames, compacted = _probe_layers(arrays, given_rows, targets, predicted, epoch, options)
    frames += probe_frames

    writer = RunWriter(out, manifest)
    warn_of_guesses(labelled)
    tables = {
        split: sample_table(targets.labels[rows], details.iloc[given_rows[rows]], own_ids)
        for split, rows in targets.parts.items()
    }
    for note in writer.add_samples(tables, coming=frames):
        warnings.warn(note, AtlasWarning, stacklevel=3)
    writer.add_epoch(epoch, frames)
    if compacted:
        writer.add_features(epoch, None, compacted)
    else:
        writer.keep_features(epochs=())  # deletes the features of earlier calls


def _refuse_other_lengths(arrays: Mapping[str, np.ndarray], sample_count: int) -> None:
    """Raise unless each array has ``sample_count`` rows."""
    wrong_lengths = [
        f"{name} has {len(np.atleast_1d(values))}"
        for name, values in arrays.items()
        if values.shape[:1] != (sample_count,)
    ]
    if wrong_lengths:
        raise AtlasError(
            f"There are {sample_count} labels, but {listing(wrong_lengths)} rows. Give one row for each sample."
        )


def _validation_mask(validation: object | None, labelled: Labelled, sample_count: int) -> np.ndarray:
    """Whether each labelled sample belongs to the ``val`` split."""
    if validation is None:
        _, held_out = carve_validation(labelled.true)
        return np.isin(np.arange(len(labelled.true)), held_out)
    mask = as_array(validation, "validation")
    _refuse_other_lengths({"validation": mask}, sample_count)
    if mask.dtype != bool:
        raise AtlasError("validation must hold True or False for each sample.")
    return mask[labelled.rows]


def _probe_layers(
    arrays: Mapping[str, np.ndarray],
    given_rows: np.ndarray,
    targets: Targets,
    predicted: torch.Tensor | None,
    epoch: int,
    options: Options,
) -> tuple[list[Frame], dict[str, CompactFeatures]]:
    """The frames of every layer's probes, and by layer the compressed features that the run is to store."""
    device = pick_device(options.device)
    layers = list(arrays)
    seed = 0
    lambdas_and_seeds = [(lam, seed) for lam in dict.fromkeys(options.lambdas)]
    compact_widths = kept_widths(layers, len(given_rows)) if options.keep_features else {}
    frames = []
    compacted = {}
    for layer, values in arrays.items():
        features, pooling = _pooled(layer, values, given_rows)
        # Without the model's predictions, the last layer's probe replaces them, so it predicts the fitting rows too.
        stands_in_for_output = predicted is None and layer == layers[-1]
        layer_targets = targets.with_fitting_split() if stands_in_for_output else targets
        fitter = Fitter(layer_targets, epoch, predicted, device)
        frames += fitter.frames(layer, pooling, features, lambdas_and_seeds)
        if layer in compact_widths:
            compacted[layer] = compact(features, targets.parts, compact_widths[layer], device)
    return frames, compacted


def _pooled(layer: str, values: np.ndarray, rows: np.ndarray) -> tuple[torch.Tensor, str]:
    """The activations of ``rows``, pooled to one vector each and shaped (rows, width), and the pooling's name."""
    if values.ndim < 2 or values.dtype.kind not in "biuf":
        raise AtlasError(f"The activations of {layer} must be numbers, with a row of features for each sample.")

    def chunk(start: int) -> torch.Tensor:
        chunk_rows = rows[start : start + _CHUNK_ROWS]
        return torch.from_numpy(values[chunk_rows].astype(np.float32))

    first_chunk = chunk(0)
    pooling = choose_pooling(first_chunk, len(first_chunk), aspect=1, after_convolution=False, class_token=False)
    assert pooling is not None
    pooled = [pooling(chunk(start)) for start in range(0, len(rows), _CHUNK_ROWS)]
    return torch.cat(pooled), str(pooling)
