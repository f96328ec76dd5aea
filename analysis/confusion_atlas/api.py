"""The functions that make a run from Python. Those that need torch import it when they are called."""

import numbers
import os
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from confusion_atlas.importers.arrays import read_arrays, read_details, read_splits
from confusion_atlas.importers.class_files import read_classes
from confusion_atlas.importers.metadata import without_tables
from confusion_atlas.importers.storing import store_predictions
from confusion_atlas.jobs.client import submit
from confusion_atlas.jobs.progress import follow, reporting
from confusion_atlas.run import Run
from confusion_atlas.runs.destination import check_destination
from confusion_atlas.values.errors import AtlasError, AtlasWarning
from confusion_atlas.values.specs import AnalysisSpec, checked, checked_epoch, options_of

PathLike = str | os.PathLike[str]


def analyze(
    model: Any,
    checkpoints: PathLike | None = None,
    data: Any = None,
    out: PathLike | None = None,
    *,
    val: Any = None,
    model_args: Mapping[str, Any] | None = None,
    background: bool = False,
    cluster: str | None = None,
    **options: Any,
) -> Run:
    """Probe every checkpoint, and write what the run ``out`` still lacks.

    ``model`` is a spec such as ``"net.py:Net"``, or a torch module. ``data`` is a dataset's path or name, or
    a Dataset or DataLoader with ``val`` beside it. A spec with a path goes to the worker; live objects are
    analysed in this process and left as they were. docs/reference.md lists the ``options``.
    Before it makes a new run from a path, it checks that the preprocessing and the order of the classes suit the
    model, and raises an ``AtlasError`` that names better ones. ``setup_check=False`` goes on regardless.

    >>> run = analyze("net.py:Net", "checkpoints", "data/birds", "runs/birds")
    """
    if data is None or out is None:
        raise AtlasError("analyze() needs data, the dataset, and out, the folder of the run.")
    data_is_a_path = isinstance(data, str | os.PathLike)
    options, tables = without_tables(options)
    spec = checked(
        AnalysisSpec,
        out=out,
        model=model if isinstance(model, str) else "",
        model_args=dict(model_args or {}),
        checkpoints=checkpoints,
        data=os.fspath(data) if data_is_a_path else "",
        cluster=cluster,
        options=options_of(options),
    )
    if isinstance(model, str) and data_is_a_path and val is None and tables is None:
        job = submit(spec)
        if not background:
            for problem in follow(job, show_problems=False).problems:
                warnings.warn(problem, AtlasWarning, stacklevel=2)
    elif background or cluster:
        raise AtlasError("Live objects cannot be sent to a worker or a cluster. Give a model spec and a data path.")
    else:
        from confusion_atlas.pipeline.commands import analyze_here

        analyze_here(spec, model, spec.data if data_is_a_path else data, val, tables)
    return Run(spec.out)


def inspect(
    data: PathLike,
    out: PathLike,
    *,
    model: str | None = None,
    image_size: int | None = None,
    classes: PathLike | Sequence[str] | None = None,
    thumbnails_mb: float | None = None,
    device: Any = "auto",
) -> Run:
    """Make a run of a folder of images or a table of texts, with a pretrained model and no training.

    ``model`` is a spec such as ``"timm:resnet50"``. By default it is DINOv2 for images and MiniLM for texts.

    >>> inspect("data/birds", "runs/birds").table("suspects")
    """
    from confusion_atlas.inspecting.inspection import inspect_dataset

    if not isinstance(data, str | os.PathLike) or not isinstance(model, str | None):
        raise AtlasError("inspect() takes a dataset's path and a model's spec. Give embeddings to from_activations().")
    options = {"image_size": image_size, "classes": classes, "thumbnails_mb": thumbnails_mb, "device": device}
    with reporting() as reporter:
        inspect_dataset(os.fspath(data), Path(out), model, options_of(options), reporter)
    return Run(out)


def from_predictions(
    true: Any,
    predicted: Any,
    out: PathLike,
    *,
    epoch: int = 0,
    classes: PathLike | Sequence[str] | None = None,
    groups: PathLike | None = None,
    split: Any = "val",
    threshold: float = 0.5,
    ids: Any = None,
    texts: Any = None,
    metadata: Any = None,
) -> Run:
    """Make a run from labels and predictions: names, indices, a row of scores, or one binary score for each sample.

    ``split`` is a name, or a name for each sample. ``ids``, ``texts`` and the DataFrame ``metadata`` go row for
    row with the labels. Call it again to add another ``epoch`` of the same samples, or another ``split``.

    >>> run = from_predictions(y, model.predict_proba(X), "runs/forest", classes=model.classes_)
    """
    options = options_of({"classes": classes, "groups": groups})
    epoch = checked_epoch(epoch)
    if predicted is None:
        raise AtlasError("predicted is None. Give the model's predictions or scores.")
    if not isinstance(threshold, numbers.Real) or not 0 <= float(threshold) <= 1:
        raise AtlasError(f"threshold cannot be {threshold!r}. Give a probability from 0 to 1.")
    held = check_destination(Path(out))
    class_names = read_classes(options.classes)
    if class_names is None and held is not None:
        class_names = held.classes
    labelled = read_arrays(true, predicted, class_names, threshold)
    details = read_details(len(true), ids, texts, metadata)
    splits = read_splits(split, len(true))
    store_predictions(labelled, details, ids is not None, splits, Path(out), epoch, options.groups)
    return Run(out)


def from_activations(
    activations: Mapping[str, Any],
    true: Any,
    out: PathLike,
    *,
    predicted: Any = None,
    validation: Any = None,
    epoch: int = 0,
    lambdas: Sequence[float] | None = None,
    classes: PathLike | Sequence[str] | None = None,
    groups: PathLike | None = None,
    ids: Any = None,
    texts: Any = None,
    metadata: Any = None,
    keep_features: bool = True,
) -> Run:
    """Probe arrays of activations, given by layer in order of depth, with a row for each sample.

    ``validation`` marks the samples of the ``val`` split; by default that is a fifth of each class.
    λ is 0 and 1 with the model's ``predicted`` labels or scores, and 1 without them.
    """
    from confusion_atlas.pipeline.activations import probe_activations

    if lambdas is None:
        lambdas = (1,) if predicted is None else (0, 1)
    options = options_of({"lambdas": lambdas, "classes": classes, "groups": groups, "keep_features": keep_features})
    labelled = read_arrays(true, predicted, read_classes(options.classes))
    details = read_details(len(true), ids, texts, metadata)
    probe_activations(
        activations, labelled, details, ids is not None, validation, Path(out), checked_epoch(epoch), options
    )
    return Run(out)
