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
"""The blur's standard deviation. As a share of the width, it removes the same detail at any resolution."""
GREY = 128


@dataclass(frozen=True, eq=False)
class Canvas:
    """Converts between a model's inputs and their pixels.

    ``span`` is shaped (2, channels), and has each channel's input values for black and for white.
    """

    span: torch.Tensor
    preprocessing: Preprocessing | None = None

    def pixels(self, inputs: Inputs) -> np.ndarray:
        """The images as bytes, shaped (images, height, width, channels), with colours in RGB order."""
        black, white = self.span
        images = main_input(inputs).cpu().float().permute(0, 2, 3, 1)
        levels = 255 * (images - black) / (white - black)
        return self._swap_if_bgr(levels.round().clamp(0, 255).byte().numpy())

    def each_image(self, change: Callable[[np.ndarray], np.ndarray]) -> Callable[[Inputs], Inputs]:
        """A function that applies ``change`` to the pixels of each image in a batch of inputs.

        Only the difference is added to the inputs, so that rounding to bytes changes nothing by itself.
        """
        black, white = self.span

        def apply(inputs: Inputs) -> Inputs:
            before = self.pixels(inputs)
            after = np.stack([change(pixels) for pixels in before])
            in_levels = self._swap_if_bgr(after.astype(np.float32) - before).copy()
            difference = (torch.from_numpy(in_levels) * (white - black) / 255).permute(0, 3, 1, 2)
            images = main_input(inputs)
            changed_images = (images + difference.to(images.device)).to(images.dtype)
            if isinstance(inputs, Mapping):
                main_name = next(iter(inputs))
                return {**inputs, main_name: changed_images}
            return changed_images

        return apply

    def fit(self, image: Image.Image, shape: tuple[int, ...]) -> np.ndarray:
        """An edited image as pixels of the ``shape`` (height, width, channels).

        An image that has the input's size is an edit of the input, and is not cropped a second time.
        """
        height, width, channels = shape
        if self.preprocessing is None or (image.height, image.width) == (height, width):
            return fitted(image, Preprocessing((height, width), channels))
        return fitted(image, self.preprocessing)

    def _swap_if_bgr(self, images: np.ndarray) -> np.ndarray:
        """The images with their last axis reversed, if the model reads the colours in reverse order."""
        return images[..., ::-1] if self.preprocessing and self.preprocessing.flipped else images


def canvas_of(samples: Samples) -> Canvas | None:
    """The canvas for those samples, or ``None`` unless they are images."""
    if isinstance(samples, ImageSamples):
        mean, std = torch.tensor([samples.preprocessing.mean, samples.preprocessing.std])
        return Canvas(torch.stack([-mean, 1 - mean]) / std, samples.preprocessing)
    if isinstance(samples, BatchedSamples) and samples.span is not None:
        return Canvas(samples.span)
    return None


def read_edit(file: bytes) -> tuple[Image.Image, bool]:
    """The image, and whether it had transparent parts. Those turn grey, as an eraser leaves their colours behind."""
    try:
        with Image.open(io.BytesIO(file), formats=("PNG", "JPEG", "WEBP", "BMP")) as image:
            rgba = image.convert("RGBA")
            is_opaque = np.asarray(rgba.getchannel("A")).min() == 255
            if is_opaque:
                return image.copy(), False
            background = Image.new("RGBA", image.size, (GREY, GREY, GREY))
            return Image.alpha_composite(background, rgba), True
    except UNREADABLE as error:
        raise AtlasError("The upload cannot be read as an image. Upload a PNG, JPEG, WebP or BMP file.") from error


def changed(pixels: np.ndarray, change: str, degrees: int = 0) -> np.ndarray:
    """One image, shaped (height, width, channels), after the change of that name.

    ``centre`` and ``border`` keep that part and grey the other. The centre is half as high and wide as the image.
    """
    height, width, _ = pixels.shape
    if change in ("centre", "border"):
        centre = np.zeros((height, width, 1), bool)
        centre[height // 4 : height - height // 4, width // 4 : width - width // 4] = True
        kept = centre if change == "centre" else ~centre
        return np.where(kept, pixels, np.uint8(GREY))
    image = as_image(pixels)
    if change == "hue":
        result = _hue_shifted(image, degrees)
    elif change == "greyscale":
        result = image.convert("L")
    else:
        result = image.filter(ImageFilter.GaussianBlur(width * BLUR_SHARE_OF_WIDTH))
    return np.asarray(result.convert(image.mode)).reshape(pixels.shape)


def _hue_shifted(image: Image.Image, degrees: int) -> Image.Image:
    hue, saturation, value = image.convert("RGB").convert("HSV").split()
    shift = round(degrees * 256 / 360)  # Pillow's colour wheel has 256 steps
    hue = hue.point(lambda step: (step + shift) % 256)
    return Image.merge("HSV", [hue, saturation, value]).convert("RGB")
