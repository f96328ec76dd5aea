"""A dataset of image files as normalised batches."""

import io
import math
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd
import torch
from PIL import Image

from confusion_atlas.datasets.catalogue import Catalogue, ImageList
from confusion_atlas.datasets.decoded import UNREADABLE as UNREADABLE
from confusion_atlas.datasets.decoded import DecodedImages
from confusion_atlas.datasets.image_cache import Entry
from confusion_atlas.datasets.samples import Data, moved
from confusion_atlas.datasets.splits import at_most
from confusion_atlas.values.digests import digest
from confusion_atlas.values.errors import AtlasError, listing
from confusion_atlas.values.preprocessing import Preprocessing

THUMBNAIL_SIDE = 96
_CHUNK = 64


@dataclass
class ImageSamples:
    """``rows`` are this split's readable images among the dataset's ``pixels``."""

    ids: list[str]
    labels: np.ndarray
    pixels: DecodedImages
    rows: np.ndarray
    preprocessing: Preprocessing
    details: pd.DataFrame = field(default_factory=pd.DataFrame)

    def batches(self, size: int, device: torch.device) -> Iterator[torch.Tensor]:
        # Only the file is read ahead: on MPS, device work in a second thread can abort the process.
        with ThreadPoolExecutor(1) as reader:
            coming = reader.submit(self.pixels.__getitem__, self.rows[:size])
            for end in range(size, len(self.rows) + size, size):
                pixels, coming = coming.result(), reader.submit(self.pixels.__getitem__, self.rows[end : end + size])
                yield self.normalised(pixels, device)

    def inputs(self, rows: np.ndarray, device: torch.device) -> torch.Tensor:
        """The given samples as a (rows, channels, height, width) tensor."""
        return self.normalised(self.pixels[self.rows[rows]], device)

    def normalised(self, pixels: np.ndarray, device: torch.device) -> torch.Tensor:
        batch, (mean, std) = (moved(values, device) for values in (torch.from_numpy(pixels), self._statistics))
        batch = batch.flip(3) if self.preprocessing.flipped else batch
        return batch.permute(0, 3, 1, 2).contiguous().float().sub_(mean).div_(std)

    @cached_property
    def _statistics(self) -> torch.Tensor:
        return 255 * torch.tensor([self.preprocessing.mean, self.preprocessing.std])[:, :, None, None]

    def thumbnails(self, rows: np.ndarray) -> Iterator[bytes]:
        for start in range(0, len(rows), _CHUNK):
            yield from map(thumbnail, map(as_image, self.pixels[self.rows[rows[start : start + _CHUNK]]]))


def as_image(pixels: np.ndarray) -> Image.Image:
    return Image.fromarray(pixels[..., 0] if pixels.shape[-1] == 1 else pixels)


def thumbnail(image: Image.Image) -> bytes:
    image.thumbnail((THUMBNAIL_SIDE, THUMBNAIL_SIDE))
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=92 if image.width < 64 else 80, subsampling=0)
    return buffer.getvalue()


def prepare_images(
    catalogue: Catalogue,
    wanted: Preprocessing,
    max_samples: int | None = None,
    progress: Callable[[float], None] = lambda share: None,
    cached: bool = True,
) -> Data:
    """Decode both splits. What ``wanted`` leaves open is taken from the training images."""
    train, val = (part.take(at_most(part.labels, max_samples)) for part in (catalogue.train, catalogue.val))
    settled, notes = _settle_shape(train, wanted)
    pixels = _decoded(train.followed_by(val), settled, catalogue.origin if cached else None, progress)
    train_sizes, val_sizes = np.split(pixels.sizes, [len(train.ids)])
    settled = _settle_statistics(pixels, np.flatnonzero(train_sizes[:, 0]), settled)

    splits, unreadable = [], []
    for images, first, sizes in ((train, 0, train_sizes), (val, len(train.ids), val_sizes)):
        rows = np.flatnonzero(sizes[:, 0])
        kept, details = images.take(rows), pd.DataFrame(sizes[rows], columns=["width", "height"])
        splits.append(ImageSamples(kept.ids, kept.labels, pixels, first + rows, settled, details))
        unreadable += sorted(images.take(np.flatnonzero(sizes[:, 0] == 0)).ids)
    notes += catalogue.notes
    if unreadable:
        notes.append(f"Unreadable images were left out ({len(unreadable)}): {listing(unreadable)}.")
    fingerprint = digest(train.content, val.content, splits[0].ids, splits[1].ids)
    whole = len(train.ids) == len(catalogue.train.ids)
    counts = None if whole else np.bincount(catalogue.train.labels, minlength=len(catalogue.classes))
    data = Data(catalogue.classes, splits[0], splits[1], fingerprint, settled.described(), notes, catalogue.own_ids)
    return replace(data, train_counts=counts, sizes=(len(catalogue.train.ids), len(catalogue.val.ids)))


def _settle_shape(images: ImageList, wanted: Preprocessing) -> tuple[Preprocessing, list[str]]:
    sizes: Counter[tuple[int, int]] = Counter()
    grey = True
    for row in np.linspace(0, len(images.ids) - 1, 64).astype(int):
        with suppress(*UNREADABLE), images.open(row) as image:
            sizes[image.height, image.width] += 1
            grey &= image.mode in ("1", "L")
    if not sizes:
        raise AtlasError(f"The images cannot be read, for example {images.ids[0]}. Check the dataset.")
    usual, count = sizes.most_common(1)[0]
    if wanted.size is None and count <= sizes.total() / 2:
        raise AtlasError(
            f"The images come in many sizes ({listing((f'{w}×{h}' for h, w in sizes), 3)}). "
            "Give the size that the model was trained on, as in --image-size 224."
        )
    note = f"The images differ in size, and were fitted to the commonest, {usual[1]}×{usual[0]}. See --image-size."
    settled = replace(wanted, size=wanted.size or usual, channels=wanted.channels or (1 if grey else 3))
    return settled, [note] * (wanted.size is None and len(sizes) > 1)


def _settle_statistics(pixels: DecodedImages, rows: np.ndarray, wanted: Preprocessing) -> Preprocessing:
    channels = pixels.shape[-1]
    if wanted.mean is None or wanted.std is None:
        step = max(1, len(rows) * math.prod(pixels.shape[1:]) // 20_000_000)
        sample = torch.from_numpy(pixels[rows[::step]]).reshape(-1, channels).T.float() / 255
        mean, std = (tuple(round(float(v), 4) for v in s) for s in (sample.mean(1), sample.std(1).clamp(1e-3)))
        wanted = replace(wanted, mean=wanted.mean or mean, std=wanted.std or std)
    assert wanted.mean is not None and wanted.std is not None
    if not {len(wanted.mean), len(wanted.std)} <= {1, channels}:
        raise AtlasError(
            f"--mean has {len(wanted.mean)} values and --std has {len(wanted.std)}, but the model reads "
            f"{channels}-channel images. Give one value for each channel."
        )
    mean, std = (values * (channels // len(values)) for values in (wanted.mean, wanted.std))
    return replace(wanted, mean=mean, std=std)


def fitted(image: Image.Image, how: Preprocessing) -> np.ndarray:
    """One image as (height, width, channels) bytes."""
    assert how.size is not None
    height, width = how.size
    if image.mode.startswith("I;16"):
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    image = image.convert("L" if how.channels == 1 else "RGB")
    if how.library is not None:
        return how.library.fit(image, how.size)
    resample = Image.Resampling[how.interpolation.upper()]
    if how.crop is None:
        image = image.resize((width, height), resample)
    elif image.size != (width, height) or how.crop != 1:
        scale = max(int(width / how.crop) / image.width, int(height / how.crop) / image.height)
        image = image.resize((int(image.width * scale + 1e-6), int(image.height * scale + 1e-6)), resample)
        left, top = round((image.width - width) / 2), round((image.height - height) / 2)
        image = image.crop((left, top, left + width, top + height))
    return np.asarray(image).reshape(height, width, -1)


def _trial_images() -> list[Image.Image]:
    noise = Image.fromarray(np.random.default_rng(0).integers(0, 256, (48, 48, 3), np.uint8))
    return [noise.resize(size, Image.Resampling.BICUBIC) for size in ((500, 375), (333, 500), (64, 64))]


def _decoded(
    images: ImageList, how: Preprocessing, origin: str | None, progress: Callable[[float], None]
) -> DecodedImages:
    """Through the cache's entry for the dataset at ``origin``, if that is given."""
    assert how.size is not None and how.channels is not None
    pixels = DecodedImages(images, (*how.size, how.channels), lambda image: fitted(image, how))
    if origin is None:
        pixels.check(progress)
    else:
        shaping = [fitted(image, how) for image in _trial_images()] if how.library else []
        entry = Entry(digest(origin, replace(how, mean=None, std=None).described(), *shaping))
        pixels.fill(entry, f"{origin} at {how.size[1]}×{how.size[0]}", progress)
    return pixels
