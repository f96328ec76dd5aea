"""A stand-in for a model in eval mode, whose convolutions do the work of the batch norms after them."""

import copy
from collections import Counter
from collections.abc import Callable, Collection
from contextlib import ExitStack
from typing import NamedTuple, TypeVar

import torch
from torch import nn

M = TypeVar("M", bound=nn.Module)


class _Pair(NamedTuple):
    """A convolution and the batch norm after it."""

    convolution: nn.Conv2d
    norm: nn.BatchNorm2d


def folded(model: nn.Module, run: Callable[[], object], probed: Collection[str]) -> nn.Module:
    """A copy of the model with its batch norms folded, or the model itself if it has none that can be.

    ``run`` calls the model once. ``probed`` modules keep their outputs. The result has to be checked against the model:
    a convolution's output may be used twice, or changed in place on its way, and hooks do not show that.
    """
    probed_modules = {model.get_submodule(name) for name in probed}
    stand_ins: dict[nn.Module, nn.Module] = {}
    for pair in _find_pairs(model, run):
        if pair.convolution not in probed_modules:
            stand_ins[pair.convolution] = _fused(pair.convolution, pair.norm)
            stand_ins[pair.norm] = nn.Identity()
    if not stand_ins:
        return model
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
    previous_module: nn.Module | None = None
    previous_output: torch.Tensor | None = None

    def on_output(module: nn.Module, arguments: tuple[torch.Tensor, ...], output: torch.Tensor) -> None:
        nonlocal previous_module, previous_output
        calls[module] += 1
        follows = bool(arguments) and arguments[0] is previous_output
        if follows and isinstance(module, nn.BatchNorm2d) and isinstance(previous_module, nn.Conv2d):
            pairs.append(_Pair(previous_module, module))
        previous_module = module
        previous_output = output

    plain_modules = [module for module in model.modules() if _is_plain(module)]
    with ExitStack() as hooks:
        for module in plain_modules:
            hooks.enter_context(module.register_forward_hook(on_output))
        run()
    return [pair for pair in pairs if calls[pair.convolution] == calls[pair.norm] == 1]


def _is_plain(module: nn.Module) -> bool:
    """Whether it is exactly torch's convolution, or its batch norm with running statistics.

    A subclass or a hook may do more, as timm's norms with an activation do.
    """
    if module._forward_hooks or module._forward_pre_hooks:
        return False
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


def _shallow_copy(module: M) -> M:
    """A copy that shares the weights, and can be given others."""
    copied = copy.copy(module)
    for name, value in vars(module).items():
        if isinstance(value, dict):  # its parameters, buffers, submodules and hooks
            vars(copied)[name] = copy.copy(value)
    return copied
