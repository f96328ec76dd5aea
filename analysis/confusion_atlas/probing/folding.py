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
    """``shape`` is the convolution's input's. ``rectified`` says that the norm's output goes straight into a ReLU."""

    convolution: nn.Conv2d
    norm: nn.BatchNorm2d
    shape: torch.Size
    rectified: bool = False


def folded(model: nn.Module, run: Callable[[], object], probed: Collection[str], packed: bool = False) -> nn.Module:
    """``run`` calls the model once. The model is left alone, and the result has to be checked against it.

    A convolution's output may be used twice, or changed in place on its way, and hooks do not show that.
    """
    kept, twins = {model.get_submodule(name) for name in probed}, dict[nn.Module, nn.Module]()
    for pair in _pairs(model, run):
        if pair.convolution not in kept:
            merged = _merged(pair.convolution, pair.norm)
            twins[pair.convolution] = _packed(merged, pair) if packed else merged
            twins[pair.norm] = nn.Identity()
    if packed and twins:
        twins |= {own: RemainingReLU(True) for own in model.modules() if isinstance(own, nn.ReLU) and _is_plain(own)}
    return _twin(model, twins) if twins else model


def _twin(module: nn.Module, twins: dict[nn.Module, nn.Module]) -> nn.Module:
    """Not a closure, which would be a cycle, and hold each checkpoint's copy until Python's rare full collection."""
    if module not in twins:
        twins[module] = own = _shell(module)
        own._modules.update({name: _twin(part, twins) for name, part in module._modules.items() if part is not None})
    return twins[module]


def _pairs(model: nn.Module, run: Callable[[], object]) -> list[_Pair]:
    """Each batch norm that is given the output of the convolution before it, where both are called only once."""
    calls, pairs = Counter[nn.Module](), list[_Pair]()
    last: tuple[nn.Module, tuple[torch.Tensor, ...], torch.Tensor, int] | None = None

    def see(module: nn.Module, arguments: tuple[torch.Tensor, ...], output: torch.Tensor) -> None:
        nonlocal last
        calls[module] += 1
        if last and arguments and arguments[0] is last[2]:
            before, given, _, version = last
            if isinstance(module, nn.BatchNorm2d) and isinstance(before, nn.Conv2d) and given:
                pairs.append(_Pair(before, module, given[0].shape))
            elif isinstance(module, nn.ReLU) and pairs and before is pairs[-1].norm:
                pairs[-1].rectified = output._version == version + 1  # or a shortcut was added in place as well
        last = module, arguments, output, output._version

    with ExitStack() as hooks:
        for module in list(filter(_is_plain, model.modules())):
            hooks.enter_context(module.register_forward_hook(see))
        run()
    return [pair for pair in pairs if calls[pair.convolution] == calls[pair.norm] == 1]


def _is_plain(module: nn.Module) -> bool:
    """A subclass or a hook may do more, as timm's norms with an activation do."""
    if module._forward_hooks or module._forward_pre_hooks:
        return False
    if type(module) is nn.ReLU:
        return module.inplace
    return type(module) is nn.Conv2d or (type(module) is nn.BatchNorm2d and module.running_mean is not None)


def _merged(convolution: nn.Conv2d, norm: nn.BatchNorm2d) -> nn.Conv2d:
    assert norm.running_mean is not None and norm.running_var is not None
    weight, bias = nn.utils.fuse_conv_bn_weights(
        convolution.weight, convolution.bias, norm.running_mean, norm.running_var, norm.eps, norm.weight, norm.bias
    )
    weight.data = weight.data.contiguous(memory_format=torch.channels_last)
    merged = _shell(convolution)
    merged._parameters.update(weight=weight, bias=bias)
    return merged


def _packed(merged: nn.Conv2d, pair: _Pair) -> nn.Module:
    if merged.padding_mode != "zeros" or isinstance(merged.padding, str):
        return merged
    if suits_winograd(merged, pair.shape):
        return WinogradConvolution(merged)
    return PackedConvolution(merged, pair.shape, pair.rectified)


def _shell(module: M) -> M:
    """A copy that shares the weights, and can be given others."""
    own = copy.copy(module)
    vars(own).update({name: copy.copy(held) for name, held in vars(module).items() if isinstance(held, dict)})
    return own
