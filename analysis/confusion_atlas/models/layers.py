"""Listing the layers that a model really calls, and choosing among them."""

from collections import Counter
from collections.abc import Mapping, Sequence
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
SCRIPTED_NOTE = (
    "The model is TorchScript, which runs no hooks, so its output can be recorded and none of its layers. "
    "To probe those, give the module that it was made from."
)


def trace_layers(model: nn.Module, inputs: Inputs) -> tuple[list[Layer], int | None]:
    """Every call that can be probed, in the order of returning, and the number of class scores."""
    modules = {name: module for name, module in model.named_modules() if name and not is_scripted(module)}
    sample = first_tensor(inputs)
    assert sample is not None
    aspect = sample.shape[2] / sample.shape[3] if sample.ndim == 4 else 1.0
    mask, class_token = padding_mask(model, inputs), _has_class_token(model, inputs)
    calls: Counter[str] = Counter()
    found = []
    after_convolution = False

    def see(name: str, output: object) -> None:
        nonlocal after_convolution
        calls[name] += 1
        if any(True for _ in modules[name].parameters(recurse=False)):
            after_convolution = isinstance(modules[name], nn.Conv1d | nn.BatchNorm1d)
        if (values := first_tensor(output)) is None:
            return
        if pooling := choose_pooling(values, batch_length(inputs), aspect, after_convolution, class_token):
            shape = tuple(size for axis, size in enumerate(values.shape) if axis != pooling.batch_axis)
            found.append((name, calls[name], shape, pooling, pooling(values, mask).shape[1]))

    with evaluating(model), watching(model, modules, see):
        scores = run_model(model, inputs)
    # "output" is the name of the model's own predictions, so a module of that name is always numbered.
    layers = [Layer(f"{n}#{call}" if calls[n] > 1 or n == OUTPUT else n, n, call, *rest) for n, call, *rest in found]  # type: ignore[arg-type]
    return layers, None if scores is None else scores.shape[1]


def is_scripted(module: nn.Module) -> bool:
    """TorchScript runs its modules without their hooks."""
    return isinstance(module, torch.jit.ScriptModule)


def _has_class_token(model: nn.Module, inputs: Inputs) -> bool:
    if isinstance(inputs, Mapping) and "input_ids" in inputs:
        return len(inputs["input_ids"][:, 0].unique()) == 1
    return any(name.endswith(("cls_token", "class_token", "class_embedding")) for name, _ in model.named_parameters())


def select_layers(model: nn.Module, layers: Sequence[Layer], patterns: Sequence[str]) -> list[Layer]:
    """The layers that ``patterns`` name. A ``*`` matches within one part of a dotted name."""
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

    Starting from the model's own parts, the heaviest is opened until stages or repeated blocks show.
    """
    spatial = any(len(layer.shape) > 1 for layer in layers)
    usable = [
        layer
        for layer in layers
        if _computes(model.get_submodule(layer.module))
        and (len(layer.shape) > 1 if spatial else layer.shape != layers[-1].shape)
    ] or list(layers)
    if not usable:
        raise AtlasError("The model has no submodule whose output could be probed. Build it from torch.nn modules.")

    def size(layer: Layer) -> int:
        return sum(parameter.numel() for parameter in model.get_submodule(layer.module).parameters())

    def inside(layer: Layer) -> list[Layer]:
        return [other for other in usable if other.module.startswith(layer.module + ".")]

    spine = _outermost(usable)
    while True:
        composite = [layer for layer in spine if inside(layer)]
        heaviest = max(composite, key=size, default=None)
        if heaviest is not None:
            kind = type(model.get_submodule(heaviest.module))
            blocks = [layer for layer in composite if type(model.get_submodule(layer.module)) is kind]
            alike = len(blocks) == 2 and blocks[0].shape == blocks[1].shape and size(blocks[0]) == size(blocks[1])
            if len(blocks) >= 3 or alike:
                stages = _stage_ends(blocks)
                return _spread(stages if len(stages) >= 3 and len(blocks) > DEFAULT_COUNT else blocks)
        if heaviest is None or len(_stage_ends(spine)) >= 3:
            stages = _stage_ends(spine)
            return _spread(stages if len(stages) >= 2 else spine)
        opened = {*spine, *_outermost(inside(heaviest))} - {heaviest}
        spine = [layer for layer in usable if layer in opened]


def _computes(module: nn.Module) -> bool:
    """False for pooling, dropout and reshaping."""
    return any(True for _ in module.parameters()) or type(module).__module__ == torch.nn.ReLU.__module__


def _outermost(layers: Sequence[Layer]) -> list[Layer]:
    modules = {layer.module for layer in layers}
    return [layer for layer in layers if not any(layer.module.startswith(other + ".") for other in modules)]


def _stage_ends(layers: Sequence[Layer]) -> list[Layer]:
    return [list(same)[-1] for _, same in groupby(layers, key=lambda layer: layer.shape)]


def _spread(layers: Sequence[Layer]) -> list[Layer]:
    if len(layers) <= DEFAULT_COUNT + 1:
        return list(layers)
    return [layers[index] for index in np.linspace(0, len(layers) - 1, DEFAULT_COUNT).round().astype(int)]
