"""A run's audit: what it reads, whether there can be one, and the one that is stored. Nothing here computes one."""

import base64
from contextlib import suppress
from weakref import WeakKeyDictionary

import numpy as np

from confusion_atlas.results.roster import roster_of
from confusion_atlas.store.audits import DECISIONS_FILE, audit_bytes, parse_audit, read_audit
from confusion_atlas.store.caches import derived, recall
from confusion_atlas.store.folder import RunFolder, read_manifest
from confusion_atlas.store.writer import RunWriter
from confusion_atlas.values.audits import Audit
from confusion_atlas.values.digests import digest
from confusion_atlas.values.frames import OUTPUT, FrameKey

VERSION = 4
"""Raise it with any change to the method, so that stored audits are made again."""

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

_opened: WeakKeyDictionary[RunFolder, Audit] = WeakKeyDictionary()


def scored_outputs(run: RunFolder) -> dict[int, dict[str, FrameKey]]:
    """For each epoch, the frames of the model's output that have scores, by split."""
    found: dict[int, dict[str, FrameKey]] = {}
    for key, record in (run.records | run.fitting_records).items():
        if key.layer == OUTPUT and record.scored and key.split in run.listed_splits:
            found.setdefault(key.epoch, {})[key.split] = key
    return dict(sorted(found.items()))


def label_obstacle(run: RunFolder) -> str | None:
    """What the run lacks for an audit of its labels."""
    if run.feature_layers or scored_outputs(run):
        return None
    if not run.listed_splits:
        return NEEDS_SAMPLES
    return NEEDS_FEATURES if run.manifest.source.get("kind of input") in ("model", "activations") else NEEDS_SCORES


def has_texts(run: RunFolder) -> bool:
    return any("text" in samples.column_names for samples in map(run.samples, run.listed_splits) if samples)


def auditable(run: RunFolder) -> bool:
    """Texts alone are enough to find duplicates."""
    return bool(run.records) and (label_obstacle(run) is None or has_texts(run))


def evidence_digest(run: RunFolder) -> str:
    """A further λ of the same weights changes nothing. Without weights, only the frames tell what has changed."""
    weights = {epoch: header.checkpoint and header.checkpoint.digest for epoch, header in run.headers.items()}
    frames = [(*key, record.digest, record.scored) for key, record in run.records.items() if not weights[key.epoch]]
    return digest(VERSION, roster_of(run).digest, weights, frames, run.feature_layers, has_texts(run))


def stored_audit(run: RunFolder) -> Audit | None:
    """One of the run's present samples, which may be older than its last epoch: see ``is_current``."""
    audit = _opened.get(run) or read_audit(run.path)
    if audit is None or not is_current(run, audit):
        cached = recall(["audit", evidence_digest(run)])
        audit = audit if cached is None else parse_audit(base64.b64decode(cached))
    if audit is None or audit.header.samples != roster_of(run).digest:
        return None
    _opened[run] = audit
    return audit


def is_current(run: RunFolder, audit: Audit | None) -> bool:
    return audit is not None and audit.header.evidence == evidence_digest(run)


def why_unjudged(run: RunFolder, audit: Audit | None) -> str:
    """Where no label has a ``p_wrong``."""
    return label_obstacle(run) or (" ".join(audit.header.warnings) if audit else NOT_YET)


def review_stamp(run: RunFolder) -> str | None:
    """Changes with every decision."""
    with suppress(OSError):
        stat = (run.path / DECISIONS_FILE).stat()
        return digest(stat.st_mtime_ns, stat.st_size, stat.st_ino)
    return None


def keep_audit(run: RunFolder, audit: Audit) -> None:
    """In the run, or in the cache where the run cannot be written."""
    try:
        RunWriter(run.path, read_manifest(run.path)).add_audit(audit)
    except OSError:
        derived(["audit", audit.header.evidence], lambda: base64.b64encode(audit_bytes(audit)).decode())


def p_wrong(run: RunFolder, split: str, rows: np.ndarray) -> np.ndarray | float:
    """Of those of the split's samples, or NaN without an audit."""
    audit = stored_audit(run)
    return np.nan if audit is None else audit.p_wrong[roster_of(run).span(split)][rows]
