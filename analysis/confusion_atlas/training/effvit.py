"""The GRAPHIC paper's transformer, EffVit (Irandoust et al. 2022): DeiT with LocalViT's feed-forward part."""

import torch
from torch import nn
from torch.nn import functional
from torchvision.ops import SqueezeExcitation

EXPANSION = 4
"""The feed-forward part is that many times as wide as a token, as in the authors' code."""
HEAD_SIZE = 64
"""The values of a token that each attention head reads in DeiT."""
FEWEST_HEADS = 4
"""Tokens that are too small for more heads of that size get as many as the plain transformer has."""
INITIAL_STD = 0.02
"""Of the class token and the positions, as in DeiT."""


class LocalFeedForward(nn.Module):
    """Mixes neighbouring patches. The class token has no neighbours, so it passes around all of this.

    Without ``bypass`` it goes through the two linear maps, as in a plain transformer.
    """

    def __init__(self, token_size: int, bypass: bool) -> None:
        super().__init__()
        hidden_size = EXPANSION * token_size
        self.bypass = bypass
        self.norm = nn.LayerNorm(token_size)
        self.expand = nn.Linear(token_size, hidden_size)
        self.local = nn.Conv2d(hidden_size, hidden_size, 3, padding=1, groups=hidden_size)
        self.excite = SqueezeExcitation(hidden_size, token_size // 4)
        self.reduce = nn.Linear(hidden_size, token_size)

    def forward(self, tokens: torch.Tensor, grid: torch.Size) -> torch.Tensor:
        """What is added to the (images, 1 + patches, token size) tokens, whose patches lie in that ``grid``."""
        hidden = functional.hardswish(self.expand(self.norm(tokens)))
        class_token, patches = hidden.tensor_split([1], 1)
        maps = patches.unflatten(1, grid).permute(0, 3, 1, 2)
        maps = self.excite(functional.hardswish(self.local(maps)))
        patches = self.reduce(maps.permute(0, 2, 3, 1).flatten(1, 2))
        class_token = torch.zeros_like(patches[:, :1]) if self.bypass else self.reduce(class_token)
        return torch.cat([class_token, patches], 1)


class Block(nn.Module):
    """Self-attention and then the feed-forward part, each added to its input."""

    def __init__(self, token_size: int, bypass: bool) -> None:
        super().__init__()
        heads = max(token_size // HEAD_SIZE, FEWEST_HEADS) if token_size % HEAD_SIZE == 0 else FEWEST_HEADS
        self.norm = nn.LayerNorm(token_size)
        self.attention = nn.MultiheadAttention(token_size, heads, batch_first=True)
        self.feed_forward = LocalFeedForward(token_size, bypass)

    def forward(self, tokens: torch.Tensor, grid: torch.Size) -> torch.Tensor:
        normed = self.norm(tokens)
        tokens = tokens + self.attention(normed, normed, normed, need_weights=False)[0]
        return tokens + self.feed_forward(tokens, grid)


class EffVit(nn.Module):
    """For images of ``side`` pixels. Smaller ones get fewer patches, and interpolated positions."""

    def __init__(
        self, classes: int, token_size: int, channels: int, depth: int, side: int, patch: int, bypass: bool
    ) -> None:
        super().__init__()
        self.patches = nn.Conv2d(channels, token_size, patch, patch)
        self.class_token = nn.Parameter(INITIAL_STD * torch.randn(1, 1, token_size))
        self.positions = nn.Parameter(INITIAL_STD * torch.randn(1, token_size, side // patch, side // patch))
        self.blocks = nn.ModuleList(Block(token_size, bypass) for _ in range(depth))
        self.norm = nn.LayerNorm(token_size)
        self.head = nn.Linear(token_size, classes)

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        maps = self.patches(images)
        grid = maps.shape[2:]
        maps = maps + functional.interpolate(self.positions, grid, mode="bilinear")
        tokens = torch.cat([self.class_token.expand(len(maps), -1, -1), maps.flatten(2).mT], 1)
        for block in self.blocks:
            tokens = block(tokens, grid)
        return self.head(self.norm(tokens[:, 0]))
