"""From a layer's output to one feature vector per sample."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import torch
from torch.nn import functional

MOST_FEATURES = 1024
FEW_FEATURES = 256


def first_tensor(output: object) -> torch.Tensor | None:
    """The tensor itself, or the first one in a tuple, a dict or a transformers output."""
    if isinstance(output, torch.Tensor):
        return output
    parts = output.values() if isinstance(output, Mapping) else output if isinstance(output, tuple | list) else ()
    return next((tensor for tensor in map(first_tensor, parts) if tensor is not None), None)


@dataclass(frozen=True)
class Pooling:
    """``batch_axis`` and ``channel_axis`` locate those axes in the layer's output; the others are pooled."""

    kind: Literal["flatten", "grid", "class token", "mean"]
    batch_axis: int = 0
    channel_axis: int = 1
    grid: int = 1

    def __str__(self) -> str:
        return f"{self.grid}×{self.grid} grid" if self.kind == "grid" else self.kind

    def __call__(self, values: torch.Tensor, mask: torch.Tensor | None = None) -> torch.Tensor:
        """A new (samples, features) tensor, safe from in-place operations. ``mask`` is 0 at padding."""
        if values.ndim > 2:
            values = values.movedim((self.batch_axis, self.channel_axis), (0, 1))
        if self.kind == "grid":
            return _cell_means(values, self.grid).flatten(1).to(torch.float32, copy=True)
        if self.kind == "flatten":
            return values.reshape(len(values), -1).to(torch.float32, copy=True)
        if self.kind == "class token":
            return values[:, :, 0].to(torch.float32, copy=True)
        values = values.flatten(2).float()
        if mask is None or mask.shape != (len(values), values.shape[2]):
            return values.mean(2)
        return values.masked_fill(mask[:, None] == 0, 0).sum(2) / mask.sum(1, keepdim=True).clamp(min=1)


def _cell_means(maps: torch.Tensor, grid: int) -> torch.Tensor:
    """``adaptive_avg_pool2d``, which MPS has only for sides that the grid divides."""
    if maps.device.type != "mps" or not any(side % grid for side in maps.shape[2:]):
        return functional.adaptive_avg_pool2d(maps, grid)
    for axis in (2, 3):
        side = maps.shape[axis]
        cells = [(cell * side // grid, math.ceil((cell + 1) * side / grid)) for cell in range(grid)]
        maps = torch.stack([maps.narrow(axis, start, end - start).mean(axis) for start, end in cells], axis)
    return maps


def choose_pooling(
    values: torch.Tensor, batch: int, aspect: float, after_convolution: bool, class_token: bool
) -> Pooling | None:
    """How to pool an output like ``values``, or ``None`` if it has no row for each of ``batch`` samples.

    ``aspect`` is the input's height over its width, which tells (C, H, W) from (H, W, C).
    """
    shape = values.shape
    if not values.is_floating_point() or values.ndim < 2 or batch not in shape[: 2 if values.ndim == 3 else 1]:
        return None
    if values.ndim == 2:
        return Pooling("flatten")
    if values.ndim == 4:
        last = abs(math.log(shape[1] / shape[2] / aspect)) < abs(math.log(shape[2] / shape[3] / aspect))
        channels, side = (shape[3], min(shape[1:3])) if last else (shape[1], min(shape[2:]))
        return Pooling("grid", channel_axis=3 if last else 1, grid=_grid(channels, side))
    if values.ndim > 4 or after_convolution:
        return Pooling("mean")
    batch_axis = 0 if shape[0] == batch else 1
    first = values.select(1 - batch_axis, 0)
    # Before attention has reached it, and in a causal model, the first token is the same for every input.
    informed = class_token and not torch.allclose(first, first[:1].expand_as(first), atol=1e-5)
    return Pooling("class token" if informed else "mean", batch_axis, 2)


def _grid(channels: int, side: int) -> int:
    """The finest grid within ``MOST_FEATURES`` whose cells span four positions, or fewer in a narrow layer."""
    grid = 1
    while channels * (2 * grid) ** 2 <= MOST_FEATURES:
        if 2 * grid > (side if channels * grid**2 < FEW_FEATURES else side / 4):
            break
        grid *= 2
    return grid
