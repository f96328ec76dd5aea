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
# The transforms cost more with a map's side, and save more with its channels. Within these bounds a convolution took a
# third to three quarters of oneDNN's time on a Xeon.
MIN_CHANNELS = 128
MIN_CHANNELS_PER_SIDE = 16


def _vandermonde(coefficients: int) -> torch.Tensor:
    """(points, ``coefficients``): evaluates a polynomial at the points. At infinity it is its last coefficient."""
    at_finite_points = torch.vander(torch.tensor(POINTS, dtype=torch.float64), coefficients, increasing=True)
    at_infinity = torch.eye(coefficients, dtype=torch.float64)[-1:]
    return torch.cat([at_finite_points, at_infinity])


@cache
def _transforms(side: int) -> tuple[torch.Tensor, torch.Tensor]:
    """Two matrices for an axis of that length: from its positions to (points × tiles), and back.

    The first includes the padding with zeros.
    """
    tiles = math.ceil(side / TILE)
    to_points = torch.zeros(SPAN, tiles, TILE * tiles + 2)
    from_points = torch.zeros(TILE * tiles, SPAN, tiles)
    for tile, start in enumerate(range(0, side, TILE)):
        to_points[:, tile, start : start + SPAN] = torch.linalg.inv(_vandermonde(SPAN)).T
        from_points[start : start + TILE, :, tile] = _vandermonde(TILE).T
    return to_points[:, :, 1 : side + 1].flatten(0, 1).contiguous(), from_points[:side].flatten(1)


def suits_winograd(convolution: nn.Conv2d, input_shape: torch.Size) -> bool:
    """Whether the method applies to this convolution, and saves time on inputs of that shape."""
    channels = min(convolution.in_channels, convolution.out_channels)
    return (
        convolution.kernel_size == (3, 3)
        and convolution.stride == convolution.padding == convolution.dilation == (1, 1)
        and convolution.groups == 1
        and channels >= MIN_CHANNELS
        and all(TILE <= side <= channels / MIN_CHANNELS_PER_SIDE for side in input_shape[2:])
    )


class WinogradConvolution(nn.Module):
    """In float32 only. Its ``kernels`` take four times the weights' memory, and its result is channels-last."""

    def __init__(self, convolution: nn.Conv2d) -> None:
        super().__init__()
        assert convolution.bias is not None
        to_points = _vandermonde(3).float()
        weight = convolution.weight.permute(3, 2, 1, 0)  # (3, 3, in, out)
        kernels = torch.kron(to_points, to_points) @ weight.reshape(9, -1)
        self.kernels = kernels.view(SPAN**2, convolution.in_channels, convolution.out_channels)
        self.bias = convolution.bias

    def forward(self, maps: torch.Tensor) -> torch.Tensor:
        batch, channels, height, width = maps.shape
        height_to_points, height_from_points = _transforms(height)
        width_to_points, width_from_points = _transforms(width)

        # Evaluate along the width, and then along the height.
        values = width_to_points @ maps.permute(2, 3, 0, 1).reshape(height, width, -1)
        values = height_to_points @ values.view(height, SPAN, -1).transpose(0, 1)
        # At each of the 6×6 points: (tiles × batch, in) times (in, out).
        products = torch.bmm(values.view(SPAN**2, -1, channels), self.kernels).view(SPAN, len(height_to_points), -1)
        # Interpolate along the height, and then along the width.
        rows = products.new_empty(height, SPAN, products.shape[2])
        for point in range(SPAN):
            torch.mm(height_from_points, products[point], out=rows[:, point])
        result = width_from_points @ rows.view(height, len(width_to_points), -1)

        # Adding the bias also makes the copy that puts the batch first.
        result = result.view(height, width, batch, -1).permute(2, 0, 1, 3)
        channels_last = torch.add(result, self.bias, out=result.new_empty(result.shape))
        return channels_last.permute(0, 3, 1, 2)
