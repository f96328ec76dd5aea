"""Telling features and outputs that have learnt the training labels by heart. Those cannot judge them."""

from collections.abc import Sequence

import numpy as np

from confusion_atlas.audit.methods.discriminant import Block, OutOfFoldDiscriminant, row_chunks

ERROR_RATIOS = (0.7, 0.4)
"""The least errors on training samples, as a share of those on held-out ones. The second if none meets the first."""
SURE = 3.0
BY_HEART = 0.005
FEWEST_SAMPLES = 50
PROBED_SAMPLES = 8000


def probe_errors(block: Block, labels: np.ndarray, classes: int, training: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Whether a probe on the block misses the label, for some training samples and for some held-out ones."""
    order = np.random.default_rng(0).permutation(len(labels))
    rows = np.sort(np.concatenate([order[side[order]][:PROBED_SAMPLES] for side in (training, ~training)]))
    probe = OutOfFoldDiscriminant([block.take(rows)], labels[rows], classes)
    predicted = np.concatenate([probe.logits(part).argmax(1) for part in row_chunks(np.arange(len(rows)), classes)])
    missed = predicted != labels[rows]
    return missed[training[rows]], missed[~training[rows]]


def unmemorised(errors: Sequence[tuple[np.ndarray, np.ndarray]]) -> list[bool]:
    """For each pair of errors on the training samples and on the held-out ones, whether it can be used."""
    for ratio in ERROR_RATIOS:
        usable = [not _memorised(training, held_out, ratio) for training, held_out in errors]
        if any(usable):
            break
    return usable


def flawless(errors: np.ndarray) -> bool:
    return len(errors) >= FEWEST_SAMPLES and errors.mean() <= BY_HEART


def _memorised(training: np.ndarray, held_out: np.ndarray, ratio: float) -> bool:
    if len(held_out) < FEWEST_SAMPLES or not len(training):
        return flawless(training)
    first, second, pooled = training.mean(), held_out.mean(), np.concatenate([training, held_out]).mean()
    error = np.sqrt(pooled * (1 - pooled) * (1 / len(training) + 1 / len(held_out)))
    return bool(first < ratio * second and second - first > SURE * error)
