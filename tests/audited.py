"""Data with a known truth, for the tests of the audit and the review."""

import numpy as np
from scipy.special import softmax

from confusion_atlas.pipeline.audits import run_audit
from confusion_atlas.values.specs import AuditSpec
from worlds import Listener


def blobs(samples, classes, width=48, apart=3.6):
    """Gaussian classes: features, their classes, and the exact probability of each class."""
    random = np.random.default_rng(0)
    true, centres = random.integers(classes, size=samples), apart * np.eye(classes, width)
    features = centres[true] + random.normal(size=(samples, width))
    return features, true, softmax(features @ centres.T, 1)


def flipped(true, classes, share, towards=None):
    """To any other class, or to the one that is ``towards`` further on."""
    random = np.random.default_rng(1)
    other = (true + (towards or random.integers(1, classes, len(true)))) % classes
    return np.where(random.random(len(true)) < share, other, true)


def audited(run):
    """What the worker does, in this process."""
    run_audit(AuditSpec(out=run.path), Listener())
    return run
