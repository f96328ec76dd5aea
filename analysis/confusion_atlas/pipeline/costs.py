"""What recording will cost for any number of samples, estimated from a trial on a few."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
import torch

from confusion_atlas.datasets.batched import BatchedSamples
from confusion_atlas.datasets.loaders import KEEP_BYTES
from confusion_atlas.datasets.samples import Data
from confusion_atlas.graphs.communities import detect
from confusion_atlas.graphs.layout import lay_out
from confusion_atlas.graphs.scores import frame_metrics
from confusion_atlas.importers.class_files import read_groupings
from confusion_atlas.models.factories import Model
from confusion_atlas.models.layers import select_layers
from confusion_atlas.models.weights import weights_digest
from confusion_atlas.pipeline.subject import device_of, first_batch, load_data, traced, with_unseen_classes
from confusion_atlas.probing.capture import Capture, Layer, batch_length, evaluating
from confusion_atlas.probing.tuning import gains_from_bfloat16, tuned
from confusion_atlas.values.frames import OUTPUT, Confusions, Frame, FrameKey
from confusion_atlas.values.names import Groupings
from confusion_atlas.values.specs import Options

FEW, MORE = 16, 144
"""The samples of each split in the two trial readings."""
FORWARD_SECONDS = 0.15
PASSES = 25
PASS_SECONDS = 0.002
"""What a pass of the solver takes beside its products."""
WRITING_SECONDS = 0.1

T = TypeVar("T")


@dataclass(frozen=True)
class Costs:
    """In seconds: ``opening`` once, and ``recording`` for each epoch. ``sizes`` has each split's samples, train first.

    Both are a constant, and a cost for each sample. ``fitting`` is what a training sample costs beyond that. Beyond
    ``kept`` samples, a loader is read again for each epoch.
    """

    classes: int
    sizes: tuple[float, ...]
    opening: tuple[float, float]
    recording: tuple[float, float]
    fitting: float = 0
    kept: float = np.inf

    def seconds(self, most: int) -> tuple[float, float]:
        """Of opening and of recording, with at most that many samples of each split."""
        sizes = [min(size, most) for size in self.sizes]
        each = self.recording[1] + self.opening[1] * (sum(sizes) > self.kept)
        recording = self.recording[0] + each * sum(sizes) + self.fitting * sizes[0]
        return self.opening[0] + self.opening[1] * sum(sizes), recording


def estimate(model: Model, train: object, val: object, options: Options, shares: str) -> Costs:
    def read(most: int) -> Data:
        return load_data(model, train, val, options.model_copy(update={"max_samples": most}), shares=shares)

    (few, first), (data, second) = _timed(lambda: read(FEW)), _timed(lambda: read(MORE))
    samples, added = _count(data), max(_count(data) - _count(few), 1)
    reading = max(second - first, second / 2) / added  # the first reading also warms things up
    rows = np.arange(min(len(data.train.ids), FEW))
    thumbnail = _timed(lambda: list(data.train.thumbnails(rows)))[1] / len(rows) * bool(options.thumbnails_mb)
    (available, _), tracing = _timed(lambda: traced(model, data))
    layers, classes = (
        select_layers(model.module, available, options.layers),
        with_unseen_classes(model, data, options).classes,
    )
    tuning, forward = _forward(model, data, layers, options)
    probes = len(options.lambdas) * (2 if options.control else 1)
    solving, fitting = _probing(layers, len(classes), probes, device_of(model))
    frames = (len(layers) * len(options.lambdas) + 1) * (len(data.held_out) + 1)
    viewing = frames * _viewing(len(classes), read_groupings(options.groups, classes))
    hashing = _timed(lambda: weights_digest(model.module.state_dict()))[1]
    return Costs(
        len(classes),
        data.sizes,
        (2 * min(first, second) + 3 * tracing + WRITING_SECONDS, reading + thumbnail),
        (tuning + solving + viewing + hashing + WRITING_SECONDS, forward),
        fitting,
        KEEP_BYTES * samples / data.held_bytes if data.held_bytes else np.inf,
    )


def _timed(work: Callable[[], T]) -> tuple[T, float]:
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def _count(data: Data) -> int:
    return len(data.train.ids) + len(data.val.ids)


def _forward(model: Model, data: Data, layers: Sequence[Layer], options: Options) -> tuple[float, float]:
    """The seconds of the trial batches, and of each sample."""
    device = device_of(model)
    reduce = options.precision == "auto" and gains_from_bfloat16(device)
    with evaluating(model.module):
        capture, tuning = _timed(
            lambda: tuned(Capture(model.module, layers, device), first_batch(model, data, FEW), reduce)
        )
        exact, each = replace(capture, precision="float32") if isinstance(data.val, BatchedSamples) else capture, []
        for own, part in ((capture, data.train), (exact, data.val)):
            start, done = time.perf_counter(), 0
            for inputs in part.batches(64, device):
                scores, features = own(inputs)
                (features[0] if scores is None else scores).cpu()
                done += batch_length(inputs)
                if time.perf_counter() - start > FORWARD_SECONDS:
                    break
            each += [(time.perf_counter() - start) / done] if done else []
    return tuning, float(np.mean(each))


def _probing(layers: Sequence[Layer], classes: int, probes: int, device: torch.device) -> tuple[float, float]:
    """The constant seconds, and those of each training sample, from the device's speed at a product like theirs."""
    features, weights = torch.ones(1024, 512, device=device), torch.ones(512, 100, device=device)
    operation = min(_timed(lambda: (features @ weights)[0].cpu())[1] for _ in range(3)) / (2 * 1024 * 512 * 100)
    widths, passes = np.array([layer.features for layer in layers], float), probes * PASSES
    constant = (12 * widths**3 + passes * 4 * widths**2 * classes).sum() * operation
    each = (2 * widths**2 + passes * 4 * widths * max(classes, 32)).sum() * operation
    return constant + len(layers) * passes * PASS_SECONDS, each


def _viewing(classes: int, groupings: Groupings) -> float:
    """The seconds of one frame of random errors, whose communities are the slowest to find."""

    def view(samples: int) -> None:
        random = np.random.default_rng(0)
        cells = Confusions.of(classes, *random.integers(0, classes, (2, samples)))
        community = detect(cells, groupings).community
        frame_metrics(Frame(FrameKey(0, OUTPUT, None, "val"), cells), community, groupings)
        if samples > FEW:
            lay_out(cells.adjacency, community, random.normal(0, np.sqrt(classes) / 2, (classes, 2)))

    view(FEW)  # which imports the libraries
    return _timed(lambda: view(10 * classes))[1]
