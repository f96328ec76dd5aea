"""A stand-in for a model in eval mode, whose convolutions do the work of the batch norms after them."""

import copy
from collections import Counter
from collections.abc import Callable, Collection
from contextlib import ExitStack
from dataclasses import dataclass
from typing import TypeVar

import torch
from torch import nn

from confusion_atlas.probing.packing import PackedConvolution, RemainingReLU
from confusion_atlas.probing.winograd import WinogradConvolution, suits_winograd

M = TypeVar("M", bound=nn.Module)


@dataclass
class _Pair:
    """A convolution and the batch norm after it. ``rectified`` says that the norm's output goes straight to a ReLU."""

    convolution: nn.Conv2d
    norm: nn.BatchNorm2d
    input_shape: torch.Size
    rectified: bool = False


@dataclass(frozen=True)
class _Call:
    """``output_version`` is torch's count of the changes that had been made to ``output`` in place on return."""

    module: nn.Module
    arguments: tuple[torch.Tensor, ...]
    output: torch.Tensor
    output_version: int


def folded(model: nn.Module, run: Callable[[], object], probed: Collection[str], packed: bool = False) -> nn.Module:
    """A copy of the model with its batch norms folded, or the model itself if it has none that can be.

    ``run`` calls the model once. ``probed`` modules keep their outputs, and ``packed`` asks for the convolutions that
    are quicker on x86. The result has to be checked against the model: a convolution's output may be used twice, or
    changed in place on its way, and hooks do not show that.
    """
    probed_modules = {model.get_submodule(name) for name in probed}
    stand_ins: dict[nn.Module, nn.Module] = {}
    for pair in _find_pairs(model, run):
        if pair.convolution not in probed_modules:
            fused = _fused(pair.convolution, pair.norm)
            stand_ins[pair.convolution] = _packed(fused, pair) if packed else fused
            stand_ins[pair.norm] = nn.Identity()
    if not stand_ins:
        return model
    if packed:
        for module in model.modules():
            if isinstance(module, nn.ReLU) and _is_plain(module):
                stand_ins[module] = RemainingReLU(inplace=True)
    return _stand_in(model, stand_ins)


def _stand_in(module: nn.Module, stand_ins: dict[nn.Module, nn.Module]) -> nn.Module:
    """The module's stand-in. One that has none yet gets a copy, which holds the stand-ins of its submodules.

    As a closure this would be a cycle, and hold each checkpoint's copy until Python's rare full collection.
    """
    if module not in stand_ins:
        stand_ins[module] = _shallow_copy(module)
        for name, submodule in module._modules.items():
            if submodule is not None:
                stand_ins[module]._modules[name] = _stand_in(submodule, stand_ins)
    return stand_ins[module]


def _find_pairs(model: nn.Module, run: Callable[[], object]) -> list[_Pair]:
    """Each batch norm that is given the output of the convolution before it, where both are called only once."""
    calls: Counter[nn.Module] = Counter()
    pairs: list[_Pair] = []
    previous: _Call | None = None

    def on_output(module: nn.Module, arguments: tuple[torch.Tensor, ...], output: torch.Tensor) -> None:
        nonlocal previous
        calls[module] += 1
        if previous and arguments and arguments[0] is previous.output:
            if isinstance(module, nn.BatchNorm2d) and isinstance(previous.module, nn.Conv2d) and previous.arguments:
                pairs.append(_Pair(previous.module, module, previous.arguments[0].shape))
            elif isinstance(module, nn.ReLU) and pairs and previous.module is pairs[-1].norm:
                # The ReLU is one change in place. With another, a shortcut was added in between.
                pairs[-1].rectified = output._version == previous.output_version + 1
        previous = _Call(module, arguments, output, output._version)

    plain_modules = [module for module in model.modules() if _is_plain(module)]
    with ExitStack() as hooks:
        for module in plain_modules:
            hooks.enter_context(module.register_forward_hook(on_output))
        run()
    return [pair for pair in pairs if calls[pair.convolution] == calls[pair.norm] == 1]


def _is_plain(module: nn.Module) -> bool:
    """Whether it is exactly torch's convolution, batch norm with running statistics, or ReLU in place.

    A subclass or a hook may do more, as timm's norms with an activation do.
    """
    if module._forward_hooks or module._forward_pre_hooks:
        return False
    if type(module) is nn.ReLU:
        return module.inplace
    return type(module) is nn.Conv2d or (type(module) is nn.BatchNorm2d and module.running_mean is not None)


def _fused(convolution: nn.Conv2d, norm: nn.BatchNorm2d) -> nn.Conv2d:
    """One convolution that does what both do."""
    assert norm.running_mean is not None and norm.running_var is not None
    weight, bias = nn.utils.fuse_conv_bn_weights(
        convolution.weight, convolution.bias, norm.running_mean, norm.running_var, norm.eps, norm.weight, norm.bias
    )
    weight.data = weight.data.contiguous(memory_format=torch.channels_last)
    fused = _shallow_copy(convolution)
    fused._parameters.update(weight=weight, bias=bias)
    return fused


def _packed(fused: nn.Conv2d, pair: _Pair) -> nn.Module:
    """The quickest form of the convolution on x86."""
    if fused.padding_mode != "zeros" or isinstance(fused.padding, str):
        return fused
    if suits_winograd(fused, pair.input_shape):
        return WinogradConvolution(fused)
    return PackedConvolution(fused, pair.input_shape, pair.rectified)


def _shallow_copy(module: M) -> M:
    """A copy that shares the weights, and can be given others."""
    copied = copy.copy(module)
    for name, value in vars(module).items():
        if isinstance(value, dict):  # its parameters, buffers, submodules and hooks
            vars(copied)[name] = copy.copy(value)
    return copied
