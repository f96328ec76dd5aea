"""A run's findings. Each is one function with the ``finder`` decorator, in one of the modules imported here."""

from confusion_atlas.results.findings import classes, communities, labels, pairs, samples, slices, training
from confusion_atlas.results.findings.ranking import Findings, findings, title_of

__all__ = [
    "Findings",
    "classes",
    "communities",
    "findings",
    "labels",
    "pairs",
    "samples",
    "slices",
    "title_of",
    "training",
]
