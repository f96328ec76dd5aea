"""Each sample's embedding by a pretrained model."""

from collections.abc import Callable
from dataclasses import replace

import torch

from confusion_atlas.datasets.samples import Data
from confusion_atlas.models.factories import Model
from confusion_atlas.models.layers import default_layers
from confusion_atlas.pipeline.subject import device_of, first_batch, traced
from confusion_atlas.probing.capture import Capture, Layer, evaluating
from confusion_atlas.probing.tuning import gains_from_bfloat16, tuned
from confusion_atlas.values.errors import AtlasError

CPU_BATCH_SIZE = 16
"""A small batch stays in the processor's cache."""
ACCELERATOR_BATCH_SIZE = 256
"""A batch that does not fit is halved."""


def embedding_layer(model: Model, data: Data) -> Layer:
    """The end of the model's deepest stage, after the normalisation that may follow it.

    A text's tokens are averaged, which is how sentence encoders are trained to be read.
    """
    layers, _ = traced(model, data)
    deepest_stage = default_layers(model.module, layers)[-1]
    last = [layer for layer in layers if layer.shape == deepest_stage.shape][-1]
    if model.tokenizer is None:
        return last
    return replace(last, pooling=replace(last.pooling, kind="mean"))


def embed(model: Model, data: Data, progress: Callable[[float], None]) -> torch.Tensor:
    """The embeddings of the training samples and then of the held-out ones, shaped (samples, width)."""
    device = device_of(model)
    layer = embedding_layer(model, data)
    batch_size = CPU_BATCH_SIZE if device.type == "cpu" else ACCELERATOR_BATCH_SIZE
    embeddings = torch.empty(len(data.train.ids) + len(data.val.ids), layer.features)
    done = 0
    with evaluating(model.module):
        capture = tuned(Capture(model.module, [layer], device), first_batch(model, data), gains_from_bfloat16(device))
        for samples in (data.train, data.val):
            for inputs in samples.batches(batch_size, device):
                _, (batch,) = capture(inputs)
                embeddings[done : done + len(batch)] = batch
                done += len(batch)
                progress(done / len(embeddings))
    if not embeddings.isfinite().all():
        raise AtlasError(f"The model's layer {layer.name} gives NaN or infinite values. Give another --model.")
    return embeddings
