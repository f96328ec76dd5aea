"""How an image file becomes a model's input."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Preprocessing:
    """``None`` leaves a field to be taken from the training images.

    ``size`` is (height, width). ``crop`` is the share of the resized image that the centre crop keeps;
    there, ``None`` stretches the image to ``size`` instead.
    """

    size: tuple[int, int] | None = None
    channels: int | None = None
    mean: tuple[float, ...] | None = None
    std: tuple[float, ...] | None = None
    crop: float | None = 1.0
    interpolation: str = "bilinear"
