"""One forward pass that yields the model's output and every probed layer, pooled inside the hook."""

import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import partial
from typing import Literal

import torch
from torch import nn

from confusion_atlas.probing.float32 import full_float32, tf32
from confusion_atlas.probing.pooling import Pooling, first_tensor
from confusion_atlas.values.errors import AtlasError

Inputs = torch.Tensor | Mapping[str, torch.Tensor]


@dataclass(frozen=True)
class Layer:
    """One call of one module. ``name`` is the module's, with ``#2`` for the second of several calls.

    ``shape`` is that of one sample's output, and ``features`` the number of values that ``pooling`` leaves of it.
    """

    name: str
    module: str
    call: int
    shape: tuple[int, ...]
    pooling: Pooling
    features: int

    @property
    def neurons(self) -> int:
        """The number of its channels. The features of one channel lie side by side."""
        return self.shape[self.pooling.channel_axis - 1]


@contextmanager
def evaluating(model: nn.Module) -> Iterator[None]:
    """Eval mode without gradients, TF32 or compiled graphs. Each module's own mode is put back afterwards.

    A module may do more in ``train()`` than set a flag. LeViT's drops a cache of its weights, so it is called on
    both sides. loralib's takes an adapter out of its weights again, with rounding, so those are put back too.
    """
    modes = [(module, module.training) for module in model.modules()]
    saved_parameters = [
        (parameter, parameter.detach().clone(), parameter.requires_grad)
        for module in model.modules()
        if type(module).train is not nn.Module.train
        for parameter in module.parameters(recurse=False)
    ]
    try:
        model.train()
        model.eval()
        with torch.no_grad(), full_float32(), _uncompiled():
            yield
    finally:
        model.train()
        for module, training in modes:
            if module.training != training:
                module.train(training)
            module.training = training
        for parameter, values, requires_grad in saved_parameters:
            parameter.requires_grad_(requires_grad)
            parameter.data.copy_(values)


def _uncompiled() -> AbstractContextManager[object]:
    """A context in which compiled modules run as they were written, since a compiled graph skips new hooks."""
    if "torch._dynamo" not in sys.modules:  # so nothing is compiled, and importing it would take a second
        return nullcontext()
    return torch.compiler.set_stance("force_eager")


@contextmanager
def watching(model: nn.Module, names: Iterable[str], on_output: Callable[[str, object], None]) -> Iterator[None]:
    """Call ``on_output(name, output)`` as each named module returns."""

    def hook(name: str, module: nn.Module, arguments: object, output: object) -> None:
        on_output(name, output)

    with ExitStack() as hooks:
        for name in names:
            hooks.enter_context(model.get_submodule(name).register_forward_hook(partial(hook, name)))
        yield


def run_model(model: nn.Module, inputs: Inputs) -> torch.Tensor | None:
    """The model's (samples, classes) scores, or ``None`` for a backbone that gives none.

    A single score is for the second of two classes, so a column of zeros is put before it.
    """
    dtype = next((weight.dtype for weight in model.parameters() if weight.is_floating_point()), torch.float32)

    def cast(values: torch.Tensor) -> torch.Tensor:
        return values.to(dtype) if values.is_floating_point() else values

    if isinstance(inputs, Mapping):
        output = model(**{name: cast(values) for name, values in inputs.items()})
    else:
        output = model(cast(inputs))
    if isinstance(output, Mapping) and "logits" in output:
        output = output["logits"]
    scores = first_tensor(output)
    if scores is None or scores.ndim == 0 or any(size != 1 for size in scores.shape[2:]):
        return None
    scores = scores.reshape(len(scores), -1).float()
    if scores.shape[1] == 1:
        return torch.cat([torch.zeros_like(scores), scores], 1)
    return scores


def padding_mask(model: nn.Module, inputs: Inputs) -> torch.Tensor | None:
    """(samples, tokens), and 0 at padding. It is ``None`` unless the inputs or the model's embedding tell of any."""
    if isinstance(inputs, Mapping):
        return inputs.get("attention_mask")
    if inputs.is_floating_point():
        return None
    embedding = next((module for module in model.modules() if isinstance(module, nn.Embedding)), None)
    if embedding is None or embedding.padding_idx is None:
        return None
    return inputs != embedding.padding_idx


def batch_length(inputs: Inputs) -> int:
    """The number of samples."""
    tensor = next(iter(inputs.values())) if isinstance(inputs, Mapping) else inputs
    return len(tensor)


def batch_rows(inputs: Inputs, rows: slice) -> Inputs:
    """The inputs of those samples."""
    if isinstance(inputs, Mapping):
        return {name: values[rows] for name, values in inputs.items()}
    return inputs[rows]


def _is_out_of_memory(error: RuntimeError) -> bool:
    """CUDA's allocator has a class of error for it, and that of MPS only a message."""
    return isinstance(error, torch.OutOfMemoryError) or "MPS backend out of memory" in str(error)


@dataclass
class Capture:
    """Runs a model, and pools its ``layers``. ``largest_batch`` halves whenever the device runs out of memory."""

    model: nn.Module
    layers: Sequence[Layer]
    device: torch.device
    precision: Literal["float32", "tf32", "bfloat16"] = "float32"
    channels_last: bool = False
    largest_batch: int = sys.maxsize
    _autocast_dtype: torch.dtype | None = field(default=None, init=False)

    @property
    def precision_used(self) -> str:
        """What the passes so far ran in. A model may have other weights than float32, or an autocast of its own."""
        weight_counts: Counter[torch.dtype] = Counter()
        for weight in self.model.parameters():
            if weight.is_floating_point():
                weight_counts[weight.dtype] += weight.numel()
        dtype = self._autocast_dtype or max(weight_counts, key=weight_counts.__getitem__, default=torch.float32)
        return self.precision if dtype == torch.float32 else str(dtype).removeprefix("torch.")

    def __call__(self, inputs: Inputs) -> tuple[torch.Tensor | None, list[torch.Tensor]]:
        """The class scores, and each layer's (samples, features) tensor. Call it while ``evaluating``."""
        samples = batch_length(inputs)
        if samples <= self.largest_batch:
            try:
                return self._in_one_pass(inputs)
            except RuntimeError as error:
                if not _is_out_of_memory(error):
                    raise
                if samples == 1:
                    raise AtlasError(
                        f"One sample does not fit in the memory of {self.device}. Use --device cpu."
                    ) from None
                self.largest_batch = (samples + 1) // 2
        return self._in_parts(inputs, self.largest_batch)

    def _in_parts(self, inputs: Inputs, size: int) -> tuple[torch.Tensor | None, list[torch.Tensor]]:
        scores_of_parts = []
        features_of_parts = []
        for start in range(0, batch_length(inputs), size):
            scores, features = self(batch_rows(inputs, slice(start, start + size)))
            features_of_parts.append(features)
            if scores is not None:
                scores_of_parts.append(scores)
        all_scores = torch.cat(scores_of_parts) if scores_of_parts else None
        return all_scores, [torch.cat(parts_of_layer) for parts_of_layer in zip(*features_of_parts, strict=True)]

    def _in_one_pass(self, inputs: Inputs) -> tuple[torch.Tensor | None, list[torch.Tensor]]:
        layer_of_call = {(layer.module, layer.call): layer for layer in self.layers}
        mask = padding_mask(self.model, inputs)
        calls: Counter[str] = Counter()
        pooled: dict[str, torch.Tensor] = {}

        def pool(module: str, output: object) -> None:
            calls[module] += 1
            if torch.is_autocast_enabled(self.device.type):
                self._autocast_dtype = torch.get_autocast_dtype(self.device.type)
            layer = layer_of_call.get((module, calls[module]))
            values = first_tensor(output)
            if layer is not None and values is not None:
                pooled[layer.name] = layer.pooling(values, mask)

        if self.channels_last and isinstance(inputs, torch.Tensor):
            inputs = inputs.contiguous(memory_format=torch.channels_last)
        with (
            watching(self.model, {layer.module for layer in self.layers}, pool),
            torch.autocast(self.device.type, torch.bfloat16, enabled=self.precision == "bfloat16"),
            tf32(self.precision == "tf32"),
        ):
            scores = run_model(self.model, inputs)
        for layer in self.layers:
            if layer.name not in pooled:
                raise AtlasError(f"The model does not call {layer.name} for every batch. Probe another layer.")
        return scores, [pooled[layer.name] for layer in self.layers]
