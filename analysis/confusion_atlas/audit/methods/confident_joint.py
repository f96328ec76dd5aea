"""How many labels are worth a look, by the confident joint of Northcutt, Jiang and Chuang (2021)."""

import numpy as np


def confident_disagreements(probabilities: np.ndarray, candidates: np.ndarray, classes: int) -> int:
    """The number of samples that are confidently of another class than their label.

    ``candidates`` is (samples, a few) classes with the label first, and ``probabilities`` are theirs, without the label
    having been seen. A class's threshold is its mean probability among the samples that are labelled with it. A sample
    counts for the likeliest of the classes whose threshold it reaches.
    """
    labels = candidates[:, 0]
    class_sizes = np.bincount(labels, minlength=classes)
    thresholds = np.bincount(labels, probabilities[:, 0], classes) / class_sizes.clip(1)
    thresholds[class_sizes == 0] = np.inf
    confident = np.where(probabilities >= thresholds[candidates], probabilities, 0)
    # Where no threshold is reached, the row is all zeros and counts for the label.
    return int(np.count_nonzero(confident.argmax(1)))
