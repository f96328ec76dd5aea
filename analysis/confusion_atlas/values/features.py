"""A layer's features in a byte each, which is what a run keeps of them once the model is gone."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

WIDTHS = (256, 128, 128)
"""The most components of the deepest probed layer, and of the two before it: 512 bytes for each sample."""
MAX_EPOCH_BYTES = 256_000_000
"""What one epoch's features may add to a run. The full ``WIDTHS`` fit for up to 500,000 samples."""
MIN_COMPONENTS = 32
"""A layer that has no room for this many is not kept. The deepest has them whatever they take."""


@dataclass(frozen=True, eq=False)
class CompactFeatures:
    """Principal components of the standardised features.

    ``codes`` has each split's int8 array, shaped (samples, components). ``codes * scale`` gives the components.
    """

    codes: dict[str, np.ndarray]
    scale: np.ndarray


def kept_widths(layers: Sequence[str], samples: int) -> dict[str, int]:
    """How many components to keep of which ``layers``, which are in order of depth. The deepest is served first."""
    bytes_per_sample = max(MAX_EPOCH_BYTES // samples, MIN_COMPONENTS)
    widths = {}
    for layer, full_width in zip(reversed(layers), WIDTHS, strict=False):
        if bytes_per_sample < MIN_COMPONENTS:
            break
        widths[layer] = min(full_width, bytes_per_sample)
        bytes_per_sample -= widths[layer]
    return widths


def kept_epochs(epochs: Collection[int]) -> list[int]:
    """The epochs whose features are kept: an early one, the one that will be early next, and the newest.

    The first two are among the 1st, 2nd, 4th, 8th… recorded, so the early one lies in the second quarter of the run
    although a training's length is not known in advance.
    """
    if not epochs:
        return []
    ordered = sorted(epochs)
    next_early = 1  # counted from 1: the highest power of two before the newest
    while 2 * next_early < len(ordered):
        next_early *= 2
    early = max(next_early // 2, 1)
    return sorted({ordered[early - 1], ordered[next_early - 1], ordered[-1]})
