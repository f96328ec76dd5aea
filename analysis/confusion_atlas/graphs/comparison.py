"""Which confusions differ between two sets of frames over the same classes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy

from confusion_atlas.graphs.significance import false_discovery_rates
from confusion_atlas.values.frames import Confusions


@dataclass(frozen=True)
class Changes:
    """Every confusion that either side has, the clearest change first. ``q`` is NaN without counts."""

    true: np.ndarray
    predicted: np.ndarray
    before: np.ndarray
    after: np.ndarray
    q: np.ndarray
    uses_seeds: bool


def renumbered(confusions: Confusions, index: np.ndarray, classes: int) -> Confusions:
    """Under new class numbers. Classes with index -1 become one last class, so that no error is lost."""
    index = np.where(index < 0, classes, index)
    return Confusions.of(classes + 1, index[confusions.true], index[confusions.predicted], confusions.count)


def changes(before: Sequence[Confusions], after: Sequence[Confusions], classes: int | None = None) -> Changes:
    """With one frame a side, only the sampling of images is tested. With several, their spread is (Welch).

    Only confusions among the first ``classes`` are listed.
    """
    frames, size = [*before, *after], before[0].classes
    classes = classes or size
    flat = [frame.true * size + frame.predicted for frame in frames]
    cells = np.unique(np.concatenate(flat))
    true, predicted = cells // size, cells % size
    counts = np.zeros((len(frames), len(cells)))
    for row, frame, own in zip(counts, frames, flat, strict=True):
        row[np.searchsorted(cells, own)] = frame.count
    supports = np.stack([frame.support[true] for frame in frames])
    kept = (true != predicted) & (np.maximum(true, predicted) < classes) & (supports > 0).all(0)
    counts, supports, side = counts[:, kept], supports[:, kept], len(before)
    rates = counts / supports
    first, second = rates[:side].mean(0), rates[side:].mean(0)

    uses_seeds = min(len(before), len(after)) > 1
    counted = all(frame.counted for frame in frames)
    if not counted:
        p = np.ones(len(first))
    elif uses_seeds:
        p = _welch(rates[:side], rates[side:], supports.mean(0))
    else:
        p = _exact(
            *(np.rint(part.mean(0)) for part in (counts[:side], counts[side:], supports[:side], supports[side:]))
        )
    order = np.lexsort((-np.abs(second - first), p))
    q = false_discovery_rates(p, classes * (classes - 1)) if counted else np.full(len(p), np.nan)
    return Changes(true[kept][order], predicted[kept][order], first[order], second[order], q[order], uses_seeds)


def _exact(first: np.ndarray, second: np.ndarray, of_first: np.ndarray, of_second: np.ndarray) -> np.ndarray:
    """Fisher's exact test, with the smaller tail doubled."""
    tables, which = np.unique(
        np.stack([first, of_first + of_second, first + second, of_first]), axis=1, return_inverse=True
    )
    count, *margins = tables
    return np.minimum(
        2 * np.minimum(scipy.stats.hypergeom.cdf(count, *margins), scipy.stats.hypergeom.sf(count - 1, *margins)), 1
    )[which]


def _welch(first: np.ndarray, second: np.ndarray, samples: np.ndarray) -> np.ndarray:
    # Seeds that happen to agree on a small count have not shown that there is no noise.
    floor = np.concatenate([first, second]).mean(0) / samples / 4
    one, other = (np.maximum(side.var(0, ddof=1), floor) / len(side) for side in (first, second))
    freedom = (one + other) ** 2 / (one**2 / (len(first) - 1) + other**2 / (len(second) - 1))
    return 2 * scipy.special.stdtr(freedom, -np.abs(first.mean(0) - second.mean(0)) / np.sqrt(one + other))
