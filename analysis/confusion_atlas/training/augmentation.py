"""Random changes to a batch of normalised training images."""

from dataclasses import dataclass

import numpy as np
import torch
from torch.nn import functional
from torchvision.transforms import v2

from confusion_atlas.datasets.samples import moved
from confusion_atlas.values.preprocessing import Preprocessing

ALIKE = 8
"""torchvision gives all the images of a call the same change, and a call for each would outlast the step."""


@dataclass(frozen=True)
class Augmented:
    """``mixed`` is the share of each image that comes from the one at its place in the reversed batch."""

    inputs: torch.Tensor
    mixed: float = 0.0


def shifted(batch: torch.Tensor, preprocessing: Preprocessing, random: np.random.Generator) -> Augmented:
    """Crops and flips."""
    count, _, height, width = batch.shape
    margin = max(1, height // 16)
    padded = functional.pad(batch, [margin] * 4, mode="reflect").permute(0, 2, 3, 1)
    top, left = random.integers(0, 2 * margin + 1, (2, count, 1))
    across = np.where(random.random((count, 1)) < 0.5, np.arange(width), np.arange(width)[::-1])
    places = sent(np.hstack([np.arange(count)[:, None], top + np.arange(height), left + across]), batch.device)
    images, rows, columns = places.split([1, height, width], 1)
    return Augmented(padded[images[:, :, None], rows[:, :, None], columns[:, None]].permute(0, 3, 1, 2))


def deit(batch: torch.Tensor, preprocessing: Preprocessing, random: np.random.Generator) -> Augmented:
    """Crops and flips, RandAugment, random erasing, and then mixup or CutMix."""
    mean, std = sent(np.array([preprocessing.mean, preprocessing.std], np.float32), batch.device)[:, :, None, None]
    change, erase = v2.RandAugment(magnitude=9, fill=0.5), v2.RandomErasing(0.25)
    images = (shifted(batch, preprocessing, random).inputs * std + mean).clamp(0, 1)
    with torch.random.fork_rng([]):
        torch.default_generator.manual_seed(int(random.integers(2**63)))
        batch = torch.cat([erase((change(part) - mean) / std) for part in images.split(ALIKE)])
    if random.random() < 0.5:
        mixed = random.beta(0.8, 0.8)
        return Augmented(batch.lerp(batch.flip(0), mixed), mixed)
    sides = np.array(batch.shape[2:])
    box = (sides * random.random() ** 0.5).astype(int)
    rows, columns = map(slice, corner := random.integers(sides - box + 1), corner + box)
    batch[:, :, rows, columns] = batch.flip(0)[:, :, rows, columns]
    return Augmented(batch, float(box.prod() / sides.prod()))


def sent(values: np.ndarray, device: torch.device) -> torch.Tensor:
    """Indexing with the array itself would make the host wait until a GPU has finished the previous step."""
    return moved(torch.from_numpy(values), device)
