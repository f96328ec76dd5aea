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
Transform = Callable[[Image.Image], Any]
"""Gives (channels, height, width) numbers."""


def of_torchvision(transform: Any) -> Preprocessing:
    def at(size: Size | None) -> Transform:
        own = copy.copy(transform)
        if size is not None:
            own.crop_size, own.resize_size = list(size), [size[0] * own.resize_size[0] // own.crop_size[0]]
        return own

    return _measured("torchvision", at, 3)


def of_timm(config: dict[str, Any]) -> Preprocessing:
    channels = config["input_size"][0]

    def at(size: Size | None) -> Transform:
        changes = {} if size is None else {"input_size": (channels, *size)}
        return import_extra("timm").data.create_transform(**{**config, **changes})

    return _measured("timm", at, channels)


def of_transformers(processor: Any) -> Preprocessing:
    def call(image: Image.Image, **sizes: Any) -> Any:
        return processor(image, return_tensors="pt", **sizes)["pixel_values"][0]

    wide, tall = (call(Image.new("RGB", size)).shape for size in ((400, 300), (300, 400)))

    def at(size: Size | None) -> Transform:
        sizes = {}
        for name in ("size", "crop_size") if size is not None else ():
            if own := getattr(processor, name, None):
                sizes[name] = {key: side * size[0] // min(wide[1:]) for key, side in dict(own).items() if side}  # type: ignore[index]
        # Some keep each image's proportions, and a batch needs one shape.
        return lambda image: call(image if wide == tall else _square(image), **sizes)

    return _measured("transformers", at, 3)


def _square(image: Image.Image) -> Image.Image:
    side = min(image.size)
    left, top = (image.width - side) // 2, (image.height - side) // 2
    return image.crop((left, top, left + side, top + side))


def _measured(library: str, at: Callable[[Size | None], Transform], channels: int) -> Preprocessing:
    """``at`` gives the transform for a size, and for ``None`` the published one."""
    at, mode = cache(at), "L" if channels == 1 else "RGB"
    plain = [np.asarray(at(None)(Image.new(mode, (256, 256), colour))) for colour in ("black", "white", "red")]
    _, height, width = plain[0].shape
    black, white, red = (values[:, height // 2, width // 2].astype(float) for values in plain)
    flipped = bool(np.argmax((red - black) / (white - black)) > 0)
    low, scale = (values[:, None, None].astype(np.float32) for values in (black, 255 / (white - black)))

    def fit(image: Image.Image, size: Size) -> np.ndarray:
        values = np.asarray(at(None if size == (height, width) else size)(image))
        if values.shape[1:] != size:
            raise AtlasError(
                f"This model's preprocessing gives no images of {size[1]}×{size[0]}. Leave --image-size out."
            )
        pixels = np.rint((values - low) * scale).clip(0, 255).astype(np.uint8).transpose(1, 2, 0)
        return np.ascontiguousarray(pixels[..., ::-1] if flipped else pixels)

    mean, std = (tuple(float(f"{value:.5g}") + 0.0 for value in own / (white - black)) for own in (-black, 1))
    return Preprocessing((height, width), channels, mean, std, library=Library(library, fit), flipped=flipped)
