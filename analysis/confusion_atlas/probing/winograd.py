"""A 3×3 convolution in a quarter of the multiplications: Winograd's F(4×4, 3×3), as in Lavin and Gray (2016).

Tiles of the maps and the kernels are taken as polynomials, multiplied at six points a side, and interpolated.
Each step is a matrix product over a whole batch. It pays where there are many channels and few positions.
"""

import math
from functools import cache

import torch
from torch import nn

TILE = 4
POINTS = (0.0, 1.0, -1.0, 0.5, -2.0)
"""The sixth is infinity. These keep the rounding errors small."""
SPAN = len(POINTS) + 1
FEWEST_CHANNELS = 128
CHANNELS_FOR_A_POSITION = 16


def _powers(count: int) -> torch.Tensor:
    """(points, ``count``): evaluates a polynomial of that many coefficients."""
    finite = torch.vander(torch.tensor(POINTS, dtype=torch.float64), count, increasing=True)
    return torch.cat([finite, torch.eye(count, dtype=torch.float64)[-1:]])


@cache
def _transforms(side: int) -> tuple[torch.Tensor, torch.Tensor]:
    """Along one axis: from its positions to (points × tiles), with the padding of zeros, and back."""
    tiles = math.ceil(side / TILE)
    there, back = torch.zeros(SPAN, tiles, TILE * tiles + 2), torch.zeros(TILE * tiles, SPAN, tiles)
    for tile, start in enumerate(range(0, side, TILE)):
        there[:, tile, start : start + SPAN] = torch.linalg.inv(_powers(SPAN)).T
        back[start : start + TILE, :, tile] = _powers(TILE).T
    return there[:, :, 1 : side + 1].flatten(0, 1).contiguous(), back[:side].flatten(1)


def suits_winograd(convolution: nn.Conv2d, shape: torch.Size) -> bool:
    """``shape`` is a usual input's. The transforms cost more with its side, and save more with the channels."""
    geometry = convolution.kernel_size, convolution.stride, convolution.padding, convolution.dilation
    channels = min(convolution.in_channels, convolution.out_channels)
    return (
        geometry == ((3, 3), (1, 1), (1, 1), (1, 1))
        and convolution.groups == 1
        and channels >= FEWEST_CHANNELS
        and all(TILE <= side <= channels / CHANNELS_FOR_A_POSITION for side in shape[2:])
    )


class WinogradConvolution(nn.Module):
    """In float32 only. Its ``kernels`` take four times the weights' memory, and its result is channels-last."""

    def __init__(self, convolution: nn.Conv2d) -> None:
        super().__init__()
        assert convolution.bias is not None
        powers, weight = _powers(3).float(), convolution.weight.permute(3, 2, 1, 0)
        self.kernels = (torch.kron(powers, powers) @ weight.reshape(9, -1)).view(SPAN**2, *weight.shape[2:])
        self.bias = convolution.bias

    def forward(self, maps: torch.Tensor) -> torch.Tensor:
        batch, channels, height, width = maps.shape
        (down, up), (across, back) = _transforms(height), _transforms(width)
        values = across @ maps.permute(2, 3, 0, 1).reshape(height, width, -1)
        values = down @ values.view(height, SPAN, -1).transpose(0, 1)
        products = torch.bmm(values.view(SPAN**2, -1, channels), self.kernels).view(SPAN, len(down), -1)
        rows = products.new_empty(height, SPAN, products.shape[2])
        for point in range(SPAN):
            torch.mm(up, products[point], out=rows[:, point])
        found = (back @ rows.view(height, len(across), -1)).view(height, width, batch, -1).permute(2, 0, 1, 3)
        return torch.add(found, self.bias, out=found.new_empty(found.shape)).permute(0, 3, 1, 2)
