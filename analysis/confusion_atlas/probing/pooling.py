"""From a layer's output to one feature vector per sample."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import torch
from torch.nn import functional

MAX_FEATURES = 1024
"""A global average loses much of what an early layer knows, but a probe overfits on a much finer grid."""
CELL_SIDE = 4
FEW_FEATURES = 256
"""A grid's cells span ``CELL_SIDE`` positions a side, unless that leaves a narrow layer fewer features than this."""


def first_tensor(output: object) -> torch.Tensor | None:
    """The tensor itself, or the first one in a tuple, a dict or a transformers output."""
    if isinstance(output, torch.Tensor):
        return output
    if isinstance(output, Mapping):
        output = list(output.values())
    if isinstance(output, tuple | list):
        for item in output:
            tensor = first_tensor(item)
            if tensor is not None:
                return tensor
    return None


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
        return _mean_without_padding(values.flatten(2).float(), mask)


def _mean_without_padding(values: torch.Tensor, mask: torch.Tensor | None) -> torch.Tensor:
    """(samples, channels), from (samples, channels, positions). A mask that is for other positions is ignored."""
    samples, _, positions = values.shape
    if mask is None or mask.shape != (samples, positions):
        return values.mean(2)
    sums = values.masked_fill(mask[:, None] == 0, 0).sum(2)
    return sums / mask.sum(1, keepdim=True).clamp(min=1)


def _cell_means(maps: torch.Tensor, grid: int) -> torch.Tensor:
    """``adaptive_avg_pool2d``, which MPS has only for sides that the grid divides."""
    if maps.device.type != "mps" or all(side % grid == 0 for side in maps.shape[2:]):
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

    ``aspect`` is the input's height over its width. Three axes are taken for tokens, unless they come
    ``after_convolution`` in one dimension. ``class_token`` says that the model has one.
    """
    if not values.is_floating_point() or values.ndim < 2:
        return None
    is_batch_first = values.shape[0] == batch
    is_batch_second = values.ndim == 3 and values.shape[1] == batch  # torch's own sequence models do that
    if not is_batch_first and not is_batch_second:
        return None
    if values.ndim == 2:
        return Pooling("flatten")
    if values.ndim == 4:
        return _pooling_of_maps(values.shape, aspect)
    if values.ndim > 4 or after_convolution:
        return Pooling("mean")
    return _pooling_of_tokens(values, 0 if is_batch_first else 1, class_token)


def _pooling_of_maps(shape: torch.Size, aspect: float) -> Pooling:
    """The two neighbouring axes whose ratio is closest to the input's tell (C, H, W) from (H, W, C)."""
    _, first, second, third = shape
    is_channels_last = abs(math.log(first / second / aspect)) < abs(math.log(second / third / aspect))
    if is_channels_last:
        return Pooling("grid", channel_axis=3, grid=_finest_grid(third, min(first, second)))
    return Pooling("grid", channel_axis=1, grid=_finest_grid(first, min(second, third)))


def _pooling_of_tokens(values: torch.Tensor, batch_axis: int, class_token: bool) -> Pooling:
    first_tokens = values.select(1 - batch_axis, 0)
    # Before attention has reached it, and in a causal model, the first token is the same for every input.
    if class_token and not torch.allclose(first_tokens, first_tokens[:1].expand_as(first_tokens), atol=1e-5):
        return Pooling("class token", batch_axis, channel_axis=2)
    return Pooling("mean", batch_axis, channel_axis=2)


def _finest_grid(channels: int, side: int) -> int:
    """The number of cells along a side, which is a power of two."""
    grid = 1
    while True:
        finer = 2 * grid
        smallest_cell = 1 if channels * grid**2 < FEW_FEATURES else CELL_SIDE
        if channels * finer**2 > MAX_FEATURES or finer * smallest_cell > side:
            return grid
        grid = finer
