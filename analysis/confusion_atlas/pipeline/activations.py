"""Probing activations that were computed elsewhere."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import torch

from confusion_atlas.datasets.splits import hold_out
from confusion_atlas.importers.arrays import encode_arrays
from confusion_atlas.importers.class_files import read_classes, read_groupings
from confusion_atlas.models.devices import pick_device
from confusion_atlas.pipeline.probes import Fitter
from confusion_atlas.pipeline.targets import choose_targets
from confusion_atlas.probing.pooling import choose_pooling
from confusion_atlas.store.records import Manifest
from confusion_atlas.store.samples import sample_table
from confusion_atlas.store.writer import RunWriter, check_destination
from confusion_atlas.values.digests import digest
from confusion_atlas.values.errors import AtlasError, listing
from confusion_atlas.values.frames import OUTPUT, Frame, FrameKey
from confusion_atlas.values.specs import Options

VALIDATION_SEED = 2
_CHUNK = 1024


def probe_activations(
    activations: Mapping[str, object],
    true: object,
    predicted: object | None,
    validation: object | None,
    out: Path,
    epoch: int,
    options: Options,
) -> None:
    """``validation`` marks the samples of the ``val`` split; without it, a fifth of each class is."""
    if not activations or OUTPUT in activations:
        raise AtlasError(f"Give the activations as a dict of arrays by layer, with no layer called {OUTPUT!r}.")
    labels, taken_for, classes = encode_arrays(true, predicted, read_classes(options.classes))
    arrays = {str(name): np.asarray(values) for name, values in activations.items()}
    marked = (
        np.isin(np.arange(len(labels)), hold_out(labels, VALIDATION_SEED)[1])
        if validation is None
        else np.asarray(validation)
    )
    if wrong := [
        f"{name} has {len(np.atleast_1d(values))}"
        for name, values in {**arrays, "validation": marked}.items()
        if values.shape[:1] != labels.shape
    ]:
        raise AtlasError(f"There are {len(labels)} labels, but {listing(wrong)} rows. Give one row for each sample.")
    if marked.dtype != bool:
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
        source={"kind of input": "activations", "dataset": digest(labels, marked)},
    )
    check_destination(out, manifest)

    fitter = Fitter(
        targets,
        epoch,
        None if taken_for is None else torch.from_numpy(taken_for[rows]),
        pick_device(options.device),
    )
    frames: list[Frame] = []
    if fitter.predicted is not None:
        frames += [
            fitter.frame(FrameKey(epoch, OUTPUT, None, split), fitter.predicted[part], None)
            for split, part in targets.splits.items()
        ]
    for name, values in arrays.items():
        features, pooling = _pooled(name, values, rows)
        frames += fitter.frames(name, pooling, features, [(lam, 0) for lam in dict.fromkeys(options.lambdas)])
    writer = RunWriter(out, manifest)
    for split, part in targets.splits.items():
        writer.add_samples(split, sample_table([str(row) for row in rows[part]], targets.labels[part]))
    writer.add_epoch(epoch, frames)


def _pooled(name: str, values: np.ndarray, rows: np.ndarray) -> tuple[torch.Tensor, str]:
    if values.ndim < 2 or values.dtype.kind not in "biuf":
        raise AtlasError(f"The activations of {name} must be numbers, with a row of features for each sample.")
    parts = (torch.from_numpy(values[rows[at : at + _CHUNK]].astype(np.float32)) for at in range(0, len(rows), _CHUNK))
    first = next(parts)
    pooling = choose_pooling(first, len(first), aspect=1, after_convolution=False, class_token=False)
    assert pooling is not None
    return torch.cat([pooling(first), *map(pooling, parts)]), str(pooling)
