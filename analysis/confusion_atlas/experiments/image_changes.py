"""Changes to images that test what a confusion rests on."""

import io
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
import torch
from PIL import Image, ImageFilter

from confusion_atlas.datasets.batched import BatchedSamples, main_input
from confusion_atlas.datasets.images import UNREADABLE, ImageSamples, as_image, fitted
from confusion_atlas.datasets.samples import Inputs, Samples
from confusion_atlas.values.errors import AtlasError
from confusion_atlas.values.preprocessing import Preprocessing

BLUR_SHARE_OF_WIDTH = 1 / 24
GREY = 128


@dataclass(frozen=True, eq=False)
class Canvas:
    """Between a model's inputs and their pixels. ``span`` has each channel's values for black and for white."""

    span: torch.Tensor
    preprocessing: Preprocessing | None = None

    @property
    def _order(self) -> slice:
        return slice(None, None, -1 if self.preprocessing and self.preprocessing.flipped else 1)

    def pixels(self, inputs: Inputs) -> np.ndarray:
        """(images, height, width, channels) bytes."""
        (black, white), images = self.span, main_input(inputs).cpu().float().permute(0, 2, 3, 1)
        return (255 * (images - black) / (white - black)).round().clamp(0, 255).byte().numpy()[..., self._order]

    def each_image(self, change: Callable[[np.ndarray], np.ndarray]) -> Callable[[Inputs], Inputs]:
        """Only the difference is added to the inputs, so that rounding to bytes changes nothing by itself."""

        def apply(inputs: Inputs) -> Inputs:
            images, (black, white), before = main_input(inputs), self.span, self.pixels(inputs)
            step = np.stack([change(own) for own in before]).astype(np.float32) - before
            moved = (torch.from_numpy(step[..., self._order].copy()) * (white - black) / 255).permute(0, 3, 1, 2)
            after = (images + moved.to(images.device)).to(images.dtype)
            return {**inputs, next(iter(inputs)): after} if isinstance(inputs, Mapping) else after

        return apply

    def fit(self, image: Image.Image, shape: tuple[int, ...]) -> np.ndarray:
        """An image that has the input's size is an edit of the input, and is not cropped a second time."""
        plain = Preprocessing((shape[0], shape[1]), shape[2])
        return fitted(image, plain if (image.height, image.width) == plain.size else self.preprocessing or plain)


def canvas_of(samples: Samples) -> Canvas | None:
    """``None`` unless the samples are images."""
    if isinstance(samples, ImageSamples):
        mean, std = torch.tensor([samples.preprocessing.mean, samples.preprocessing.std])
        return Canvas(torch.stack([-mean, 1 - mean]) / std, samples.preprocessing)
    return Canvas(samples.span) if isinstance(samples, BatchedSamples) and samples.span is not None else None


def read_edit(file: bytes) -> tuple[Image.Image, bool]:
    """The image, and whether it had transparent parts. Those turn grey, as an eraser leaves their colours behind."""
    try:
        with Image.open(io.BytesIO(file), formats=("PNG", "JPEG", "WEBP", "BMP")) as image:
            layer = image.convert("RGBA")
            if np.asarray(layer)[..., 3].min() == 255:
                return image.copy(), False
            return Image.alpha_composite(Image.new("RGBA", image.size, (GREY,) * 3), layer), True
    except UNREADABLE as error:
        raise AtlasError("The upload cannot be read as an image. Upload a PNG, JPEG, WebP or BMP file.") from error


def changed(pixels: np.ndarray, change: str, degrees: int = 0) -> np.ndarray:
    """One (height, width, channels) image. ``centre`` and ``border`` keep that part, and grey the other."""
    image, (height, width, _) = as_image(pixels), pixels.shape
    if change in ("centre", "border"):
        middle = np.zeros((height, width, 1), bool)
        middle[height // 4 : height - height // 4, width // 4 : width - width // 4] = True
        return np.where(middle == (change == "centre"), pixels, np.uint8(GREY))
    if change == "hue":
        hue, *rest = image.convert("RGB").convert("HSV").split()
        result = Image.merge(
            "HSV", [hue.point(lambda value: (value + round(degrees * 256 / 360)) % 256), *rest]
        ).convert("RGB")
    elif change == "greyscale":
        result = image.convert("L")
    else:
        result = image.filter(ImageFilter.GaussianBlur(width * BLUR_SHARE_OF_WIDTH))
    return np.asarray(result.convert(image.mode)).reshape(pixels.shape)
