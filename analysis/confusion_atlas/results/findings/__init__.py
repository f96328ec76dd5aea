"""A run's findings. Each is one function with the ``finder`` decorator, in one of the modules imported here."""

from confusion_atlas.results.findings import communities, pairs, samples, training
from confusion_atlas.results.findings.ranking import Findings, findings, title_of

__all__ = ["Findings", "communities", "findings", "pairs", "samples", "title_of", "training"]
