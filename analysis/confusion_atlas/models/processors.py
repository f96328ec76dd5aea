"""The preprocessing of torchvision, timm and transformers, called as it is.

Decoded images are cached as bytes. So what the library does to the colours is measured on plain images, taken off
each of its results, and done again for each batch.
"""

import copy
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from PIL import Image

from confusion_atlas.values.errors import AtlasError, import_extra
from confusion_atlas.values.preprocessing import Library, Preprocessing

Size = tuple[int, int]
"""Height and width."""
Transform = Callable[[Image.Image], Any]
"""Gives (channels, height, width) numbers."""


def of_torchvision(transform: Any) -> Preprocessing:
    """The preprocessing that torchvision publishes with its weights."""

    def transform_for(size: Size | None) -> Transform:
        resized = copy.copy(transform)
        if size is not None:
            resized.crop_size = list(size)
            resized.resize_size = [size[0] * transform.resize_size[0] // transform.crop_size[0]]
        return resized

    return _measure("torchvision", transform_for, channels=3)


def of_timm(config: dict[str, Any]) -> Preprocessing:
    """The preprocessing of a timm model's data configuration."""
    channels = config["input_size"][0]

    def transform_for(size: Size | None) -> Transform:
        resized = config if size is None else config | {"input_size": (channels, *size)}
        return import_extra("timm").data.create_transform(**resized)

    return _measure("timm", transform_for, channels)


def of_transformers(processor: Any) -> Preprocessing:
    """The preprocessing of an image processor of transformers."""

    def process(image: Image.Image, **sizes: Any) -> Any:
        return processor(image, return_tensors="pt", **sizes)["pixel_values"][0]

    wide_shape = process(Image.new("RGB", (400, 300))).shape
    tall_shape = process(Image.new("RGB", (300, 400))).shape
    keeps_proportions = wide_shape != tall_shape
    published_side = min(wide_shape[1:])

    def transform_for(size: Size | None) -> Transform:
        sizes = {} if size is None else _scaled_sizes(processor, size[0], published_side)
        if keeps_proportions:  # but a batch needs one shape
            return lambda image: process(_central_square(image), **sizes)
        return lambda image: process(image, **sizes)

    return _measure("transformers", transform_for, channels=3)


def _scaled_sizes(processor: Any, side: int, published_side: int) -> dict[str, dict[str, int]]:
    """The processor's ``size`` and ``crop_size``, scaled so that its images get this side."""
    sizes = {}
    for name in ("size", "crop_size"):
        lengths = getattr(processor, name, None)
        if lengths:
            sizes[name] = {key: length * side // published_side for key, length in dict(lengths).items() if length}
    return sizes


def _central_square(image: Image.Image) -> Image.Image:
    side = min(image.size)
    left = (image.width - side) // 2
    top = (image.height - side) // 2
    return image.crop((left, top, left + side, top + side))


def _measure(library: str, transform_for: Callable[[Size | None], Transform], channels: int) -> Preprocessing:
    """The size, normalisation and channel order that the transform shows on black, white and red images.

    ``transform_for`` gives the transform for a size, and for ``None`` the published one.
    """
    transform_for = cache(transform_for)

    def transform_plain(colour: str) -> np.ndarray:
        image = Image.new("L" if channels == 1 else "RGB", (256, 256), colour)
        return np.asarray(transform_for(None)(image))

    black_image = transform_plain("black")
    _, height, width = black_image.shape
    centre = np.s_[:, height // 2, width // 2]
    black = black_image[centre].astype(float)
    white = transform_plain("white")[centre].astype(float)
    red = transform_plain("red")[centre].astype(float)
    span = white - black
    is_bgr = bool(np.argmax((red - black) / span) > 0)
    offset = black[:, None, None].astype(np.float32)
    scale = (255 / span)[:, None, None].astype(np.float32)

    def fit(image: Image.Image, size: Size) -> np.ndarray:
        """(height, width, channels) bytes: the library's result, with its normalisation and channel order undone."""
        transform = transform_for(None if size == (height, width) else size)
        values = np.asarray(transform(image))
        if values.shape[1:] != size:
            raise AtlasError(
                f"This model's preprocessing gives no images of {size[1]}×{size[0]}. Leave --image-size out."
            )
        pixels = np.rint((values - offset) * scale).clip(0, 255).astype(np.uint8).transpose(1, 2, 0)
        return np.ascontiguousarray(pixels[..., ::-1] if is_bgr else pixels)

    mean = _rounded(-black / span)
    std = _rounded(1 / span)
    return Preprocessing((height, width), channels, mean, std, library=Library(library, fit), flipped=is_bgr)


def _rounded(values: np.ndarray) -> tuple[float, ...]:
    """To five digits, which takes off float32's rounding. Adding zero turns −0 into 0."""
    return tuple(float(f"{value:.5g}") + 0.0 for value in values)
