"""The preprocessings that a model may have been trained with, in the place of the one that was given."""

import math
from dataclasses import replace
from functools import cache

import numpy as np

from confusion_atlas.datasets.images import ImageSamples
from confusion_atlas.pipeline.setup_trials import FirstBatchNorm
from confusion_atlas.pipeline.subject import Subject
from confusion_atlas.values.preprocessing import Preprocessing

Normalisation = tuple[tuple[float, ...], tuple[float, ...]]
"""Each channel's mean and standard deviation, for pixels from 0 to 1."""

_BYTE = 0.003922
"""1/255 as a user would type it. Dividing by it gives pixels from 0 to 255."""

COMMON_NORMALISATIONS: dict[int, list[Normalisation]] = {
    1: [
        ((0.0,), (1.0,)),  # none
        ((0.5,), (0.5,)),  # from -1 to 1
        ((0.0,), (_BYTE,)),  # from 0 to 255
        ((0.1307,), (0.3081,)),  # MNIST's
    ],
    3: [
        ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225)),  # ImageNet's, and near enough CLIP's
        ((0.0,) * 3, (1.0,) * 3),
        ((0.5,) * 3, (0.5,) * 3),
        ((0.0,) * 3, (_BYTE,) * 3),
        ((0.485, 0.456, 0.406), (_BYTE,) * 3),  # Caffe's: from 0 to 255, less ImageNet's mean
    ],
}
"""By the number of channels, the most usual first. The values are in RGB order."""

COMMON_SIDES = (28, 32, 48, 64, 96, 128, 160, 224, 299, 384)
"""The sizes that classifiers are usually trained at, in pixels."""

_STATISTICS_VALUES = 20_000_000
"""The training images' statistics are taken from about so many of their bytes, as they are where --mean is left out."""


class Alternatives:
    """Offers the preprocessings that are one usual mistake away from another."""

    def __init__(self, subject: Subject) -> None:
        assert isinstance(subject.data.train, ImageSamples)
        self._images = subject.data.train
        self._given = self._images.preprocessing
        self._published = subject.model.preprocessing if subject.model.preprocessing.library else None
        self._batch_norm_mismatch = None
        if self._published is None:
            self._normalisations = [_statistics_of(self._images), *COMMON_NORMALISATIONS[self._given.channels or 3]]
            batch_norm = FirstBatchNorm.of(subject)
            self._batch_norm_mismatch = None if batch_norm is None else cache(batch_norm.mismatch)

    def near(self, current: Preprocessing) -> list[Preprocessing]:
        """The alternatives to ``current``, the more usual first.

        A pretrained model has only its published preprocessing. That is the right one by definition, even where
        another size happens to suit the dataset better.
        """
        if self._published is not None:
            candidates = [self._published]
        else:
            candidates = self._other_colours(current) + self._other_sizes(current)
        return [candidate for candidate in dict.fromkeys(candidates) if candidate != current]

    def is_backed_by_batch_norm(self, alternative: Preprocessing) -> bool:
        """Whether it has another normalisation, which fits the statistics of training better than the given one."""
        is_renormalised = (alternative.mean, alternative.std) != (self._given.mean, self._given.std)
        if self._batch_norm_mismatch is None or not is_renormalised:
            return False
        return self._mismatch(alternative) < self._mismatch(self._given)

    def _other_colours(self, current: Preprocessing) -> list[Preprocessing]:
        """Other normalisations, and the other order of the channels."""
        renormalised = self._renormalised(current)
        swapped = [_swapped(current)] if current.channels == 3 else []
        if self._batch_norm_mismatch is None:
            return swapped + renormalised

        # A batch norm judges each at a small part of a forward pass, so both mistakes at once can be tried too.
        # A normalisation goes on to the whole model only if it fits the statistics better than the current one.
        # The plain swap always does, since a dataset's reds and blues may be alike on the whole.
        best_of_each_order = [min(renormalised, key=self._mismatch)]
        for candidate in swapped:
            best_of_each_order.append(min(self._renormalised(candidate), key=self._mismatch))
        return swapped + [best for best in best_of_each_order if self._mismatch(best) < self._mismatch(current)]

    def _mismatch(self, candidate: Preprocessing) -> float:
        assert self._batch_norm_mismatch is not None
        return self._batch_norm_mismatch(replace(candidate, size=self._given.size))

    def _renormalised(self, current: Preprocessing) -> list[Preprocessing]:
        order = slice(None, None, -1 if current.flipped else 1)
        return [replace(current, mean=mean[order], std=std[order]) for mean, std in self._normalisations]

    def _other_sizes(self, current: Preprocessing) -> list[Preprocessing]:
        """The next smaller and the next larger of the common sizes, and the size that the files have."""
        assert current.size is not None
        side = min(current.size)
        smaller = [other for other in COMMON_SIDES if other < side]
        larger = [other for other in COMMON_SIDES if other > side]
        sides = smaller[-1:] + larger[:1]
        width, height = self._images.details.value_counts(["width", "height"]).index[0]
        if width == height and width <= COMMON_SIDES[-1]:  # no classifier reads whole photographs
            sides.append(int(width))
        return [replace(current, size=(other, other)) for other in sides]


def _swapped(preprocessing: Preprocessing) -> Preprocessing:
    """With red and blue swapped. The mean and the standard deviation stay as they are typed."""
    return replace(preprocessing, flipped=not preprocessing.flipped)


def _statistics_of(images: ImageSamples) -> Normalisation:
    step = max(1, len(images.rows) * math.prod(images.pixels.shape[1:]) // _STATISTICS_VALUES)
    pixels = images.pixels[images.rows[::step]]
    levels = np.arange(256) / 255
    means = []
    deviations = []
    for channel in range(pixels.shape[-1]):
        histogram = np.bincount(pixels[..., channel].ravel(), minlength=256)
        mean = np.average(levels, weights=histogram)
        deviation = np.sqrt(np.average((levels - mean) ** 2, weights=histogram))
        means.append(round(float(mean), 4))
        deviations.append(round(max(float(deviation), _BYTE), 4))
    return tuple(means), tuple(deviations)
