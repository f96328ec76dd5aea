"""The samples that lie in a slice of their metadata where predictions and labels differ more than elsewhere."""

import numpy as np

from confusion_atlas.runs.folder import RunFolder
from confusion_atlas.runs.sample_index import index_samples
from confusion_atlas.slices.search import ALL_CLASSES, search
from confusion_atlas.views.columns import sample_columns
from confusion_atlas.views.slicing import cut, mask


def in_failing_slice(run: RunFolder, samples: np.ndarray, agrees: np.ndarray) -> np.ndarray:
    """Which of the ``samples`` lie in such a slice of their split. ``agrees`` says whose label is the prediction."""
    index = index_samples(run)
    failing = np.zeros(len(samples), bool)
    for split in index.splits:
        span = index.span(split)
        in_split = (span.start <= samples) & (samples < span.stop)
        if not in_split.any():
            continue
        metadata = sample_columns(run, split, images=False).iloc[samples[in_split] - span.start]
        labels = index.labels[samples[in_split]]
        slices = search(cut(metadata), labels, agrees[in_split]).found
        for column, value, label in slices.loc[slices["leading"], ["column", "value", "class"]].to_numpy():
            inside = mask(metadata, column, value)
            failing[in_split] |= inside if label == ALL_CLASSES else inside & (labels == label)
    return failing
