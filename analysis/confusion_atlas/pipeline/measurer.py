"""Measuring the weights that a model holds now: one forward pass, then every wanted probe."""

import itertools
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch

from confusion_atlas.datasets.batched import BatchedSamples
from confusion_atlas.datasets.images import ImageSamples
from confusion_atlas.pipeline.coactivations import correlate_on
from confusion_atlas.pipeline.feature_stores import Budget, FeatureStore, plan_budget
from confusion_atlas.pipeline.output_scores import OutputScores
from confusion_atlas.pipeline.probes import Fitter
from confusion_atlas.pipeline.subject import Subject, first_batch
from confusion_atlas.probing.adam import OF_CLASS_TOKENS, AdamSettings, rate_at
from confusion_atlas.probing.capture import Capture, Layer, batch_length, evaluating
from confusion_atlas.probing.coactivation import Coactivation
from confusion_atlas.probing.compaction import compact
from confusion_atlas.probing.tuning import gains_from_bfloat16, tuned
from confusion_atlas.values.errors import AtlasError
from confusion_atlas.values.features import CompactFeatures, kept_widths
from confusion_atlas.values.frames import OUTPUT, Frame, FrameKey

FORWARD_SHARE = 0.75
COACTIVATION_SAMPLES = 10_000
BATCH_VALUES = {"cpu": 2**21}
ACCELERATOR_BATCH_VALUES = 2**27


@dataclass(frozen=True)
class Measurement:
    frames: list[Frame]
    coactivation: Coactivation | None
    precision: str
    features: dict[str, CompactFeatures]


class Measurer:
    def __init__(self, subject: Subject) -> None:
        self.subject, self.options, self.targets = subject, subject.options, subject.targets
        self.flattened = self.options.recipe == "paper"
        self.layers = [_flattened(layer) if self.flattened else layer for layer in subject.layers]
        self.dtype = torch.bfloat16 if self.flattened else torch.float32
        # On a CPU, a batch whose largest activation stays in the cache is the fastest.
        largest = max((math.prod(layer.shape) for layer in subject.available), default=BATCH_VALUES["cpu"])
        if isinstance(images := subject.data.train, ImageSamples):  # which may be larger than any layer
            largest = max(largest, math.prod(images.pixels.shape[1:]))
        values = BATCH_VALUES.get(subject.device.type, ACCELERATOR_BATCH_VALUES)
        self.batch_size = self.options.batch_size or min(max(values // largest, 16), 1024)

    def keys(self, epoch: int) -> list[FrameKey]:
        """Every frame that the options ask of one epoch."""
        probes = itertools.product(self.layers, self.options.lambdas, self.targets.splits, range(self.options.seeds))
        outputs = [FrameKey(epoch, OUTPUT, None, split) for split in self.targets.splits if self.subject.has_output]
        return list(dict.fromkeys(outputs + [FrameKey(epoch, layer.name, *rest) for layer, *rest in probes]))

    def budget(self) -> Budget:
        widths = [layer.features for layer in self.layers]
        allowed = self.options.memory_gb and self.options.memory_gb - self.subject.data.held_bytes / 1e9
        return plan_budget(len(self.targets.order), widths or [0], self.dtype, self.subject.device, allowed)

    def forward_seconds(self) -> float:
        """An estimate for one checkpoint, from the time that one batch takes."""
        subject = self.subject
        inputs = first_batch(subject.model, subject.data, self.batch_size)
        with evaluating(subject.model.module):
            capture = self._capture(self.layers)
            start = time.perf_counter()
            scores, features = capture(inputs)
            (features[0] if scores is None else scores).cpu()
        samples = len(subject.data.train.ids) + len(subject.data.val.ids)
        return (time.perf_counter() - start) * samples / batch_length(inputs)

    def measure(
        self,
        wanted: Sequence[FrameKey],
        progress: Callable[[float], None] = lambda share: None,
        keep_features: bool = False,
    ) -> Measurement:
        """``wanted`` are keys of one epoch."""
        targets, epoch = self.targets, wanted[0].epoch
        budget, device, rows = self.budget(), self.subject.device, len(targets.order)
        widths = kept_widths([layer.name for layer in self.layers], rows) if keep_features else {}
        layers = [layer for layer in self.layers if layer.name in {*widths, *(key.layer for key in wanted)}]
        stores = [FeatureStore(rows + 1, layer.features, self.dtype, budget, device) for layer in layers]
        with evaluating(self.subject.model.module), torch.autocast(device.type, enabled=False):
            capture = self._capture(layers)
            outputs = OutputScores(targets, device) if self.subject.has_output else None
            logits = self._forward(capture, stores, outputs, lambda share: progress(FORWARD_SHARE * share))
            frames, predicted, coactivation, compacted = [], None, None, {}
            if outputs is not None:
                frames = outputs.frames(epoch)
                predicted = torch.cat([torch.as_tensor(frame.predicted) for frame in frames])
                if OUTPUT not in (asked := {key.layer for key in wanted}):
                    frames = []
                elif targets.name is None and layers and asked >= {layer.name for layer in self.layers}:
                    coactivation = self._coactivation(layers, stores, torch.cat(logits))
            for done, layer in enumerate(layers, 1):
                features = stores.pop(0).values[:rows]
                if probes := dict.fromkeys((key.lam or 0.0, key.seed) for key in wanted if key.layer == layer.name):
                    stands_in = outputs is None and layer == self.layers[-1]
                    fitter = Fitter(targets.whole if stands_in else targets, epoch, predicted, device)
                    how = self._adam(layer), self.options.control
                    frames += fitter.frames(layer.name, str(layer.pooling), features, probes, *how)
                if layer.name in widths:
                    compacted[layer.name] = compact(features, targets.parts, widths[layer.name], device)
                progress(FORWARD_SHARE + (1 - FORWARD_SHARE) * done / len(layers))
        return Measurement(frames, coactivation, capture.precision, compacted)

    def _capture(self, layers: Sequence[Layer]) -> Capture:
        subject = self.subject
        reduce = self.options.precision == "auto" and gains_from_bfloat16(subject.device)
        trial = first_batch(subject.model, subject.data, min(self.batch_size, 16))
        return tuned(Capture(subject.model.module, layers, subject.device), trial, reduce)

    def _forward(
        self,
        capture: Capture,
        stores: list[FeatureStore],
        outputs: OutputScores | None,
        progress: Callable[[float], None],
    ) -> list[torch.Tensor]:
        """Fill the stores and the outputs. Gives the logits of the co-activation rows."""
        data, device = self.subject.data, self.subject.device
        slots = torch.from_numpy(self.targets.slots(len(data.train.ids) + len(data.val.ids))).to(device)
        val_logits, done = [], 0
        # A training reports its own accuracy on a loader's held-out samples, and ours is to equal it.
        exact = replace(capture, precision="float32") if isinstance(data.val, BatchedSamples) else capture
        for inputs in itertools.chain(*(part.batches(self.batch_size, device) for part in (data.train, data.val))):
            logits, features = (capture if done < len(data.train.ids) else exact)(inputs)
            rows = slots[done : done + batch_length(inputs)]
            done += batch_length(inputs)
            if done > len(slots):
                break
            for store, values in zip(stores, features, strict=True):
                store.put(rows, values)
            if logits is not None and outputs is not None:
                outputs.add(logits := self.subject.outputs.logits(logits), rows)
                if (before := done - len(rows) - len(data.train.ids)) >= 0:
                    val_logits.append(logits[-before % self._stride :: self._stride].clone())
            progress(done / len(slots))
        if done != len(slots):
            raise AtlasError("The dataset changed its length between two readings. Give one that stays the same.")
        return val_logits

    @property
    def _stride(self) -> int:
        return math.ceil(len(self.subject.data.val.ids) / COACTIVATION_SAMPLES)

    def _coactivation(self, layers: list[Layer], stores: list[FeatureStore], scores: torch.Tensor) -> Coactivation:
        activations: dict[str, np.ndarray] = {}
        for layer, store in zip(layers, stores, strict=True):
            features = store.values[self.targets.splits["train"].stop : len(self.targets.order) : self._stride]
            activations[layer.name] = features.unflatten(1, (layer.neurons, -1)).mean(2).float().cpu().numpy()
            store.release()
        # What all class scores share means nothing to softmax, yet would link every output to every other.
        activations[OUTPUT] = (scores - scores.mean(1, keepdim=True)).cpu().numpy()
        return correlate_on(self.subject.device, activations)

    def _adam(self, layer: Layer) -> AdamSettings | None:
        if not self.flattened:
            return None
        options, others = self.options, len(self.layers) - 1
        paper = AdamSettings(rate_at(self.layers.index(layer) / others if others else 1))
        paper = OF_CLASS_TOKENS if layer.pooling.kind == "class token" else paper
        return replace(
            paper,
            rate=options.probe_rate or paper.rate,
            batch_size=options.probe_batch_size or paper.batch_size,
            weight_decay=options.probe_weight_decay or 0.0,
        )


def _flattened(layer: Layer) -> Layer:
    """The paper flattens feature maps, and reads a transformer's class token as we do."""
    if layer.pooling.kind != "grid":
        return layer
    return replace(layer, pooling=replace(layer.pooling, kind="flatten"), features=math.prod(layer.shape))
