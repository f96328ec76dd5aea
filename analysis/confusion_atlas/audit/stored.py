"""A run's audit: what it reads, whether there can be one, and the one that is stored. Nothing here computes one."""

import numpy as np

from confusion_atlas.audit.results import Audit
from confusion_atlas.runs import fingerprints
from confusion_atlas.runs.derived import Derived
from confusion_atlas.runs.folder import RunFolder
from confusion_atlas.runs.result_files import ArrayFile
from confusion_atlas.runs.sample_index import index_samples
from confusion_atlas.values.frames import OUTPUT, FrameKey

NEEDS_SAMPLES = "Labels cannot be audited, because this run holds only totals. Import each sample's probabilities."
NEEDS_SCORES = (
    "Labels cannot be audited, because this run has no probabilities. Import each sample's probability of every "
    "class, from a model that was not trained on that sample, or give features to from_activations."
)
NEEDS_FEATURES = (
    "Labels cannot be audited, because this run keeps neither features nor probabilities. "
    "A new analysis keeps them, unless it is given --no-keep-features."
)
NOT_YET = "The labels have not been audited yet. `confusion-atlas export RUN --table relabel` audits them."


def scored_outputs(run: RunFolder) -> dict[int, dict[str, FrameKey]]:
    """For each epoch, the frames of the model's output that have scores, by split."""
    outputs: dict[int, dict[str, FrameKey]] = {}
    for key, record in (run.records | run.fitting_records).items():
        if key.layer == OUTPUT and record.scored and key.split in run.listed_splits:
            outputs.setdefault(key.epoch, {})[key.split] = key
    return dict(sorted(outputs.items()))


def label_obstacle(run: RunFolder) -> str | None:
    """What the run lacks for an audit of its labels."""
    if run.feature_layers or scored_outputs(run):
        return None
    if not run.listed_splits:
        return NEEDS_SAMPLES
    return NEEDS_FEATURES if run.kind_of_input in ("model", "activations") else NEEDS_SCORES


def has_texts(run: RunFolder) -> bool:
    """Whether any split's samples have texts."""
    return any("text" in samples.column_names for samples in map(run.samples, run.listed_splits) if samples)


def _obstacle(run: RunFolder) -> str | None:
    """Why nothing at all can be audited. Texts alone are enough to find duplicates."""
    return None if has_texts(run) else label_obstacle(run)


def _reads(run: RunFolder) -> fingerprints.Fingerprints:
    outputs = [key for keys in scored_outputs(run).values() for key in keys.values()]
    return fingerprints.of_samples(run) | fingerprints.of_frames(run, outputs) | fingerprints.of_features(run)


AUDIT = Derived(name="audit", version=8, reads=_reads, file=ArrayFile(Audit), obstacle=_obstacle)


def why_unjudged(run: RunFolder, audit: Audit | None) -> str:
    """The reason why no label has a ``p_wrong``."""
    return label_obstacle(run) or (" ".join(audit.warnings) if audit else NOT_YET)


def p_wrong(run: RunFolder, split: str, rows: np.ndarray) -> np.ndarray | float:
    """The probability that the label is wrong, for those rows of the split. NaN without a current audit."""
    audit = AUDIT.current(run)
    return np.nan if audit is None else audit.p_wrong[index_samples(run).span(split)][rows]
