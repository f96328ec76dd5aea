"""One forward pass that yields the model's output and every probed layer, pooled inside the hook."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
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
    """One call of one module. ``name`` is the module's, with ``#2`` for the second of several calls."""

    name: str
    module: str
    call: int
    shape: tuple[int, ...]
    pooling: Pooling
    features: int

    @property
    def neurons(self) -> int:
        """Its channels. The features of one channel lie side by side."""
        return self.shape[self.pooling.channel_axis - 1]


@contextmanager
def evaluating(model: nn.Module) -> Iterator[None]:
    """Eval mode without gradients or TF32. Each module's own mode is put back afterwards.

    A module may do more in ``train()`` than set a flag. LeViT's drops a cache of its weights, so it is called on
    both sides. loralib's takes an adapter out of its weights again, with rounding, so those are put back too.
    """
    modes = [(module, module.training) for module in model.modules()]
    special = [module for module, _ in modes if type(module).train is not nn.Module.train]
    weights = [(own, own.detach().clone(), own.requires_grad) for part in special for own in part.parameters(False)]
    try:
        model.train()
        model.eval()
        with torch.no_grad(), full_float32():
            yield
    finally:
        model.train()
        for module, training in modes:
            if module.training != training:
                module.train(training)
            module.training = training
        for own, values, learns in weights:
            own.requires_grad_(learns).data.copy_(values)


@contextmanager
def watching(model: nn.Module, names: Iterable[str], see: Callable[[str, object], None]) -> Iterator[None]:
    """Call ``see(name, output)`` as each named module returns."""

    def hook(name: str, module: nn.Module, arguments: object, output: object) -> None:
        see(name, output)

    with ExitStack() as hooks:
        for name in names:
            hooks.enter_context(model.get_submodule(name).register_forward_hook(partial(hook, name)))
        yield


def run_model(model: nn.Module, inputs: Inputs) -> torch.Tensor | None:
    """The model's class scores, or ``None`` for a backbone that gives none."""
    precision = next((own.dtype for own in model.parameters() if own.is_floating_point()), torch.float32)

    def cast(values: torch.Tensor) -> torch.Tensor:
        return values.to(precision) if values.is_floating_point() else values

    inputs = {name: cast(values) for name, values in inputs.items()} if isinstance(inputs, Mapping) else cast(inputs)
    output = model(**inputs) if isinstance(inputs, Mapping) else model(inputs)
    if isinstance(output, Mapping) and "logits" in output:
        output = output["logits"]
    scores = first_tensor(output)
    if scores is None or scores.ndim == 0 or any(size != 1 for size in scores.shape[2:]):
        return None
    scores = scores.reshape(len(scores), -1).float()
    return torch.cat([torch.zeros_like(scores), scores], 1) if scores.shape[1] == 1 else scores


def padding_mask(model: nn.Module, inputs: Inputs) -> torch.Tensor | None:
    if isinstance(inputs, Mapping):
        return inputs.get("attention_mask")
    if inputs.is_floating_point():
        return None
    embedding = next((part for part in model.modules() if isinstance(part, nn.Embedding)), None)
    return None if embedding is None or embedding.padding_idx is None else inputs != embedding.padding_idx


def batch_length(inputs: Inputs) -> int:
    return len(next(iter(inputs.values())) if isinstance(inputs, Mapping) else inputs)


def batch_rows(inputs: Inputs, rows: slice) -> Inputs:
    return {name: value[rows] for name, value in inputs.items()} if isinstance(inputs, Mapping) else inputs[rows]


@dataclass
class Capture:
    """``largest_batch`` halves whenever the device runs out of memory, and stays there."""

    model: nn.Module
    layers: Sequence[Layer]
    device: torch.device
    precision: Literal["float32", "tf32", "bfloat16"] = "float32"
    channels_last: bool = False
    largest_batch: int = 1 << 30

    def __call__(self, inputs: Inputs) -> tuple[torch.Tensor | None, list[torch.Tensor]]:
        """The class scores, and each layer's (samples, features) tensor. Call it while ``evaluating``."""
        size = batch_length(inputs)
        while size <= self.largest_batch:
            try:
                return self._once(inputs)
            except torch.OutOfMemoryError:
                if size == 1:
                    raise AtlasError(
                        f"One sample does not fit in the memory of {self.device}. Use --device cpu."
                    ) from None
                self.largest_batch = (size + 1) // 2
        step = self.largest_batch
        parts = [self(batch_rows(inputs, slice(start, start + step))) for start in range(0, size, step)]
        scores = [part for part, _ in parts if part is not None]
        return torch.cat(scores) if scores else None, [torch.cat(f) for f in zip(*(f for _, f in parts), strict=True)]

    def _once(self, inputs: Inputs) -> tuple[torch.Tensor | None, list[torch.Tensor]]:
        wanted = {(layer.module, layer.call): layer for layer in self.layers}
        mask = padding_mask(self.model, inputs)
        calls: Counter[str] = Counter()
        pooled: dict[str, torch.Tensor] = {}

        def see(module: str, output: object) -> None:
            calls[module] += 1
            layer, values = wanted.get((module, calls[module])), first_tensor(output)
            if layer is not None and values is not None:
                pooled[layer.name] = layer.pooling(values, mask)

        if self.channels_last and isinstance(inputs, torch.Tensor):
            inputs = inputs.contiguous(memory_format=torch.channels_last)
        autocast = torch.autocast(self.device.type, torch.bfloat16, enabled=self.precision == "bfloat16")
        with (
            watching(self.model, {layer.module for layer in self.layers}, see),
            autocast,
            tf32(self.precision == "tf32"),
        ):
            scores = run_model(self.model, inputs)
        if skipped := [layer.name for layer in self.layers if layer.name not in pooled]:
            raise AtlasError(f"The model does not call {skipped[0]} for every batch. Probe another layer.")
        return scores, [pooled[layer.name] for layer in self.layers]
