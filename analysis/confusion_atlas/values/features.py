"""A layer's features in a byte each, which is what a run keeps of them once the model is gone."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

WIDTHS = (256, 128, 128)
"""The most components of the deepest probed layer, and of the two before it."""
MOST_BYTES = 256_000_000
FEWEST_COMPONENTS = 32


@dataclass(frozen=True, eq=False)
class CompactFeatures:
    """Principal components of the standardised features: for each split, its (samples, components) int8 ``codes``."""

    codes: dict[str, np.ndarray]
    scale: np.ndarray


def kept_widths(layers: Sequence[str], samples: int) -> dict[str, int]:
    """How many components to keep of which layers, so that an epoch stays within ``MOST_BYTES``."""
    left, widths = max(MOST_BYTES // samples, FEWEST_COMPONENTS), {}
    for layer, width in zip(reversed(layers), WIDTHS, strict=False):
        if left >= FEWEST_COMPONENTS:
            widths[layer] = min(width, left)
            left -= widths[layer]
    return widths


def kept_epochs(epochs: Collection[int]) -> list[int]:
    """The newest, an early one, and the one that will be early once the run has grown.

    Those two are the 1st, 2nd, 4th, 8th… recorded, so the early one lies in the second quarter of the run
    although a training's length is not known in advance.
    """
    ordered = sorted(epochs)
    later = 1 << max((len(ordered) - 1).bit_length() - 1, 0)
    return sorted({ordered[rank - 1] for rank in (max(later // 2, 1), later, len(ordered))}) if ordered else []
