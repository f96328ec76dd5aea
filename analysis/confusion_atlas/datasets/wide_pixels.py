"""Images of floats or 32-bit integers. Their type does not say which value is white, and Pillow clips them at 255."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
from PIL import Image, TiffImagePlugin

from confusion_atlas.datasets.catalogue import Catalogue, ImageList
from confusion_atlas.datasets.decoded import UNREADABLE
from confusion_atlas.values.errors import AtlasError

_WIDE_MODES = ("F", "I")
_WIDE_EXTENSIONS = (".tif", ".tiff", ".pgm", ".ppm")
"""Only these files can hold such values, so no others are opened to look."""
_UNSIGNED = (1,)
"""TIFF's sample format of unsigned integers, which is also its default."""
_CONVERT = "Convert the images to 8 bits as the model's training did, or pass a Dataset that reads them."


ValueRange = tuple[float, float]
"""The values that become black and white."""


def with_wide_images_scaled(catalogue: Catalogue) -> Catalogue:
    """The catalogue whose wide images open as grey images of bytes, on one scale for the whole dataset."""
    value_range = _find_value_range(catalogue.train.followed_by(catalogue.val))
    if value_range is None:
        return catalogue
    black, white = value_range
    note = (
        f"Images of floats or wide integers were scaled to 256 levels, with {black:g} as black and {white:g} as white "
        "in all of them. The mean and std apply to that range taken as 0 to 1."
    )
    return replace(
        catalogue,
        train=_scaled(catalogue.train, value_range),
        val=_scaled(catalogue.val, value_range),
        notes=[*catalogue.notes, note],
        value_range=value_range,
    )


def _find_value_range(images: ImageList) -> ValueRange | None:
    """0 to 1 if that holds all wide images' values, or else their extremes. ``None`` if they are bytes already."""
    extremes_by_id = {}
    for row, id_ in enumerate(images.ids):
        if id_.lower().endswith(_WIDE_EXTENSIONS):
            with suppress(*UNREADABLE), images.open(row) as image:
                if image.mode in _WIDE_MODES:
                    values = _values(image)
                    extremes_by_id[id_] = (float(values.min()), float(values.max()))
    if not extremes_by_id:
        return None
    ids = list(extremes_by_id)
    extremes = np.array(list(extremes_by_id.values()))
    is_finite = np.isfinite(extremes).all(axis=1)
    if not is_finite.all():
        raise AtlasError(f"The image {ids[is_finite.argmin()]} has NaN or infinite pixels. {_CONVERT}")

    lowest = float(extremes.min())
    highest = float(extremes.max())
    if lowest >= 0 and highest <= 1:
        return 0.0, 1.0
    if (lowest >= 0 and highest <= 255) or lowest == highest:
        return None
    darkest, brightest = _as_bytes(extremes, (lowest, highest)).T
    if np.mean(darkest == brightest) > 0.5:
        outlier = ids[np.abs(extremes).max(axis=1).argmax()]
        raise AtlasError(
            f"The images' values reach from {lowest:g} to {highest:g} (see {outlier}), and on that scale most images "
            f"are of one flat grey. {_CONVERT}"
        )
    return lowest, highest


def _as_bytes(values: np.ndarray, value_range: ValueRange) -> np.ndarray:
    black, white = value_range
    shares = (values.astype(np.float64) - black) / (white - black)
    return np.round(255 * shares).astype(np.uint8)


def _scaled(images: ImageList, value_range: ValueRange) -> ImageList:
    def open_scaled(row: int) -> Image.Image:
        image = images.open(row)
        if image.mode not in _WIDE_MODES:
            return image
        with image:
            return Image.fromarray(_as_bytes(_values(image), value_range))

    return replace(images, open=open_scaled)


def _values(image: Image.Image) -> np.ndarray:
    """The image's values. Pillow gives a TIFF's unsigned 32-bit integers as signed ones, which is undone."""
    values = np.asarray(image)
    if isinstance(image, TiffImagePlugin.TiffImageFile) and image.mode == "I":
        sample_format = image.tag_v2.get(TiffImagePlugin.SAMPLEFORMAT, _UNSIGNED)
        return values.view(np.uint32) if sample_format == _UNSIGNED else values
    return values
