"""A dataset of image files as normalised batches."""

import io
import math
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Self

import numpy as np
import pandas as pd
import torch
from PIL import Image

from confusion_atlas.datasets.catalogue import Catalogue, ImageList
from confusion_atlas.datasets.decoded import UNREADABLE as UNREADABLE
from confusion_atlas.datasets.decoded import DecodedImages
from confusion_atlas.datasets.image_cache import Entry
from confusion_atlas.datasets.samples import Data, WholeDataset, moved, positions_in
from confusion_atlas.datasets.splits import at_most
from confusion_atlas.values.digests import digest
from confusion_atlas.values.errors import AtlasError, listing
from confusion_atlas.values.preprocessing import Preprocessing

THUMBNAIL_SIDE = 96
"""Large enough to recognise an image, and small enough for a run to hold one of every sample."""
GREY_MODES = ("1", "L")

_THUMBNAILS_PER_READ = 64
"""This bounds the decoded images in memory while thumbnails are made."""
_SHAPE_SAMPLES = 64
"""The size and the channels are taken from this many images, so that no pass over all files is needed for them."""
_STATISTICS_VALUES = 20_000_000
"""The mean and std are taken from about this many pixel values, which is 80 MB as floats."""
_SMALLEST_STD = 1e-3
"""A constant channel must not be divided by zero."""


@dataclass
class ImageSamples:
    """One split of a dataset of images. ``rows`` are its samples' places among the dataset's ``pixels``."""

    ids: list[str]
    labels: np.ndarray
    pixels: DecodedImages
    rows: np.ndarray
    preprocessing: Preprocessing
    details: pd.DataFrame = field(default_factory=pd.DataFrame)

    def take(self, rows: np.ndarray) -> Self:
        return replace(
            self,
            ids=[self.ids[row] for row in rows],
            labels=self.labels[rows],
            rows=self.rows[rows],
            details=self.details.reindex(rows).reset_index(drop=True),
        )

    def batches(self, size: int, device: torch.device) -> Iterator[torch.Tensor]:
        # Only the file is read ahead: on MPS, device work in a second thread can abort the process.
        with ThreadPoolExecutor(1) as reader:
            next_pixels = reader.submit(self.pixels.__getitem__, self.rows[:size])
            for end in range(size, len(self.rows) + size, size):
                pixels = next_pixels.result()
                next_pixels = reader.submit(self.pixels.__getitem__, self.rows[end : end + size])
                yield self.normalised(pixels, device)

    def inputs(self, rows: np.ndarray, device: torch.device) -> torch.Tensor:
        """The given samples as a (rows, channels, height, width) tensor."""
        return self.normalised(self.pixels[self.rows[rows]], device)

    def normalised(self, pixels: np.ndarray, device: torch.device) -> torch.Tensor:
        """The model's inputs for (images, height, width, channels) bytes."""
        batch = moved(torch.from_numpy(pixels), device)
        mean, std = moved(self._statistics, device)
        if self.preprocessing.flipped:
            batch = batch.flip(3)
        return batch.permute(0, 3, 1, 2).contiguous().float().sub_(mean).div_(std)

    @cached_property
    def _statistics(self) -> torch.Tensor:
        """The mean and the std on the scale of bytes, shaped (2, channels, 1, 1)."""
        return 255 * torch.tensor([self.preprocessing.mean, self.preprocessing.std])[:, :, None, None]

    def thumbnails(self, rows: np.ndarray) -> Iterator[bytes]:
        for start in range(0, len(rows), _THUMBNAILS_PER_READ):
            for pixels in self.pixels[self.rows[rows[start : start + _THUMBNAILS_PER_READ]]]:
                yield thumbnail(as_image(pixels))


def as_image(pixels: np.ndarray) -> Image.Image:
    """The image of (height, width, channels) bytes."""
    return Image.fromarray(pixels[..., 0] if pixels.shape[-1] == 1 else pixels)


def thumbnail(image: Image.Image) -> bytes:
    """A small JPEG of the image, which is shrunk in place."""
    image.thumbnail((THUMBNAIL_SIDE, THUMBNAIL_SIDE))
    quality = 92 if image.width < 64 else 80  # a tiny image is shown enlarged, and its artefacts with it
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=quality, subsampling=0)
    return buffer.getvalue()


def prepare_images(
    catalogue: Catalogue,
    wanted: Preprocessing,
    max_samples: int | None = None,
    progress: Callable[[float], None] = lambda share: None,
    cached: bool = True,
) -> Data:
    """Both splits, decoded. What ``wanted`` leaves open is taken from the training images."""
    train_images = catalogue.train.take(at_most(catalogue.train.labels, max_samples))
    val_images = catalogue.val.take(at_most(catalogue.val.labels, max_samples))
    images = train_images.followed_by(val_images)
    is_training = np.arange(len(images.ids)) < len(train_images.ids)

    preprocessing, notes = _settle_shape(train_images, wanted)
    pixels = _decoded(images, preprocessing, catalogue if cached else None, progress)
    train_rows = np.flatnonzero(pixels.readable & is_training)
    val_rows = np.flatnonzero(pixels.readable & ~is_training)
    preprocessing = _settle_statistics(pixels, train_rows, preprocessing)

    details = pd.DataFrame(pixels.sizes, columns=["width", "height"])
    if len(catalogue.metadata.columns):
        details = details.join(catalogue.metadata.loc[images.ids].reset_index(drop=True))
    samples = ImageSamples(images.ids, images.labels, pixels, np.arange(len(images.ids)), preprocessing, details)
    train = samples.take(train_rows)
    val = samples.take(val_rows)

    notes += catalogue.notes
    described = preprocessing.described()
    if catalogue.value_range:
        described["range"] = catalogue.value_range
    if unreadable := sorted(images.ids[row] for row in np.flatnonzero(~pixels.readable)):
        notes.append(f"Unreadable images were left out ({len(unreadable):,}), such as {listing(unreadable[:6])}.")
    is_cut = len(train_images.ids) < len(catalogue.train.ids)
    return Data(
        classes=catalogue.classes,
        train=train,
        val=val,
        fingerprint=digest(train_images.content, val_images.content, train.ids, val.ids),
        list_whole=partial(_list_whole, catalogue, train.ids + val.ids),
        preprocessing=described,
        notes=notes,
        own_ids=catalogue.own_ids,
        train_counts=np.bincount(catalogue.train.labels, minlength=len(catalogue.classes)) if is_cut else None,
        sizes=(len(catalogue.train.ids), len(catalogue.val.ids)),
    )


def _list_whole(catalogue: Catalogue, ids_in_use: list[str]) -> WholeDataset:
    ids = catalogue.train.ids + catalogue.val.ids
    splits = ["train"] * len(catalogue.train.ids) + ["val"] * len(catalogue.val.ids)
    samples = pd.DataFrame({"id": ids, "split": splits, "position": positions_in(ids_in_use, ids)})
    return WholeDataset(samples, catalogue.own_ids)


def _settle_shape(images: ImageList, wanted: Preprocessing) -> tuple[Preprocessing, list[str]]:
    """The preprocessing with a size and channels, and a note if images of other sizes are fitted to that."""
    sizes: Counter[tuple[int, int]] = Counter()
    all_grey = True
    for row in np.linspace(0, len(images.ids) - 1, _SHAPE_SAMPLES).astype(int):
        with suppress(*UNREADABLE), images.open(row) as image:
            sizes[image.height, image.width] += 1
            all_grey &= image.mode in GREY_MODES
    if not sizes:
        raise AtlasError(
            f"The images cannot be read, for example {images.ids[0]}. Check the dataset. For a kind of file that "
            "Pillow does not read, such as a TIFF with several channels of floats, pass a Dataset that reads it."
        )
    settled = replace(wanted, channels=wanted.channels or (1 if all_grey else 3))
    if wanted.size is not None:
        return settled, []

    (height, width), count = sizes.most_common(1)[0]
    if count <= sizes.total() / 2:
        raise AtlasError(
            f"The images come in many sizes ({listing((f'{w}×{h}' for h, w in sizes), 3)}). "
            "Give the size that the model was trained on, as in --image-size 224."
        )
    notes = []
    if len(sizes) > 1:
        notes.append(
            f"The images differ in size, and were fitted to the commonest, {width}×{height}. See --image-size."
        )
    return replace(settled, size=(height, width)), notes


def _settle_statistics(pixels: DecodedImages, rows: np.ndarray, wanted: Preprocessing) -> Preprocessing:
    """The preprocessing with a mean and a std for each channel. Those that it lacks are the ones of these rows."""
    channels = pixels.shape[-1]
    mean = wanted.mean
    std = wanted.std
    if mean is None or std is None:
        step = max(1, len(rows) * math.prod(pixels.shape[1:]) // _STATISTICS_VALUES)
        by_channel = torch.from_numpy(pixels[rows[::step]]).reshape(-1, channels).T.float() / 255
        mean = mean or _rounded(by_channel.mean(1))
        std = std or _rounded(by_channel.std(1).clamp(_SMALLEST_STD))
    if not {len(mean), len(std)} <= {1, channels}:
        raise AtlasError(
            f"--mean has {len(mean)} values and --std has {len(std)}, but the model reads "
            f"{channels}-channel images. Give one value for each channel."
        )
    return replace(wanted, mean=mean * (channels // len(mean)), std=std * (channels // len(std)))


def _rounded(statistics: torch.Tensor) -> tuple[float, ...]:
    """The values to four places, so that a run's preprocessing does not depend on a machine's order of summing."""
    return tuple(round(value, 4) for value in statistics.tolist())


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
        # Without the 1e-6, rounding could leave the shorter side one pixel short.
        image = image.resize((int(image.width * scale + 1e-6), int(image.height * scale + 1e-6)), resample)
        left = round((image.width - width) / 2)
        top = round((image.height - height) / 2)
        image = image.crop((left, top, left + width, top + height))
    return np.asarray(image).reshape(height, width, -1)


def _decoded(
    images: ImageList, how: Preprocessing, cached_as: Catalogue | None, progress: Callable[[float], None]
) -> DecodedImages:
    """The decoded images, through the cache's entry for the dataset ``cached_as`` if that is given."""
    assert how.size is not None and how.channels is not None
    height, width = how.size
    pixels = DecodedImages(images, (height, width, how.channels), lambda image: fitted(image, how))
    if cached_as is None:
        pixels.check(progress)
        return pixels
    key_parts: list[object] = [cached_as.origin, replace(how, mean=None, std=None).described()]
    if how.library:  # its settings are not described, so it is told by what it makes of a few images
        key_parts += [fitted(image, how) for image in _trial_images()]
    if cached_as.value_range:
        key_parts.append(cached_as.value_range)
    pixels.fill(Entry(digest(*key_parts)), f"{cached_as.origin} at {width}×{height}", progress)
    return pixels


def _trial_images() -> list[Image.Image]:
    """A wide, a tall and a small image of smooth noise."""
    noise = Image.fromarray(np.random.default_rng(0).integers(0, 256, (48, 48, 3), np.uint8))
    return [noise.resize(size, Image.Resampling.BICUBIC) for size in ((500, 375), (333, 500), (64, 64))]
