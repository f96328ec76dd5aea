"""Random changes to a batch of normalised training images."""

from dataclasses import dataclass

import numpy as np
import torch
from torch.nn import functional
from torchvision.transforms import v2

from confusion_atlas.datasets.samples import moved
from confusion_atlas.values.preprocessing import Preprocessing

IMAGES_CHANGED_ALIKE = 8
"""torchvision gives all the images of a call the same change, and a call for each would outlast the step."""

# DeiT's settings (Touvron et al. 2021).
RANDAUGMENT_MAGNITUDE = 9
ERASING_PROBABILITY = 0.25
MIXUP_ALPHA = 0.8


@dataclass(frozen=True)
class Augmented:
    """A batch. ``mixed`` is the share of each image that comes from the one at its place in the reversed batch."""

    inputs: torch.Tensor
    mixed: float = 0.0


def shifted(batch: torch.Tensor, preprocessing: Preprocessing, random: np.random.Generator) -> Augmented:
    """The images, each shifted by up to a sixteenth of its height, and half of them mirrored."""
    count, _, height, width = batch.shape
    margin = max(1, height // 16)
    padded = functional.pad(batch, [margin] * 4, mode="reflect").permute(0, 2, 3, 1)
    top, left = random.integers(0, 2 * margin + 1, (2, count, 1))
    is_upright = random.random((count, 1)) < 0.5
    across = np.where(is_upright, np.arange(width), np.arange(width)[::-1])
    # The three indices travel to the device as one array.
    indices = np.hstack([np.arange(count)[:, None], top + np.arange(height), left + across])
    images, rows, columns = as_tensor(indices, batch.device).split([1, height, width], 1)
    crops = padded[images[:, :, None], rows[:, :, None], columns[:, None]]
    return Augmented(crops.permute(0, 3, 1, 2))


def deit(batch: torch.Tensor, preprocessing: Preprocessing, random: np.random.Generator) -> Augmented:
    """The images after shifts and flips, RandAugment, random erasing, and then mixup or CutMix."""
    statistics = np.array([preprocessing.mean, preprocessing.std], np.float32)
    mean, std = as_tensor(statistics, batch.device)[:, :, None, None]
    rand_augment = v2.RandAugment(magnitude=RANDAUGMENT_MAGNITUDE, fill=0.5)
    erase = v2.RandomErasing(ERASING_PROBABILITY)
    images = (shifted(batch, preprocessing, random).inputs * std + mean).clamp(0, 1)
    with torch.random.fork_rng([]):  # torchvision draws from the global generator
        torch.default_generator.manual_seed(int(random.integers(2**63)))
        batch = torch.cat([erase((rand_augment(part) - mean) / std) for part in images.split(IMAGES_CHANGED_ALIKE)])
    return _mixup(batch, random) if random.random() < 0.5 else _cutmix(batch, random)


def _mixup(batch: torch.Tensor, random: np.random.Generator) -> Augmented:
    """Each image blended with its partner in the reversed batch."""
    mixed = random.beta(MIXUP_ALPHA, MIXUP_ALPHA)
    return Augmented(batch.lerp(batch.flip(0), mixed), mixed)


def _cutmix(batch: torch.Tensor, random: np.random.Generator) -> Augmented:
    """Each image with a box from its partner in the reversed batch. The box's share of the area is uniform."""
    sides = np.array(batch.shape[2:])
    box = (sides * random.random() ** 0.5).astype(int)
    top, left = random.integers(sides - box + 1)
    rows = slice(top, top + box[0])
    columns = slice(left, left + box[1])
    batch[:, :, rows, columns] = batch.flip(0)[:, :, rows, columns]
    return Augmented(batch, float(box.prod() / sides.prod()))


def as_tensor(values: np.ndarray, device: torch.device) -> torch.Tensor:
    """The array on the device. Indexing with the array itself would make the host wait for a GPU's previous step."""
    return moved(torch.from_numpy(values), device)
