"""Listing the layers that a model really calls, and choosing among them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from itertools import groupby

import numpy as np
import torch
from torch import nn

from confusion_atlas.probing.capture import (
    Inputs,
    Layer,
    batch_length,
    evaluating,
    padding_mask,
    run_model,
    watching,
)
from confusion_atlas.probing.pooling import choose_pooling, first_tensor
from confusion_atlas.values.errors import AtlasError, unknown
from confusion_atlas.values.frames import OUTPUT

DEFAULT_COUNT = 4
"""The number of layers that are probed by default: as many as a ResNet has stages, which the paper probes."""
MIN_REPEATS = 3
"""So many blocks or stages are taken for a network's body. Two may just be a body and a head."""
SCRIPTED_NOTE = (
    "The model is TorchScript, which runs no hooks, so its output can be recorded and none of its layers. "
    "To probe those, give the module that it was made from."
)


def trace_layers(model: nn.Module, inputs: Inputs) -> tuple[list[Layer], int | None]:
    """Every call that can be probed, in the order of returning, and the number of class scores."""
    modules = {name: module for name, module in model.named_modules() if name and not is_scripted(module)}
    batch = first_tensor(inputs)
    assert batch is not None
    aspect = batch.shape[2] / batch.shape[3] if batch.ndim == 4 else 1.0
    mask = padding_mask(model, inputs)
    class_token = _has_class_token(model, inputs)
    calls: Counter[str] = Counter()
    layers = []
    after_convolution = False

    def on_output(name: str, output: object) -> None:
        nonlocal after_convolution
        calls[name] += 1
        if list(modules[name].parameters(recurse=False)):
            after_convolution = isinstance(modules[name], nn.Conv1d | nn.BatchNorm1d)
        values = first_tensor(output)
        if values is None:
            return
        pooling = choose_pooling(values, batch_length(inputs), aspect, after_convolution, class_token)
        if pooling is None:
            return
        shape = tuple(size for axis, size in enumerate(values.shape) if axis != pooling.batch_axis)
        features = pooling(values, mask).shape[1]
        layers.append(Layer(name, name, calls[name], shape, pooling, features))

    with evaluating(model), watching(model, modules, on_output):
        scores = run_model(model, inputs)
    for index, layer in enumerate(layers):
        # "output" is the name of the model's own predictions, so a module of that name is always numbered.
        if calls[layer.module] > 1 or layer.module == OUTPUT:
            layers[index] = replace(layer, name=f"{layer.module}#{layer.call}")
    return layers, None if scores is None else scores.shape[1]


def is_scripted(module: nn.Module) -> bool:
    """Whether it is TorchScript, which runs its modules without their hooks."""
    return isinstance(module, torch.jit.ScriptModule)


def _has_class_token(model: nn.Module, inputs: Inputs) -> bool:
    """Whether every text begins with the same token, or the model has a learnt one."""
    if isinstance(inputs, Mapping) and "input_ids" in inputs:
        return len(inputs["input_ids"][:, 0].unique()) == 1
    return any(name.endswith(("cls_token", "class_token", "class_embedding")) for name, _ in model.named_parameters())


def select_layers(model: nn.Module, layers: Sequence[Layer], patterns: Sequence[str]) -> list[Layer]:
    """The layers that ``patterns`` name, or else the default ones. ``*`` matches within a part of a dotted name."""
    if not layers and any(map(is_scripted, model.modules())):
        if patterns:
            raise AtlasError(SCRIPTED_NOTE)
        return []
    if not patterns:
        return default_layers(model, layers)
    chosen = set()
    for pattern in patterns:
        matches = {layer for layer in layers if _matches(layer.name, pattern) or _matches(layer.module, pattern)}
        if not matches and pattern in dict(model.named_modules()):
            raise AtlasError(
                f"The layer {pattern!r} is never called in a forward pass, or gives no values per sample. "
                "`--list-layers` shows those that can be probed."
            )
        if not matches:
            raise unknown("layer", pattern, (layer.name for layer in layers))
        chosen |= matches
    return [layer for layer in layers if layer in chosen]


def _matches(name: str, pattern: str) -> bool:
    return name.count(".") == pattern.count(".") and fnmatchcase(name, pattern)


def default_layers(model: nn.Module, layers: Sequence[Layer]) -> list[Layer]:
    """The end of each stage, or evenly spaced blocks where all have one shape.

    A stage is a series of layers of one shape. Starting from the model's own parts, the one with most parameters is
    replaced by its parts until stages or repeated blocks show.
    """
    usable = _hidden_layers(model, layers) or list(layers)
    if not usable:
        raise AtlasError("The model has no submodule whose output could be probed. Build it from torch.nn modules.")

    parts = _outermost(usable)
    while composite := [part for part in parts if _inside(part, usable)]:
        largest = max(composite, key=lambda part: _parameter_count(model, part))
        blocks = [part for part in composite if _module_type(model, part) is _module_type(model, largest)]
        if _are_repeated(model, blocks):
            stages = _stage_ends(blocks)
            has_stages = len(stages) >= MIN_REPEATS and len(blocks) > DEFAULT_COUNT
            return _evenly_spaced(stages if has_stages else blocks)
        if len(_stage_ends(parts)) >= MIN_REPEATS:
            break
        finer_parts = {*parts, *_outermost(_inside(largest, usable))} - {largest}
        parts = [layer for layer in usable if layer in finer_parts]
    stages = _stage_ends(parts)
    return _evenly_spaced(stages if len(stages) > 1 else parts)


def _hidden_layers(model: nn.Module, layers: Sequence[Layer]) -> list[Layer]:
    """Those that compute feature maps or tokens. In a model without any, those not shaped like its output."""
    computing = [layer for layer in layers if _computes(model.get_submodule(layer.module))]
    if any(len(layer.shape) > 1 for layer in layers):
        return [layer for layer in computing if len(layer.shape) > 1]
    return [layer for layer in computing if layer.shape != layers[-1].shape]


def _computes(module: nn.Module) -> bool:
    """Whether it has parameters or is an activation function. Pooling, dropout and reshaping are neither."""
    has_parameters = next(module.parameters(), None) is not None
    return has_parameters or type(module).__module__ == nn.modules.activation.__name__


def _are_repeated(model: nn.Module, blocks: Sequence[Layer]) -> bool:
    """Whether these blocks of one type are the network's body. Two are, if they have one shape and one size."""
    if len(blocks) == 2:
        first, second = blocks
        return first.shape == second.shape and _parameter_count(model, first) == _parameter_count(model, second)
    return len(blocks) >= MIN_REPEATS


def _module_type(model: nn.Module, layer: Layer) -> type:
    return type(model.get_submodule(layer.module))


def _parameter_count(model: nn.Module, layer: Layer) -> int:
    return sum(parameter.numel() for parameter in model.get_submodule(layer.module).parameters())


def _inside(outer: Layer, layers: Sequence[Layer]) -> list[Layer]:
    return [layer for layer in layers if layer.module.startswith(outer.module + ".")]


def _outermost(layers: Sequence[Layer]) -> list[Layer]:
    modules = {layer.module for layer in layers}
    return [layer for layer in layers if not any(layer.module.startswith(other + ".") for other in modules)]


def _stage_ends(layers: Sequence[Layer]) -> list[Layer]:
    return [list(stage)[-1] for _, stage in groupby(layers, key=lambda layer: layer.shape)]


def _evenly_spaced(layers: Sequence[Layer]) -> list[Layer]:
    """``DEFAULT_COUNT`` of them, with the first and the last. One more is kept, so that a VGG has its five stages."""
    if len(layers) <= DEFAULT_COUNT + 1:
        return list(layers)
    indices = np.linspace(0, len(layers) - 1, DEFAULT_COUNT).round().astype(int)
    return [layers[index] for index in indices]
