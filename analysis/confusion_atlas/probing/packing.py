"""Convolutions for oneDNN on x86: weights in its own layout, and the next ReLU applied as the result is written.

torch otherwise rearranges the weights for every batch, and goes over the result a second time.
"""

import torch
from torch import nn

_RECTIFIED = "_rectified_at_version"


def gains_from_packing() -> bool:
    return torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")


class PackedConvolution(nn.Module):
    """In float32 only. ``shape`` is that of a usual input."""

    def __init__(self, convolution: nn.Conv2d, shape: torch.Size, rectifies: bool) -> None:
        super().__init__()
        self.rectifies, self.bias = rectifies, convolution.bias
        self.geometry = convolution.padding, convolution.stride, convolution.dilation, convolution.groups
        self.packed = torch.ops.mkldnn._reorder_convolution_weight(convolution.weight, *self.geometry, shape)

    def forward(self, maps: torch.Tensor) -> torch.Tensor:
        after = "relu" if self.rectifies else "none"
        maps = torch.ops.mkldnn._convolution_pointwise(maps, self.packed, self.bias, *self.geometry, after, [], "")
        if self.rectifies:
            setattr(maps, _RECTIFIED, maps._version)
        return maps


class RemainingReLU(nn.ReLU):
    """One module often serves several places in a block, of which a convolution has done only some."""

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        return input if getattr(input, _RECTIFIED, None) == input._version else super().forward(input)
