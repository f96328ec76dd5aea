"""A model, its data and its layers, checked against each other before any long work."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from confusion_atlas.datasets.corrections import relabelled
from confusion_atlas.datasets.images import prepare_images
from confusion_atlas.datasets.loaders import prepare_loaders
from confusion_atlas.datasets.locate import find_images
from confusion_atlas.datasets.samples import Data, Inputs
from confusion_atlas.datasets.texts import prepare_texts
from confusion_atlas.importers.class_files import read_classes, read_groupings
from confusion_atlas.models.factories import Model
from confusion_atlas.models.layers import select_layers, trace_layers
from confusion_atlas.pipeline.targets import Targets, choose_targets
from confusion_atlas.probing.capture import Layer, batch_rows
from confusion_atlas.values.errors import AtlasError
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

    @property
    def device(self) -> torch.device:
        return device_of(self.model)


def device_of(model: Model) -> torch.device:
    return next((weight.device for weight in model.module.parameters()), torch.device("cpu"))


def prepare(model: Model, train: object, val: object | None, options: Options, reporter: Reporter) -> Subject:
    """``train`` is a dataset's path or name, a Dataset or a DataLoader."""
    adam = (options.probe_rate, options.probe_batch_size, options.probe_weight_decay)
    if options.recipe != "paper" and (options.seeds > 1 or any(value is not None for value in adam)):
        raise AtlasError("Seeds and Adam's settings need --recipe paper. The default probe has only one solution.")
    if isinstance(train, str | Path) and model.tokenizer is None:
        _check(model, load_data(model, train, val, options, rehearsal=True), options)
    data = relabelled(load_data(model, train, val, options, reporter), options.labels)
    available, layers, fits = _check(model, data, options)

    ids, labels = [*data.train.ids, *data.val.ids], np.concatenate([data.train.labels, data.val.labels])
    groupings = read_groupings(options.groups, data.classes)
    targets = choose_targets(data.classes, groupings, ids, labels, len(data.train.ids), options.target)
    if targets.of_output is None:
        options = options.model_copy(update={"lambdas": (1.0,)})  # the model does not predict the concepts
    return Subject(model, data, options, targets, available, layers, fits and targets.of_output is not None)


def load_data(
    model: Model,
    train: object,
    val: object | None,
    options: Options,
    reporter: Reporter | None = None,
    rehearsal: bool = False,
) -> Data:
    """A ``rehearsal`` holds just enough samples to try the model on."""
    classes, most = read_classes(options.classes), REHEARSAL_IMAGES if rehearsal else options.max_samples
    if not isinstance(train, str | Path):
        return prepare_loaders(train, val, model.module, classes, most)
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
    data = prepare_images(catalogue, wanted, most, lambda share: reporter.progress(f"Decoding images: {share:.0%}", 0))
    if wanted.mean is None or wanted.std is None:
        reporter.note(
            "The images are normalised by the training images' own statistics. "
            "If the model was trained otherwise, give --mean and --std; for none, 0 and 1."
        )
    return data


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
        raise AtlasError(
            f"The model fails on a batch{shape}: {type(error).__name__}: {error}. "
            "Check that the inputs are what it was trained on; --image-size sets the size of images."
        ) from error


def _check(model: Model, data: Data, options: Options) -> tuple[list[Layer], list[Layer], bool]:
    """Every layer, the chosen ones, and whether the model has a score for each class."""
    available, scores = traced(model, data)
    layers = select_layers(model.module, available, options.layers)
    groupings = read_groupings(options.groups, data.classes)
    concepts = options.target is not None and options.target not in groupings
    if scores != len(data.classes) and set(options.lambdas) != {1} and not concepts:
        raise AtlasError(
            f"The model has {scores or 'no'} outputs and the dataset has {len(data.classes)} classes. List all "
            "the model's classes with --classes, or probe the true labels alone with --lambdas 1."
        )
    return available, layers, scores == len(data.classes)
