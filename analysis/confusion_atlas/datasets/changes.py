"""Changes to images that test what a confusion rests on."""

import numpy as np
from PIL import Image, ImageFilter

from confusion_atlas.datasets.images import as_image

BLUR_SHARE_OF_WIDTH = 1 / 24


def changed(pixels: np.ndarray, change: str, degrees: int = 0) -> np.ndarray:
    """One (height, width, channels) image. ``centre`` and ``border`` keep that part, and grey the other."""
    image, (height, width, _) = as_image(pixels), pixels.shape
    if change in ("centre", "border"):
        middle = np.zeros((height, width, 1), bool)
        middle[height // 4 : height - height // 4, width // 4 : width - width // 4] = True
        return np.where(middle == (change == "centre"), pixels, np.uint8(128))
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
