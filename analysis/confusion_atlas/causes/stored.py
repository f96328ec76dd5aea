"""A run's causes: whether there can be any, and those that are stored. Nothing here computes them."""

from functools import lru_cache

from confusion_atlas.audit.stored import AUDIT, label_obstacle
from confusion_atlas.causes.results import TESTED_CAUSES, TITLES, Causes, Diagnosis
from confusion_atlas.runs import fingerprints
from confusion_atlas.runs.derived import Derived
from confusion_atlas.runs.folder import RunFolder
from confusion_atlas.runs.result_files import JsonFile
from confusion_atlas.values.errors import AtlasError
from confusion_atlas.values.frames import FrameKey
from confusion_atlas.views.columns import sample_columns

NEEDS_SAMPLES = "Causes cannot be tested, because this run holds only totals. Import a prediction for each sample."
NEEDS_MORE = (
    "Causes cannot be tested, because this run holds only predictions. Import probabilities or metadata with them, "
    "or give features to from_activations."
)
NOT_YET = "The causes have not been tested yet. `confusion-atlas export RUN --table causes` tests them."
UNTRIED = "That was not tried."
ESTIMATE = "This estimates a head refitted to the stored features, not a retraining."


@lru_cache(maxsize=8)
def obstacle(run: RunFolder) -> str | None:
    """Why no cause at all can be tested."""
    if not run.records:
        return "The run has no frames yet."
    if run.kind_of_input == "dataset":
        return "This run inspects a dataset, and has no model of yours whose errors could be explained. Analyse one."
    frame = run.frame(run.find())
    split = frame.key.split
    if frame.predicted is None or split not in run.listed_splits:
        return NEEDS_SAMPLES
    has_slices = len(sample_columns(run, split, False).columns) or run.split_file(split, "thumbnails").exists()
    has_scores_or_features = label_obstacle(run) is None
    return None if has_slices or has_scores_or_features or true_probes(run, frame.key) else NEEDS_MORE


def true_probes(run: RunFolder, key: FrameKey) -> list[FrameKey]:
    """The other frames of that epoch and split that were fitted to the true labels."""
    candidates = (key._replace(layer=layer, lam=1.0, seed=0) for layer in run.layers)
    return [probe for probe in candidates if probe in run.records and probe != key]


def _reads(run: RunFolder) -> fingerprints.Fingerprints:
    """The audit with all that it reads, the images, and the frames up to the one that is explained."""
    explained = run.find()
    keys = [key for key in run.records if key.split == explained.split and key.epoch <= explained.epoch]
    of_audit = {"audit": str(AUDIT.version), **AUDIT.reads(run)}
    return of_audit | fingerprints.of_frames(run, keys) | fingerprints.of_thumbnails(run)


CAUSES = Derived(name="causes", version=6, reads=_reads, file=JsonFile(Causes), obstacle=obstacle)


def subgroup_rows(run: RunFolder, split: str, true: int, predicted: int) -> tuple[int, ...]:
    """The split's rows in the subgroup that explains a confusion, clearest first."""
    causes = CAUSES.latest(run)
    diagnosis = causes.of(true, predicted) if causes else None
    rows = [row for explanation in diagnosis.explanations for row in explanation.inside] if diagnosis else []
    if causes is None or not rows:
        raise AtlasError("No subgroup is stored for that confusion. Press Escape.")
    if split != causes.key.split:
        raise AtlasError(f"The subgroup is one of the split {causes.key.split}. Choose that split, or press Escape.")
    return tuple(rows)


def untested_in_words(diagnosis: Diagnosis) -> list[str]:
    """A sentence for each thing that is lacking."""
    if not diagnosis.examined:
        return ["The six causes were not tested for this confusion."]
    by_lack: dict[str, list[str]] = {}
    for cause, lack in diagnosis.untested.items():
        by_lack.setdefault(lack, []).append(TITLES[cause].lower())
    if len(diagnosis.untested) == len(TESTED_CAUSES) and len(by_lack) == 1:
        return [f"Each test needs {lack}." for lack in by_lack]
    return [f"Not tested for want of {lack}: {'; '.join(names)}." for lack, names in by_lack.items()]
