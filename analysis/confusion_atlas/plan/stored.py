"""The stored part of a run's plan: what it reads, and whether there can be one. Nothing here computes it."""

from confusion_atlas.causes.stored import CAUSES, obstacle
from confusion_atlas.plan.results import Checks
from confusion_atlas.runs import fingerprints
from confusion_atlas.runs.derived import Derived
from confusion_atlas.runs.folder import RunFolder
from confusion_atlas.runs.result_files import JsonFile


def _reads(run: RunFolder) -> fingerprints.Fingerprints:
    """The causes with all that they read, which includes the audit and the slices."""
    return {"causes": str(CAUSES.version), **CAUSES.reads(run)}


CHECKS = Derived(name="plan", version=2, reads=_reads, file=JsonFile(Checks), obstacle=obstacle)
