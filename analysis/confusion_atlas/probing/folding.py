"""A stand-in for a model in eval mode, whose convolutions do the work of the batch norms after them."""

import copy
from collections import Counter
from collections.abc import Callable, Collection
from contextlib import ExitStack

import torch
from torch import nn


def folded(model: nn.Module, run: Callable[[], object], probed: Collection[str]) -> nn.Module:
    """``run`` calls the model once. The model is left alone, and the result has to be checked against it.

    A convolution's output may be used twice, or changed in place on its way, and hooks do not show that.
    """
    kept, twins = {model.get_submodule(name) for name in probed}, dict[nn.Module, nn.Module]()
    for convolution, norm in _pairs(model, run):
        if convolution not in kept:
            twins[convolution], twins[norm] = _merged(convolution, norm), nn.Identity()

    def twin(module: nn.Module) -> nn.Module:
        if module not in twins:
            twins[module] = own = _shell(module)
            own._modules.update({name: twin(part) for name, part in module._modules.items() if part is not None})
        return twins[module]

    return twin(model) if twins else model


def _pairs(model: nn.Module, run: Callable[[], object]) -> list[tuple[nn.Conv2d, nn.BatchNorm2d]]:
    """Each batch norm that is given the output of the convolution before it, where both are called only once."""
    calls, pairs, last = Counter[nn.Module](), [], list[tuple[nn.Conv2d, torch.Tensor]]()

    def see(module: nn.Module, arguments: tuple[object, ...], output: torch.Tensor) -> None:
        calls[module] += 1
        if isinstance(module, nn.Conv2d):
            last[:] = [(module, output)]
        elif isinstance(module, nn.BatchNorm2d) and last and arguments and arguments[0] is last[0][1]:
            pairs.append((last.pop()[0], module))

    with ExitStack() as hooks:
        for module in list(filter(_is_plain, model.modules())):
            hooks.enter_context(module.register_forward_hook(see))
        run()
    return [pair for pair in pairs if calls[pair[0]] == calls[pair[1]] == 1]


def _is_plain(module: nn.Module) -> bool:
    """A subclass or a hook may do more, as timm's norms with an activation do."""
    if module._forward_hooks or module._forward_pre_hooks:
        return False
    return type(module) is nn.Conv2d or (type(module) is nn.BatchNorm2d and module.running_mean is not None)


def _merged(convolution: nn.Conv2d, norm: nn.BatchNorm2d) -> nn.Module:
    assert norm.running_mean is not None and norm.running_var is not None
    weight, bias = nn.utils.fuse_conv_bn_weights(
        convolution.weight, convolution.bias, norm.running_mean, norm.running_var, norm.eps, norm.weight, norm.bias
    )
    weight.data = weight.data.contiguous(memory_format=torch.channels_last)
    merged = _shell(convolution)
    merged._parameters.update(weight=weight, bias=bias)
    return merged


def _shell(module: nn.Module) -> nn.Module:
    """A copy that shares the weights, and can be given others."""
    own = copy.copy(module)
    vars(own).update({name: copy.copy(held) for name, held in vars(module).items() if isinstance(held, dict)})
    return own
