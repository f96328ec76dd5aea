"""Brightness, hue and blur of images. Each function takes RGB bytes, shaped (images, height, width, 3)."""

import numpy as np
import pandas as pd
import scipy

HUES = {"red": 15, "orange": 45, "yellow": 70, "green": 165, "cyan": 195, "blue": 260, "purple": 300, "pink": 345}
"""The angle of the colour wheel at which each colour ends. Red begins where pink ends."""
GREY_BELOW = 0.04
"""The mean chroma, of 1, below which an image has no hue: its channels then differ by about 10 of 255."""
_LUMA_WEIGHTS = np.array([0.299, 0.587, 0.114], np.float32) / 255
_REBLUR_PIXELS = 5
"""The length of the box filter with which ``blur`` blurs an image again."""


def properties(pixels: np.ndarray) -> pd.DataFrame:
    """A row for each image, with its ``brightness``, ``hue`` and ``blur``."""
    return pd.DataFrame({"brightness": brightness(pixels), "hue": hue(pixels), "blur": blur(pixels)})


def brightness(pixels: np.ndarray) -> np.ndarray:
    """Each image's mean luma (ITU-R BT.601), from 0 for black to 1 for white."""
    return (pixels @ _LUMA_WEIGHTS).mean((1, 2), dtype=float)


def hue(pixels: np.ndarray) -> np.ndarray:
    """For each image, the name of the colour that holds most of its chroma, or "grey"."""
    images = len(pixels)
    angle, chroma = _angle_and_chroma(pixels.reshape(images, -1, 3))
    colour_of_angle = np.searchsorted(list(HUES.values()), np.arange(720) % 360, "right") % len(HUES)
    image_and_colour = len(HUES) * np.arange(images)[:, None] + colour_of_angle[angle]
    chroma_by_colour = np.bincount(image_and_colour.ravel(), chroma.ravel(), images * len(HUES)).reshape(images, -1)
    names = np.array(list(HUES), dtype=object)[chroma_by_colour.argmax(1)]
    names[chroma.mean(1) < 255 * GREY_BELOW] = "grey"
    return names


def _angle_and_chroma(pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's HSV hue in whole degrees, plus 360 so that none is negative, and its chroma from 0 to 255."""
    red, green, blue = (pixels[..., channel].astype(np.float32) for channel in range(3))
    highest = np.maximum(np.maximum(red, green), blue)
    chroma = highest - np.minimum(np.minimum(red, green), blue)
    sixths_times_chroma = np.select(
        [highest == red, highest == green], [green - blue, blue - red + 2 * chroma], default=red - green + 4 * chroma
    )
    angle = 60 * sixths_times_chroma / np.maximum(chroma, 1) + 360
    return angle.astype(np.int16), chroma


def blur(pixels: np.ndarray) -> np.ndarray:
    """From 0 for sharp to 1: the share of an image's contrast that survives more blurring (Crété et al. 2007).

    Unlike the variance of the Laplacian, it does not call a dark image blurred. An image of one colour has NaN.
    """
    luma = pixels @ _LUMA_WEIGHTS
    return np.fmax(_surviving_contrast(luma, axis=1), _surviving_contrast(luma, axis=2))


def _surviving_contrast(luma: np.ndarray, axis: int) -> np.ndarray:
    """For each image, the share of the steps between neighbours along ``axis`` that is left after blurring."""
    blurred = scipy.ndimage.uniform_filter1d(luma, _REBLUR_PIXELS, axis)
    steps = abs(np.diff(luma, axis=axis))
    blurred_steps = abs(np.diff(blurred, axis=axis))
    contrast = steps.sum((1, 2), dtype=float)
    surviving = np.minimum(steps, blurred_steps).sum((1, 2), dtype=float)
    return surviving / np.where(contrast > 1e-4, contrast, np.nan)  # anything less is rounding
