"""The GRAPHIC paper's transformer, EffVit (Irandoust et al. 2022): DeiT with LocalViT's feed-forward part."""

import torch
from torch import nn
from torch.nn import functional
from torchvision.ops import SqueezeExcitation

EXPANSION = 4


class LocalFeedForward(nn.Module):
    """Mixes neighbouring patches. The class token has no neighbours, so it passes around all of this.

    Without ``bypass`` it goes through the two linear maps, as in a plain transformer.
    """

    def __init__(self, size: int, bypass: bool) -> None:
        super().__init__()
        wide, self.bypass = EXPANSION * size, bypass
        self.norm, self.expand = nn.LayerNorm(size), nn.Linear(size, wide)
        self.local = nn.Conv2d(wide, wide, 3, padding=1, groups=wide)
        self.excite = SqueezeExcitation(wide, size // 4)
        self.reduce = nn.Linear(wide, size)

    def forward(self, tokens: torch.Tensor, grid: torch.Size) -> torch.Tensor:
        own, patches = functional.hardswish(self.expand(self.norm(tokens))).tensor_split([1], 1)
        maps = patches.unflatten(1, grid).permute(0, 3, 1, 2)
        patches = self.reduce(self.excite(functional.hardswish(self.local(maps))).permute(0, 2, 3, 1).flatten(1, 2))
        return torch.cat([torch.zeros_like(patches[:, :1]) if self.bypass else self.reduce(own), patches], 1)


class Block(nn.Module):
    def __init__(self, size: int, bypass: bool) -> None:
        super().__init__()
        heads = size // 64 if size > 256 and size % 64 == 0 else 4
        self.norm, self.attention = nn.LayerNorm(size), nn.MultiheadAttention(size, heads, batch_first=True)
        self.feed_forward = LocalFeedForward(size, bypass)

    def forward(self, tokens: torch.Tensor, grid: torch.Size) -> torch.Tensor:
        normed = self.norm(tokens)
        tokens = tokens + self.attention(normed, normed, normed, need_weights=False)[0]
        return tokens + self.feed_forward(tokens, grid)


class EffVit(nn.Module):
    """Tokens have ``size`` values. Images smaller than ``side`` get fewer patches, and interpolated positions."""

    def __init__(self, classes: int, size: int, channels: int, depth: int, side: int, patch: int, bypass: bool) -> None:
        super().__init__()
        self.patches = nn.Conv2d(channels, size, patch, patch)
        self.class_token = nn.Parameter(0.02 * torch.randn(1, 1, size))
        self.positions = nn.Parameter(0.02 * torch.randn(1, size, side // patch, side // patch))
        self.blocks = nn.ModuleList(Block(size, bypass) for _ in range(depth))
        self.norm, self.head = nn.LayerNorm(size), nn.Linear(size, classes)

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        maps = self.patches(images)
        grid = maps.shape[2:]
        maps = maps + functional.interpolate(self.positions, grid, mode="bilinear")
        tokens = torch.cat([self.class_token.expand(len(maps), -1, -1), maps.flatten(2).mT], 1)
        for block in self.blocks:
            tokens = block(tokens, grid)
        return self.head(self.norm(tokens[:, 0]))
