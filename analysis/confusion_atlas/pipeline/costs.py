"""What recording will cost for any number of samples, estimated from a trial on a few."""

import itertools
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import torch

from confusion_atlas.datasets.loaders import KEEP_BYTES
from confusion_atlas.datasets.samples import Data, Samples, to_device
from confusion_atlas.graphs.communities import detect
from confusion_atlas.graphs.layout import lay_out
from confusion_atlas.graphs.scores import frame_metrics
from confusion_atlas.importers.class_files import read_groupings
from confusion_atlas.models.factories import Model
from confusion_atlas.models.layers import select_layers
from confusion_atlas.models.weights import weights_digest
from confusion_atlas.pipeline.inputs import load_data
from confusion_atlas.pipeline.measurer import held_out_capture, run_and_wait
from confusion_atlas.pipeline.subject import device_of, traced, trial_batch, with_unseen_classes
from confusion_atlas.probing.capture import Capture, Layer, batch_length, evaluating
from confusion_atlas.probing.tuning import gains_from_bfloat16, tuned
from confusion_atlas.values.frames import OUTPUT, Confusions, Frame, FrameKey
from confusion_atlas.values.names import Groupings
from confusion_atlas.values.specs import Options

SMALL_TRIAL = 16
LARGE_TRIAL = 144
"""The samples of each split in two trial readings. Their difference tells a sample's cost from the constant one."""

FORWARD_TRIAL_SECONDS = 0.15
"""Batches are timed for so long. The trial is paid from the Recorder's own allowance."""

# Rough figures for what is not worth a trial. The allowance adds a margin, and then goes by what recordings take.
SOLVER_PASSES = 25
SOLVER_PASS_SECONDS = 0.002  # beside its matrix products
WRITING_SECONDS = 0.1

T = TypeVar("T")


@dataclass(frozen=True)
class Costs:
    """In seconds. The run is opened once, and recorded in each epoch. ``sizes`` has each split's samples, train first.

    ``per_training_sample`` is what a training sample costs beyond any other, for fitting the probes. A loader with more
    than ``kept_samples`` is read again for each epoch.
    """

    classes: int
    sizes: tuple[float, ...]
    opening: float
    reading_per_sample: float
    recording: float
    forward_per_sample: float
    per_training_sample: float = 0
    kept_samples: float = math.inf

    def seconds(self, max_samples: int) -> tuple[float, float]:
        """Of opening and of recording, with at most that many samples of each split."""
        sizes = [min(size, max_samples) for size in self.sizes]
        reading = self.reading_per_sample * sum(sizes)
        recording = self.recording + self.forward_per_sample * sum(sizes) + self.per_training_sample * sizes[0]
        if sum(sizes) > self.kept_samples:
            recording += reading
        return self.opening + reading, recording


def estimate(model: Model, train: object, val: object, options: Options, shares: str) -> Costs:
    """The costs of recording this model on this data and this machine."""

    def read(max_samples: int) -> Data:
        return load_data(model, train, val, options.model_copy(update={"max_samples": max_samples}), shares=shares)

    small, small_seconds = _timed(lambda: read(SMALL_TRIAL))
    data, large_seconds = _timed(lambda: read(LARGE_TRIAL))
    added_samples = max(_sample_count(data) - _sample_count(small), 1)
    added_seconds = max(large_seconds - small_seconds, large_seconds / 2)  # the first reading also warms things up
    thumbnail_seconds = _seconds_per_thumbnail(data.train) if options.thumbnails_mb else 0

    (available, _), tracing_seconds = _timed(lambda: traced(model, data))
    layers = select_layers(model.module, available, options.layers)
    classes = with_unseen_classes(model, data, options).classes
    tuning_seconds, forward_per_sample = _forward_seconds(model, data, layers, options)
    probes_per_layer = len(options.lambdas) * (2 if options.control else 1)
    solving_seconds, per_training_sample = _probing_seconds(layers, len(classes), probes_per_layer, device_of(model))
    frame_count = (len(layers) * len(options.lambdas) + 1) * (len(data.held_out) + 1)
    viewing_seconds = frame_count * _seconds_per_view(len(classes), read_groupings(options.groups, classes))
    _, hashing_seconds = _timed(lambda: weights_digest(model.module.state_dict()))
    return Costs(
        classes=len(classes),
        sizes=data.sizes,
        opening=2 * min(small_seconds, large_seconds) + 3 * tracing_seconds + WRITING_SECONDS,
        reading_per_sample=added_seconds / added_samples + thumbnail_seconds,
        recording=tuning_seconds + solving_seconds + viewing_seconds + hashing_seconds + WRITING_SECONDS,
        forward_per_sample=forward_per_sample,
        per_training_sample=per_training_sample,
        kept_samples=KEEP_BYTES * _sample_count(data) / data.held_bytes if data.held_bytes else math.inf,
    )


def _timed(work: Callable[[], T]) -> tuple[T, float]:
    """The result, and the seconds that it took."""
    start = time.perf_counter()
    result = work()
    return result, time.perf_counter() - start


def _sample_count(data: Data) -> int:
    return len(data.train.ids) + len(data.val.ids)


def _seconds_per_thumbnail(samples: Samples) -> float:
    rows = np.arange(min(len(samples.ids), SMALL_TRIAL))
    _, seconds = _timed(lambda: list(samples.thumbnails(rows)))
    return seconds / len(rows)


def _forward_seconds(model: Model, data: Data, layers: Sequence[Layer], options: Options) -> tuple[float, float]:
    """The seconds of tuning the forward pass, and those of each sample."""
    device = device_of(model)
    try_bfloat16 = options.precision == "auto" and gains_from_bfloat16(device)
    plain = Capture(model.module, layers, device)
    inputs = to_device(trial_batch(data, SMALL_TRIAL), device)
    with evaluating(model.module):
        capture, tuning_seconds = _timed(lambda: tuned(plain, inputs, try_bfloat16))
        training = _seconds_per_sample(capture, data.train)
        held_out = _seconds_per_sample(held_out_capture(capture, data), data.val)
    return tuning_seconds, (training + held_out) / 2


def _seconds_per_sample(capture: Capture, samples: Samples) -> float:
    batches = samples.batches(64, capture.device)
    first = next(batches)
    run_and_wait(capture, first)  # the first batch of a shape also pays for choosing kernels and allocating memory
    start = time.perf_counter()
    count = 0
    for inputs in itertools.chain([first], batches):
        run_and_wait(capture, inputs)
        count += batch_length(inputs)
        if time.perf_counter() - start > FORWARD_TRIAL_SECONDS:
            break
    return (time.perf_counter() - start) / count


def _probing_seconds(
    layers: Sequence[Layer], class_count: int, probes_per_layer: int, device: torch.device
) -> tuple[float, float]:
    """The solver's constant seconds, and those of each training sample, from rough counts of its operations."""
    widths = np.array([layer.features for layer in layers], float)
    passes = probes_per_layer * SOLVER_PASSES
    factorising = 12 * widths**3
    preconditioning = passes * 4 * widths**2 * class_count
    covariance = 2 * widths**2
    gradients = passes * 4 * widths * max(class_count, 32)  # a narrower product is no faster
    operation_seconds = _seconds_per_operation(device)
    constant = (factorising + preconditioning).sum() * operation_seconds + len(layers) * passes * SOLVER_PASS_SECONDS
    return constant, (covariance + gradients).sum() * operation_seconds


def _seconds_per_operation(device: torch.device) -> float:
    """The device's speed at a matrix product like the solver's."""
    rows, width, classes = 1024, 512, 100
    features = torch.ones(rows, width, device=device)
    weights = torch.ones(width, classes, device=device)
    trials = [_timed(lambda: (features @ weights)[0].cpu()) for _ in range(3)]
    return min(seconds for _, seconds in trials) / (2 * rows * width * classes)


def _seconds_per_view(class_count: int, groupings: Groupings) -> float:
    """For one frame of random errors, whose communities are the slowest to find."""

    def view(sample_count: int, with_layout: bool) -> None:
        random = np.random.default_rng(0)
        true, predicted = random.integers(0, class_count, (2, sample_count))
        confusions = Confusions.of(class_count, true, predicted)
        community = detect(confusions, groupings).community
        frame_metrics(Frame(FrameKey(0, OUTPUT, None, "val"), confusions), community, groupings)
        if with_layout:
            start = random.normal(0, np.sqrt(class_count) / 2, (class_count, 2))
            lay_out(confusions.adjacency, community, start)

    view(SMALL_TRIAL, with_layout=False)  # which imports the libraries
    _, seconds = _timed(lambda: view(10 * class_count, with_layout=True))
    return seconds
