"""A model, its data and its layers, checked against each other before any long work."""

import math
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from confusion_atlas.datasets.batched import BatchedSamples
from confusion_atlas.datasets.corrections import relabelled
from confusion_atlas.datasets.image_cache import LIMIT_VARIABLE
from confusion_atlas.datasets.images import ImageSamples, prepare_images
from confusion_atlas.datasets.loaders import KEEP_BYTES, prepare_loaders
from confusion_atlas.datasets.locate import find_images
from confusion_atlas.datasets.samples import Data, Inputs
from confusion_atlas.datasets.texts import prepare_texts
from confusion_atlas.importers.class_files import read_classes, read_groupings
from confusion_atlas.importers.metadata import Tables
from confusion_atlas.models.factories import Model
from confusion_atlas.models.layers import SCRIPTED_NOTE, select_layers, trace_layers
from confusion_atlas.models.outputs import Outputs, find_ending, match_outputs
from confusion_atlas.pipeline.feature_stores import OVERHEAD_BYTES
from confusion_atlas.pipeline.targets import Targets, choose_targets
from confusion_atlas.probing.capture import Layer, batch_rows
from confusion_atlas.values.errors import AtlasError, listing
from confusion_atlas.values.reporter import Reporter
from confusion_atlas.values.specs import Options

REHEARSAL_IMAGES = 16
TRACED_SAMPLES = 7  # an unusual size, which tells the batch axis from the others


@dataclass(frozen=True)
class Subject:
    """``has_output`` is false where the model's own predictions are not of the targets' classes."""

    model: Model
    data: Data
    options: Options
    targets: Targets
    available: list[Layer]
    layers: list[Layer]
    has_output: bool
    outputs: Outputs

    @property
    def device(self) -> torch.device:
        return device_of(self.model)


def device_of(model: Model) -> torch.device:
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
    """``train`` is a dataset's path or name, a Dataset or a DataLoader. Other ranks post under ``shares``."""
    adam = (options.probe_rate, options.probe_batch_size, options.probe_weight_decay)
    if options.recipe != "paper" and (options.seeds > 1 or any(value is not None for value in adam)):
        raise AtlasError("Seeds and Adam's settings need --recipe paper. The default probe has only one solution.")
    if isinstance(train, str | Path) and model.tokenizer is None:
        _check(model, load_data(model, train, val, options, rehearsal=True), options)
    data = relabelled(load_data(model, train, val, options, reporter, shares=shares), options.labels, tables)
    data = with_unseen_classes(model, data, options)
    available, layers, outputs = _check(model, data, options)
    data.notes += [SCRIPTED_NOTE] * (not layers)
    if outputs and outputs.columns and len(outputs.columns) < len(model.classes or ()):
        data.notes.append(
            f"The dataset has {len(data.classes):,} of the model's {len(model.classes or ()):,} classes. "
            "They were matched by name, and the model chooses among those alone."
        )

    ids, labels = [*data.train.ids, *data.val.ids], np.concatenate([data.train.labels, data.val.labels])
    groupings = read_groupings(options.groups, data.classes)
    targets = choose_targets(data.classes, groupings, ids, labels, len(data.train.ids), options.target, data.held_out)
    if targets.of_output is None:
        options = options.model_copy(update={"lambdas": (1.0,)})  # the model does not predict the concepts
    has_output = outputs is not None and targets.of_output is not None
    if not layers and not has_output:
        raise AtlasError(
            f"The model's outputs are not those of the labels, so nothing can be recorded. {SCRIPTED_NOTE}"
        )
    return Subject(model, data, options, targets, available, layers, has_output, outputs or Outputs())


def load_data(
    model: Model,
    train: object,
    val: object | None,
    options: Options,
    reporter: Reporter | None = None,
    rehearsal: bool = False,
    shares: str = "",
) -> Data:
    """A ``rehearsal`` holds just enough samples to try the model on."""
    classes, most = read_classes(options.classes), REHEARSAL_IMAGES if rehearsal else options.max_samples
    if not isinstance(train, str | Path):
        # Half of what the budget leaves is for batches, and half for features.
        room = KEEP_BYTES if options.memory_gb is None else (options.memory_gb * 1e9 - OVERHEAD_BYTES) / 2
        return prepare_loaders(train, val, model.module, classes, most, min(room, KEEP_BYTES), shares)
    if val is not None:
        raise AtlasError("A dataset given by its path holds both splits. Leave val out, or pass two Datasets.")
    if model.tokenizer is not None:
        return prepare_texts(Path(train), model.tokenizer, classes, model.classes, most)
    own, side = model.preprocessing, options.image_size
    wanted = replace(
        own,
        size=(side, side) if side else own.size,
        channels=own.channels or model.channels,
        mean=options.mean or own.mean,
        std=options.std or own.std,
    )
    reporter = reporter or Reporter()
    catalogue = find_images(str(train), classes)
    data = prepare_images(
        catalogue, wanted, most, lambda share: reporter.progress(f"Decoding images: {share:.0%}", 0), not rehearsal
    )
    if isinstance(data.train, ImageSamples) and (streamed := data.train.pixels.streamed):
        reporter.note(
            f"The cache has no room for {streamed:,} of the images, so they are decoded again for each checkpoint. "
            f"{LIMIT_VARIABLE} sets its bound, and it takes at most half of the free disk."
        )
    if wanted.mean is None or wanted.std is None:
        reporter.note(
            "The images are normalised by the training images' own statistics. "
            "If the model was trained otherwise, give --mean and --std; for none, 0 and 1."
        )
    return data


def with_unseen_classes(model: Model, data: Data, options: Options) -> Data:
    """A part of a loader may lack the highest labels. Where the classes are only numbered, the model tells of them."""
    numbered = (
        isinstance(data.train, BatchedSamples)
        and not options.classes
        and data.classes == list(map(str, range(len(data.classes))))
    )
    cut = max(data.sizes, default=0) > (options.max_samples or math.inf)
    if not (numbered and cut) or set(options.lambdas) == {1} or options.target is not None:
        return data
    classes = max(traced(model, data)[1] or 0, len(data.classes))
    counts = None if data.train_counts is None else np.pad(data.train_counts, (0, classes - len(data.classes)))
    return replace(data, classes=list(map(str, range(classes))), train_counts=counts)


def first_batch(model: Model, data: Data, size: int = TRACED_SAMPLES) -> Inputs:
    return batch_rows(next(data.train.batches(size, device_of(model))), slice(size))


def traced(model: Model, data: Data) -> tuple[list[Layer], int | None]:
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


def outputs_of(model: Model, data: Data, scores: int | None, options: Options) -> Outputs | None:
    """``None`` unless the model's ``scores`` outputs include one for each class."""
    columns = None
    if model.classes and len(model.classes) == scores and not (options.classes and len(data.classes) == scores):
        found = [column for column in match_outputs(data.classes, model.classes) if column is not None]
        if len(found) == len(data.classes) and found != list(range(len(model.classes))):
            columns = tuple(found)
    if columns is None and scores != len(data.classes):
        return None
    return Outputs(find_ending(model.module, first_batch(model, data)), columns)


def _check(model: Model, data: Data, options: Options) -> tuple[list[Layer], list[Layer], Outputs | None]:
    """Every layer, the chosen ones, and how to read the model's output."""
    available, scores = traced(model, data)
    layers = select_layers(model.module, available, options.layers)
    groupings = read_groupings(options.groups, data.classes)
    concepts = options.target is not None and options.target not in groupings
    outputs = outputs_of(model, data, scores, options)
    if outputs is None and set(options.lambdas) != {1} and not concepts:
        matches = match_outputs(data.classes, model.classes or ())
        lacking = [name for name, match in zip(data.classes, matches, strict=True) if match is None]
        which = f", of which no single output is called {listing(lacking, 3)}" * (len(lacking) < len(data.classes))
        raise AtlasError(
            f"The model has {scores or 'no'} outputs and the dataset has {len(data.classes)} classes{which}. List all "
            "the model's classes with --classes, or probe the true labels alone with --lambdas 1."
        )
    return available, layers, outputs
