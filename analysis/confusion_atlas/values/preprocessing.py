"""How an image file becomes a model's input."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image


@dataclass(frozen=True)
class Library:
    """A pretrained model's own preprocessing. ``fit`` gives an image as (height, width, channels) bytes of a size."""

    name: str
    fit: Callable[[Image.Image, tuple[int, int]], np.ndarray]


@dataclass(frozen=True)
class Preprocessing:
    """The steps from an image to a model's input. ``None`` leaves a field to be taken from the training images.

    ``size`` is (height, width). ``crop`` is the share of the resized image that the centre crop keeps;
    there, ``None`` stretches the image to ``size`` instead. A ``library`` resizes and crops in their place.
    A model that is ``flipped`` reads blue first, and ``mean`` and ``std`` are in its order.
    """

    size: tuple[int, int] | None = None
    channels: int | None = None
    mean: tuple[float, ...] | None = None
    std: tuple[float, ...] | None = None
    crop: float | None = 1.0
    interpolation: str = "bilinear"
    library: Library | None = None
    flipped: bool = False

    def described(self) -> dict[str, Any]:
        """The fields that a run's manifest holds. A run is extended only with the same ones."""
        fields = {"size": self.size, "channels": self.channels, "mean": self.mean, "std": self.std}
        if self.library is not None:
            return {**fields, "library": self.library.name, "flipped": self.flipped}
        resizing = {"crop": self.crop, "interpolation": self.interpolation}
        if self.flipped:  # stored runs of RGB models have no such key
            return {**fields, **resizing, "flipped": True}
        return {**fields, **resizing}
