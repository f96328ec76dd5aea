"""A user's model for colour images of any size, and images whose class is the colour and the width of their stripes."""

import numpy as np
import torch
from torch import nn

COLOURS = np.array([[1, 0.2, 0.2], [0.2, 0.2, 1], [0.9, 0.9, 0.2], [0.2, 0.9, 0.9]])
WIDTHS = (1, 2, 4)
CLASS_COUNT = len(COLOURS) * len(WIDTHS)
SIDE = 16


class Striped(nn.Module):
    def __init__(self, batch_norm=True):
        super().__init__()
        norm = nn.BatchNorm2d if batch_norm else nn.Identity
        self.first = nn.Sequential(nn.Conv2d(3, 12, 3), norm(12), nn.ReLU())
        self.second = nn.Sequential(nn.Conv2d(12, 24, 3, 2), norm(24), nn.ReLU())
        self.head = nn.Linear(24, CLASS_COUNT)

    def forward(self, images):
        return self.head(self.second(self.first(images)).mean((2, 3)))


def stripes(each, seed):
    """(images, height, width, RGB) bytes, and their labels."""
    random = np.random.default_rng(seed)
    labels = np.repeat(np.arange(CLASS_COUNT), each)
    images = []
    for label in labels:
        colour, width = divmod(label, len(WIDTHS))
        is_lit = (np.arange(SIDE) + random.integers(8)) // WIDTHS[width] % 2
        images.append(0.2 + 0.4 * is_lit[:, None] * COLOURS[colour] + random.normal(0, 0.05, (SIDE, SIDE, 3)))
    return (255 * np.clip(images, 0, 1)).astype(np.uint8), labels


def as_inputs(images, mean, std):
    return torch.from_numpy((images / 255 - mean) / std).float().permute(0, 3, 1, 2).contiguous()


def trained(inputs, labels, batch_norm=True, steps=80, rate=0.02, seed=0):
    torch.manual_seed(seed)
    model = Striped(batch_norm)
    optimiser = torch.optim.Adam(model.parameters(), rate)
    for _ in range(steps):
        rows = torch.randint(len(labels), (32,))
        optimiser.zero_grad()
        nn.functional.cross_entropy(model(inputs[rows]), torch.from_numpy(labels)[rows]).backward()
        optimiser.step()
    return model.eval()
