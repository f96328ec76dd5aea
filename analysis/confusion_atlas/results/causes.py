"""A run's causes: whether there can be any, and those that are stored. Nothing here computes them."""

from functools import lru_cache

from confusion_atlas.results import audits
from confusion_atlas.results.metadata import sample_columns
from confusion_atlas.store.caches import keep, recall
from confusion_atlas.store.causes import read_causes
from confusion_atlas.store.folder import RunFolder, read_manifest
from confusion_atlas.store.writer import RunWriter
from confusion_atlas.values.causes import TITLES, Causes, Diagnosis
from confusion_atlas.values.digests import digest
from confusion_atlas.values.errors import AtlasError
from confusion_atlas.values.frames import FrameKey

VERSION = 4
"""Raise it with any change to the method, so that stored causes are found again."""

NEEDS_SAMPLES = "Causes cannot be tested, because this run holds only totals. Import a prediction for each sample."
NEEDS_MORE = (
    "Causes cannot be tested, because this run holds only predictions. Import probabilities or metadata with them, "
    "or give features to from_activations."
)
NOT_YET = "The causes have not been tested yet. `confusion-atlas export RUN --table causes` tests them."
ESTIMATE = "This estimates a head refitted to the stored features, not a retraining."


@lru_cache(maxsize=8)
def obstacle(run: RunFolder) -> str | None:
    """Why no cause at all can be tested."""
    if not run.records:
        return "The run has no frames yet."
    frame = run.frame(run.outcome())
    if frame.predicted is None or (split := frame.key.split) not in run.listed_splits:
        return NEEDS_SAMPLES
    has_columns = len(sample_columns(run, split, False).columns) or run.split_file(split, "thumbnails").exists()
    return NEEDS_MORE if audits.label_obstacle(run) and not has_columns and not true_probes(run, frame.key) else None


def true_probes(run: RunFolder, key: FrameKey) -> list[FrameKey]:
    """The other frames of that epoch and split that were fitted to the true labels."""
    return [own for own in run.records if own == key._replace(layer=own.layer, lam=1, seed=0) and own != key]


@lru_cache(maxsize=8)
def evidence_digest(run: RunFolder) -> str:
    """It is the same for a copy of the run."""
    key = run.outcome()
    frames = [(*own, record.digest) for own, record in run.records.items() if own.epoch == key.epoch]
    samples, images = (run.split_file(key.split, kind) for kind in ("samples", "thumbnails"))
    return digest(VERSION, audits.evidence_digest(run), frames, samples.read_bytes(), images.exists())


_in_run = lru_cache(maxsize=8)(lambda run: read_causes(run.path))


def stored_causes(run: RunFolder) -> Causes | None:
    """Those of a frame that the run still has, which may be older than its last: see ``is_current``."""
    if obstacle(run):
        return None
    found: Causes | None = _in_run(run)
    if cached := recall(["causes", str(run.path.resolve()), evidence_digest(run)]):
        held = Causes.model_validate_json(cached)
        found = found if found and is_current(run, found) and len(found.diagnoses) >= len(held.diagnoses) else held
    if found is None or found.key not in run.records or run.records[found.key].digest != found.frame:
        return None
    return found


def is_current(run: RunFolder, causes: Causes | None) -> bool:
    return causes is not None and causes.evidence == evidence_digest(run)


def keep_causes(run: RunFolder, causes: Causes) -> None:
    """In the run, or in the cache where the run cannot be written."""
    try:
        RunWriter(run.path, read_manifest(run.path)).add_causes(causes)
    except OSError:
        keep(["causes", str(run.path.resolve()), causes.evidence], causes.model_dump_json())


def subgroup_rows(run: RunFolder, split: str, true: int, predicted: int) -> tuple[int, ...]:
    """The split's rows in the subgroup that explains a confusion, clearest first."""
    found = stored_causes(run)
    diagnosis = found and found.of(true, predicted)
    rows = [row for each in diagnosis.explanations for row in each.inside] if diagnosis else []
    if found is None or not rows:
        raise AtlasError("No subgroup is stored for that confusion. Press Escape.")
    if split != found.key.split:
        raise AtlasError(f"The subgroup is one of the split {found.key.split}. Choose that split, or press Escape.")
    return tuple(rows)


def untested_in_words(diagnosis: Diagnosis) -> list[str]:
    """A sentence for each thing that is lacking."""
    by_lack: dict[str, list[str]] = {}
    for cause, lack in diagnosis.untested.items():
        by_lack.setdefault(lack, []).append(TITLES[cause].lower())
    if len(diagnosis.untested) == len(TITLES) - 1 and len(by_lack) == 1:
        return [f"Each test needs {lack}." for lack in by_lack]
    return [f"Not tested for want of {lack}: {'; '.join(names)}." for lack, names in by_lack.items()]
