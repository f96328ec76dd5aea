"""A model, its data and its layers, checked against each other before any long work."""

import math
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from confusion_atlas.datasets.batched import BatchedSamples
from confusion_atlas.datasets.catalogue import Catalogue
from confusion_atlas.datasets.corrections import relabelled
from confusion_atlas.datasets.images import ImageSamples
from confusion_atlas.datasets.samples import Data, Inputs, joined
from confusion_atlas.datasets.splits import across_classes
from confusion_atlas.importers.class_files import read_groupings
from confusion_atlas.importers.metadata import Tables
from confusion_atlas.models.factories import Model
from confusion_atlas.models.layers import SCRIPTED_NOTE, select_layers, trace_layers
from confusion_atlas.models.outputs import Outputs, find_ending, match_outputs
from confusion_atlas.pipeline.inputs import list_images, load_data
from confusion_atlas.pipeline.targets import Targets, choose_targets
from confusion_atlas.probing.capture import Layer, batch_length, batch_rows
from confusion_atlas.values.errors import AtlasError, listing
from confusion_atlas.values.reporter import Reporter
from confusion_atlas.values.specs import Options

TRACED_SAMPLES = 7
"""An unusual size, which tells the batch axis from the others."""


@dataclass(frozen=True)
class Subject:
    """What an analysis measures. Of the ``available`` layers, ``layers`` are probed.

    ``has_output`` is false where the model's own predictions are not of the targets' classes.
    ``catalogue`` lists the image files, where the data is read from such.
    """

    model: Model
    data: Data
    options: Options
    targets: Targets
    available: list[Layer]
    layers: list[Layer]
    has_output: bool
    outputs: Outputs
    catalogue: Catalogue | None
    from_loaders: bool

    @property
    def device(self) -> torch.device:
        return device_of(self.model)


def device_of(model: Model) -> torch.device:
    """Where the model's weights are."""
    return next((weight.device for weight in model.module.parameters()), torch.device("cpu"))


def prepare(
    model: Model,
    train: object,
    val: object | None,
    options: Options,
    reporter: Reporter,
    shares: str = "",
    tables: Tables | None = None,
) -> Subject:
    """The subject, with its data read and its layers chosen. ``load_data`` describes ``train`` and ``shares``."""
    _refuse_settings_of_another_recipe(options)
    catalogue = list_images(model, train, options)
    if catalogue is not None:  # a model that does not fit is refused before all the images are decoded
        _layers_and_outputs(model, load_data(model, catalogue, val, options, rehearsal=True), options)
    data = load_data(model, train if catalogue is None else catalogue, val, options, reporter, shares=shares)
    data = relabelled(data, options.labels, tables)
    data = with_unseen_classes(model, data, options)

    available, layers, outputs = _layers_and_outputs(model, data, options)
    if not layers:
        data.notes.append(SCRIPTED_NOTE)
    if outputs and outputs.columns and len(outputs.columns) < len(model.classes or ()):
        data.notes.append(
            f"The dataset has {len(data.classes):,} of the model's {len(model.classes or ()):,} classes. "
            "They were matched by name, and the model chooses among those alone."
        )

    ids = [*data.train.ids, *data.val.ids]
    labels = np.concatenate([data.train.labels, data.val.labels])
    groupings = read_groupings(options.groups, data.classes)
    targets = choose_targets(data.classes, groupings, ids, labels, len(data.train.ids), options.target, data.held_out)
    if targets.class_of_output is None:
        options = options.model_copy(update={"lambdas": (1.0,)})  # the model does not predict the concepts
    has_output = outputs is not None and targets.class_of_output is not None
    if not layers and not has_output:
        raise AtlasError(
            f"The model's outputs are not those of the labels, so nothing can be recorded. {SCRIPTED_NOTE}"
        )
    return Subject(
        model=model,
        data=data,
        options=options,
        targets=targets,
        available=available,
        layers=layers,
        has_output=has_output,
        outputs=outputs or Outputs(),
        catalogue=catalogue,
        from_loaders=not isinstance(train, str | Path),
    )


def _refuse_settings_of_another_recipe(options: Options) -> None:
    adam_settings = (options.probe_rate, options.probe_batch_size, options.probe_weight_decay)
    needs_adam = options.seeds > 1 or any(value is not None for value in adam_settings)
    if needs_adam and options.recipe != "paper":
        raise AtlasError("Seeds and Adam's settings need --recipe paper. The default probe has only one solution.")


def with_unseen_classes(model: Model, data: Data, options: Options) -> Data:
    """The data with a class for each of the model's outputs, where a part of a loader may lack the highest labels."""
    if not isinstance(data.train, BatchedSamples) or options.classes or options.target is not None:
        return data
    only_numbered = data.classes == _numbered(len(data.classes))
    is_a_part = max(data.sizes, default=0) > (options.max_samples or math.inf)
    if not only_numbered or not is_a_part or not _needs_predictions(options):
        return data
    _, output_count = traced(model, data)
    class_count = max(output_count or 0, len(data.classes))
    train_counts = data.train_counts
    if train_counts is not None:
        train_counts = np.pad(train_counts, (0, class_count - len(data.classes)))
    return replace(data, classes=_numbered(class_count), train_counts=train_counts)


def _numbered(class_count: int) -> list[str]:
    return [str(index) for index in range(class_count)]


def _needs_predictions(options: Options) -> bool:
    return set(options.lambdas) != {1}


def first_batch(model: Model, data: Data, size: int = TRACED_SAMPLES) -> Inputs:
    """At most ``size`` training samples, on the model's device."""
    batch = next(data.train.batches(size, device_of(model)))
    return batch_rows(batch, slice(size))


def trial_batch(data: Data, size: int) -> Inputs:
    """At most ``size`` training samples of as many classes as possible, on the CPU.

    A loader whose batches differ in shape gives its first samples instead.
    """
    cpu = torch.device("cpu")
    rows = across_classes(data.train.labels, size)
    pieces = []
    for piece in data.train.take(rows).batches(size, cpu):
        pieces.append(piece)
        if sum(map(batch_length, pieces)) == len(rows):  # a loader would be read to its end
            break
    batch = joined(pieces)
    return batch_rows(next(data.train.batches(size, cpu)), slice(size)) if batch is None else batch


def traced(model: Model, data: Data) -> tuple[list[Layer], int | None]:
    """Every layer that can be probed, and the number of the model's class scores if it gives any."""
    inputs = first_batch(model, data)
    try:
        return trace_layers(model.module, inputs)
    except AtlasError:
        raise
    except Exception as error:
        shape = f" of shape {'×'.join(map(str, inputs.shape))}" if isinstance(inputs, torch.Tensor) else ""
        hint = "; --image-size sets the size of images" if isinstance(data.train, ImageSamples) else ""
        raise AtlasError(
            f"The model fails on a batch{shape}: {type(error).__name__}: {error}. "
            f"Check that the inputs are what it was trained on{hint}."
        ) from error


def _layers_and_outputs(model: Model, data: Data, options: Options) -> tuple[list[Layer], list[Layer], Outputs | None]:
    """Every layer, the chosen ones, and how to read the model's output."""
    available, output_count = traced(model, data)
    layers = select_layers(model.module, available, options.layers)
    groupings = read_groupings(options.groups, data.classes)
    probes_concepts = options.target is not None and options.target not in groupings
    outputs = _outputs_of(model, data, output_count, options)
    if outputs is None and _needs_predictions(options) and not probes_concepts:
        raise _unmatched_outputs(model, data.classes, output_count)
    return available, layers, outputs


def _outputs_of(model: Model, data: Data, output_count: int | None, options: Options) -> Outputs | None:
    """How to read the model's outputs. ``None`` unless they include one for each class."""
    has_one_each = output_count == len(data.classes)
    order_is_given = bool(options.classes) and has_one_each
    columns = None
    if model.classes and len(model.classes) == output_count and not order_is_given:
        matched = [column for column in match_outputs(data.classes, model.classes) if column is not None]
        if len(matched) == len(data.classes) and matched != list(range(len(model.classes))):
            columns = tuple(matched)
    if columns is None and not has_one_each:
        return None
    return Outputs(find_ending(model.module, first_batch(model, data)), columns)


def _unmatched_outputs(model: Model, classes: list[str], output_count: int | None) -> AtlasError:
    columns = match_outputs(classes, model.classes or ())
    unmatched = [name for name, column in zip(classes, columns, strict=True) if column is None]
    which = ""
    if len(unmatched) < len(classes):
        which = f", of which no single output is called {listing(unmatched, 3)}"
    return AtlasError(
        f"The model has {output_count or 'no'} outputs and the dataset has {len(classes)} classes{which}. List all "
        "the model's classes with --classes, or probe the true labels alone with --lambdas 1."
    )
