"""The stored part of a run's plan: what it reads, and whether there can be one. Nothing here computes it."""

from confusion_atlas.causes.stored import CAUSES, obstacle
from confusion_atlas.plan.results import Checks
from confusion_atlas.runs import fingerprints
from confusion_atlas.runs.derived import Derived
from confusion_atlas.runs.folder import RunFolder
from confusion_atlas.runs.result_files import JsonFile

NEEDS_MODEL = "A plan is for a trained model, and this run inspects a dataset. Its findings say what to mend."


def has_model(run: RunFolder) -> bool:
    """Whether there is a model to plan for."""
    return run.kind_of_input != "dataset"


def _obstacle(run: RunFolder) -> str | None:
    return obstacle(run) if has_model(run) else NEEDS_MODEL


def _reads(run: RunFolder) -> fingerprints.Fingerprints:
    """The causes with all that they read, which includes the audit and the slices."""
    return {"causes": str(CAUSES.version), **CAUSES.reads(run)}


CHECKS = Derived(name="plan", version=3, reads=_reads, file=JsonFile(Checks), obstacle=_obstacle)
