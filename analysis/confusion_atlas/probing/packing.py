"""Convolutions for oneDNN on x86: weights in its own layout, and the next ReLU applied as the result is written.

torch otherwise rearranges the weights for every batch, and goes over the result a second time.
"""

import torch
from torch import nn

_RECTIFIED = "_rectified_at_version"
"""An attribute of a tensor: torch's count of its changes in place, at the time when a ReLU was applied to it."""


def gains_from_packing() -> bool:
    """Whether this is an x86 processor with wide vector instructions."""
    return torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")


class PackedConvolution(nn.Module):
    """A float32 convolution, followed by a ReLU if it ``rectifies``. It is packed for inputs of ``input_shape``."""

    def __init__(self, convolution: nn.Conv2d, input_shape: torch.Size, rectifies: bool) -> None:
        super().__init__()
        self.rectifies = rectifies
        self.bias = convolution.bias
        self.geometry = (convolution.padding, convolution.stride, convolution.dilation, convolution.groups)
        self.packed = torch.ops.mkldnn._reorder_convolution_weight(convolution.weight, *self.geometry, input_shape)

    def forward(self, maps: torch.Tensor) -> torch.Tensor:
        activation = "relu" if self.rectifies else "none"
        maps = torch.ops.mkldnn._convolution_pointwise(maps, self.packed, self.bias, *self.geometry, activation, [], "")
        if self.rectifies:
            setattr(maps, _RECTIFIED, maps._version)
        return maps


class RemainingReLU(nn.ReLU):
    """A ReLU that skips what a ``PackedConvolution`` has rectified.

    One module often serves several places in a block, of which a convolution has done only some.
    """

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        is_rectified = getattr(input, _RECTIFIED, None) == input._version
        return input if is_rectified else super().forward(input)
