"""Brightness, hue and blur of images. Each function takes RGB bytes, shaped (images, height, width, 3)."""

import numpy as np
import pandas as pd
import scipy

HUES = {"red": 15, "orange": 45, "yellow": 70, "green": 165, "cyan": 195, "blue": 260, "purple": 300, "pink": 345}
"""The angle at which each colour ends. Red begins where pink ends."""
GREY_BELOW = 0.04
"""The mean chroma, of 1, below which an image has no hue."""
_LUMA = np.array([0.299, 0.587, 0.114], np.float32) / 255
_SMEAR = 5


def properties(pixels: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame({"brightness": brightness(pixels), "hue": hue(pixels), "blur": blur(pixels)})


def brightness(pixels: np.ndarray) -> np.ndarray:
    """The mean luma (ITU-R BT.601), from 0 for black to 1 for white."""
    return (pixels @ _LUMA).mean((1, 2), dtype=float)


def hue(pixels: np.ndarray) -> np.ndarray:
    """The name of the colour that holds most of an image's chroma, or "grey"."""
    red, green, blue = (pixels[..., at].reshape(len(pixels), -1).astype(np.float32) for at in range(3))
    top = np.maximum(np.maximum(red, green), blue)
    chroma = top - np.minimum(np.minimum(red, green), blue)
    turn = np.where(top == red, green - blue, np.where(top == green, blue - red + 2 * chroma, red - green + 4 * chroma))
    angle = (60 * turn / np.maximum(chroma, 1) + 360).astype(np.int16)
    colour = (np.searchsorted(list(HUES.values()), np.arange(720) % 360, "right") % len(HUES))[angle]
    cells = colour + len(HUES) * np.arange(len(pixels))[:, None]
    held = np.bincount(cells.ravel(), chroma.ravel(), len(HUES) * len(pixels)).reshape(len(pixels), -1)
    names = np.array([*HUES, "grey"], dtype=object)
    return names[np.where(chroma.mean(1) < 255 * GREY_BELOW, -1, held.argmax(1))]


def blur(pixels: np.ndarray) -> np.ndarray:
    """From 0 for sharp to 1: the share of an image's contrast that survives more blurring (Crété et al. 2007).

    Unlike the variance of the Laplacian, it does not call a dark image blurred. An image of one colour has NaN.
    """
    luma, shares = pixels @ _LUMA, []
    for axis in (1, 2):
        steps = abs(np.diff(luma, axis=axis))
        left = abs(np.diff(scipy.ndimage.uniform_filter1d(luma, _SMEAR, axis), axis=axis))
        total = steps.sum((1, 2), dtype=float)
        shares.append(np.minimum(steps, left).sum((1, 2), dtype=float) / np.where(total > 1e-4, total, np.nan))
    return np.fmax(*shares)
