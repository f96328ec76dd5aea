"""Measuring the weights that a model holds now: one forward pass, then every wanted probe."""

import itertools
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import torch

from confusion_atlas.datasets.batched import BatchedSamples, main_input
from confusion_atlas.datasets.images import ImageSamples
from confusion_atlas.datasets.samples import Data, Inputs, each_tensor
from confusion_atlas.datasets.texts import TextSamples
from confusion_atlas.pipeline.coactivations import correlate_on
from confusion_atlas.pipeline.feature_stores import Budget, FeatureStore, plan_budget
from confusion_atlas.pipeline.output_scores import OutputScores
from confusion_atlas.pipeline.probes import Fitter
from confusion_atlas.pipeline.storing import Measurement
from confusion_atlas.pipeline.subject import Subject, first_batch, trial_batch
from confusion_atlas.probing.adam import OF_CLASS_TOKENS, AdamSettings, rate_at
from confusion_atlas.probing.capture import Capture, Layer, batch_length, evaluating
from confusion_atlas.probing.coactivation import Coactivation
from confusion_atlas.probing.compaction import compact
from confusion_atlas.probing.solver import chunks
from confusion_atlas.probing.tuning import gains_from_bfloat16, tuned
from confusion_atlas.values.errors import AtlasError
from confusion_atlas.values.features import kept_widths
from confusion_atlas.values.frames import OUTPUT, Frame, FrameKey

FORWARD_SHARE = 0.75
"""The forward pass's part of the progress bar. The probes have the rest."""

COACTIVATION_SAMPLES = 10_000
"""Neurons are correlated on at most so many held-out samples, which leaves a standard error of 0.01."""

CPU_BATCH_VALUES = 2**21
"""On a CPU, a batch whose largest activation stays in the cache is the fastest. This is 8 MB."""

ACCELERATOR_BATCH_VALUES = 2**27
"""512 MB for the largest activation. A batch that does not fit is halved."""

SMALLEST_BATCH = 16
LARGEST_BATCH = 1024


def batch_size_for(subject: Subject) -> int:
    """The user's batch size, or else the one that suits the device and the model's largest activation."""
    if subject.options.batch_size:
        return subject.options.batch_size
    largest = max((math.prod(layer.shape) for layer in subject.available), default=CPU_BATCH_VALUES)
    if isinstance(subject.data.train, ImageSamples):  # an image may be larger than any layer
        largest = max(largest, math.prod(subject.data.train.pixels.shape[1:]))
    if isinstance(subject.data.train, TextSamples):  # the layers were traced on the shortest texts
        traced_tokens = main_input(first_batch(subject.model, subject.data)).shape[1]
        largest = math.ceil(largest * subject.data.train.mean_tokens / traced_tokens)
    values = CPU_BATCH_VALUES if subject.device.type == "cpu" else ACCELERATOR_BATCH_VALUES
    return min(max(values // largest, SMALLEST_BATCH), LARGEST_BATCH)


class Measurer:
    """Measures the subject's model, with whichever weights it holds when asked."""

    def __init__(self, subject: Subject) -> None:
        self.subject = subject
        self.options = subject.options
        self.targets = subject.targets
        self.batch_size = batch_size_for(subject)
        self._follows_paper = self.options.recipe == "paper"
        self.layers = [_flattened(layer) if self._follows_paper else layer for layer in subject.layers]
        self.dtype = torch.bfloat16 if self._follows_paper else torch.float32
        self._sample_count = len(subject.data.train.ids) + len(subject.data.val.ids)
        self._coactivation_stride = math.ceil(len(subject.data.val.ids) / COACTIVATION_SAMPLES)

    def keys(self, epoch: int) -> list[FrameKey]:
        """Every frame that the options ask of one epoch."""
        keys = []
        if self.subject.has_output:
            keys += [FrameKey(epoch, OUTPUT, None, split) for split in self.targets.splits]
        probes = itertools.product(self.layers, self.options.lambdas, self.targets.splits, range(self.options.seeds))
        keys += [FrameKey(epoch, layer.name, lam, split, seed) for layer, lam, split, seed in probes]
        return list(dict.fromkeys(keys))

    def budget(self) -> Budget:
        """Where the features will be held. Refuses a job that cannot fit."""
        widths = [layer.features for layer in self.layers] or [0]
        memory_gb = self.options.memory_gb
        if memory_gb is not None:
            memory_gb -= self.subject.data.held_bytes / 1e9
        return plan_budget(len(self.targets.order), widths, self.dtype, self.subject.device, memory_gb)

    def forward_seconds(self) -> float:
        """An estimate for one checkpoint, from the time that one batch takes."""
        inputs = first_batch(self.subject.model, self.subject.data, self.batch_size)
        with evaluating(self.subject.model.module):
            capture = self._capture(self.layers)
            start = time.perf_counter()
            run_and_wait(capture, inputs)
        return (time.perf_counter() - start) * self._sample_count / batch_length(inputs)

    def measure(
        self,
        wanted: Sequence[FrameKey],
        progress: Callable[[float], None] = lambda share: None,
        keep_features: bool = False,
    ) -> Measurement:
        """The ``wanted`` frames, which are of one epoch, and what else the same forward pass gives."""
        device = self.subject.device
        epoch = wanted[0].epoch
        row_count = len(self.targets.order)
        wanted_layers = {key.layer for key in wanted}
        compact_widths = kept_widths([layer.name for layer in self.layers], row_count) if keep_features else {}
        layers = [layer for layer in self.layers if layer.name in wanted_layers or layer.name in compact_widths]
        budget = self.budget()
        stores = [FeatureStore(row_count + 1, layer.features, self.dtype, budget, device) for layer in layers]
        outputs = OutputScores(self.targets, device) if self.subject.has_output else None

        frames: list[Frame] = []
        compacted = {}
        predicted = None
        coactivation = None
        with evaluating(self.subject.model.module), torch.autocast(device.type, enabled=False):
            capture = self._capture(layers)
            val_logits = self._forward(capture, stores, outputs, lambda share: progress(FORWARD_SHARE * share))
            if outputs is not None:
                output_frames = outputs.frames(epoch)
                predicted = torch.cat([torch.as_tensor(frame.predicted) for frame in output_frames])
                if OUTPUT in wanted_layers:
                    frames += output_frames
                if self._gives_coactivation(wanted_layers):
                    coactivation = self._coactivation(layers, stores, torch.cat(val_logits))
            for done, layer in enumerate(layers, 1):
                features = stores.pop(0).values[:row_count]  # popped, so that each layer's memory is freed after it
                frames += self._probe(layer, features, wanted, predicted)
                if layer.name in compact_widths:
                    compacted[layer.name] = compact(features, self.targets.parts, compact_widths[layer.name], device)
                progress(FORWARD_SHARE + (1 - FORWARD_SHARE) * done / len(layers))
        return Measurement(frames, coactivation, capture.precision_used, compacted)

    def _capture(self, layers: Sequence[Layer]) -> Capture:
        subject = self.subject
        try_bfloat16 = self.options.precision == "auto" and gains_from_bfloat16(subject.device)
        inputs = each_tensor(self._trial_batch, lambda tensor: tensor.to(subject.device, copy=True))
        return tuned(Capture(subject.model.module, layers, subject.device), inputs, try_bfloat16)

    @cached_property
    def _trial_batch(self) -> Inputs:
        return trial_batch(self.subject.data, min(self.batch_size, SMALLEST_BATCH))

    def _forward(
        self,
        capture: Capture,
        stores: list[FeatureStore],
        outputs: OutputScores | None,
        progress: Callable[[float], None],
    ) -> list[torch.Tensor]:
        """The logits of the samples on which neurons are correlated. On the way it fills the stores and the outputs."""
        data = self.subject.data
        device = self.subject.device
        train_count = len(data.train.ids)
        stride = self._coactivation_stride
        row_of_sample = torch.from_numpy(self.targets.row_of_each_sample(self._sample_count)).to(device)
        val_capture = held_out_capture(capture, data)
        batches = itertools.chain(
            data.train.batches(self.batch_size, device), data.val.batches(self.batch_size, device)
        )
        val_logits = []
        stop = 0
        for inputs in batches:
            start = stop
            stop += batch_length(inputs)
            if stop > self._sample_count:
                break
            is_held_out = start >= train_count
            scores, features = val_capture(inputs) if is_held_out else capture(inputs)
            rows = row_of_sample[start:stop]
            for store, values in zip(stores, features, strict=True):
                store.put(rows, values)
            if scores is not None and outputs is not None:
                logits = self.subject.outputs.logits(scores)
                outputs.add(logits, rows)
                if is_held_out:
                    first_on_stride = (train_count - start) % stride
                    val_logits.append(logits[first_on_stride::stride].clone())
            progress(stop / self._sample_count)
        if stop != self._sample_count:
            raise AtlasError("The dataset changed its length between two readings. Give one that stays the same.")
        return val_logits

    def _probe(
        self, layer: Layer, features: torch.Tensor, wanted: Sequence[FrameKey], predicted: torch.Tensor | None
    ) -> list[Frame]:
        """The frames that are wanted of this layer."""
        probes = dict.fromkeys((key.lam or 0.0, key.seed) for key in wanted if key.layer == layer.name)
        if not probes:
            return []
        stands_in_for_output = predicted is None and layer == self.layers[-1]
        targets = self.targets.with_fitting_split() if stands_in_for_output else self.targets
        fitter = Fitter(targets, wanted[0].epoch, predicted, self.subject.device)
        return fitter.frames(layer.name, str(layer.pooling), features, probes, self._adam(layer), self.options.control)

    def _gives_coactivation(self, wanted_layers: set[str]) -> bool:
        """Whether this pass has every layer, and outputs that are the targets' classes."""
        every_layer = {OUTPUT, *(layer.name for layer in self.layers)}
        return bool(self.layers) and self.targets.name is None and wanted_layers >= every_layer

    def _coactivation(self, layers: list[Layer], stores: list[FeatureStore], logits: torch.Tensor) -> Coactivation:
        rows = torch.arange(self.targets.splits["train"].stop, len(self.targets.order), self._coactivation_stride)
        activations: dict[str, np.ndarray] = {}
        for layer, store in zip(layers, stores, strict=True):
            held_out = chunks(store.values, store.values.device, rows=rows)
            means = [chunk.unflatten(1, (layer.neurons, -1)).mean(2) for _, chunk in held_out]
            activations[layer.name] = torch.cat(means).cpu().numpy()
        # What all class scores share means nothing to softmax, yet would link every output to every other.
        activations[OUTPUT] = (logits - logits.mean(1, keepdim=True)).cpu().numpy()
        return correlate_on(self.subject.device, activations)

    def _adam(self, layer: Layer) -> AdamSettings | None:
        """The paper's settings for this layer, with those that the user gave in their place."""
        if not self._follows_paper:
            return None
        if layer.pooling.kind == "class token":
            published = OF_CLASS_TOKENS
        else:
            deepest = len(self.layers) - 1
            relative_depth = self.layers.index(layer) / deepest if deepest else 1
            published = AdamSettings(rate_at(relative_depth))
        return replace(
            published,
            rate=self.options.probe_rate or published.rate,
            batch_size=self.options.probe_batch_size or published.batch_size,
            weight_decay=self.options.probe_weight_decay or 0.0,
        )


def held_out_capture(capture: Capture, data: Data) -> Capture:
    """In float32 for a loader's held-out samples: a training reports its accuracy on them, and ours is to equal it."""
    return replace(capture, precision="float32") if isinstance(data.val, BatchedSamples) else capture


def run_and_wait(capture: Capture, inputs: Inputs) -> None:
    """Run one batch, and return only when the device has finished it, so that it can be timed."""
    scores, features = capture(inputs)
    result = features[0] if scores is None else scores
    result.cpu()


def _flattened(layer: Layer) -> Layer:
    """The layer as the paper reads it: a feature map is flattened, and a transformer's class token stays as it is."""
    if layer.pooling.kind != "grid":
        return layer
    return replace(layer, pooling=replace(layer.pooling, kind="flatten"), features=math.prod(layer.shape))
