"""Fingerprints of what a run stores. They follow the content, so a copy of a run has the same ones."""

from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

from confusion_atlas.runs.archives import member_checksums
from confusion_atlas.runs.damage import Stamp, opened, stamp_of
from confusion_atlas.runs.folder import RunFolder
from confusion_atlas.values.digests import digest
from confusion_atlas.values.frames import FrameKey

Fingerprints = dict[str, str]
"""A fingerprint for each named part of a run."""

SAMPLES = "samples"
FEATURES = "features"


def of_samples(run: RunFolder) -> Fingerprints:
    """Of the classes, the splits' roles, and every sample in order with its label, id, text and metadata."""
    files = {split: run.split_file(split, "samples") for split in run.listed_splits}
    contents = [(split, run.roles[split], _of_file(file, stamp_of(file.stat()))) for split, file in files.items()]
    return {SAMPLES: digest(run.manifest.classes, run.manifest.train_counts, contents)}


def of_frames(run: RunFolder, keys: Iterable[FrameKey]) -> Fingerprints:
    """Of each frame's predictions and scores, sample by sample."""
    return {f"{key}, seed {key.seed}": run.content_digests[key] for key in keys}


def of_features(run: RunFolder) -> Fingerprints:
    """Of the compact features of each epoch that has some."""
    files = {epoch: run.epoch_file(epoch, "features") for epoch in run.feature_layers}
    return {f"{FEATURES} {epoch}": _of_archive(file, stamp_of(file.stat())) for epoch, file in files.items()}


def of_thumbnails(run: RunFolder) -> Fingerprints:
    """Of the images. They can take gigabytes, so each file's size stands for its content."""
    files = {split: run.split_file(split, "thumbnails") for split in run.listed_splits}
    return {f"thumbnails {split}": str(file.stat().st_size) for split, file in files.items() if file.exists()}


@lru_cache(maxsize=8)
def of_run(run: RunFolder) -> str:
    """One fingerprint of the samples, the frames, the images and the groupings."""
    return digest(of_samples(run), of_frames(run, run.records), of_thumbnails(run), run.groupings_digest)


@lru_cache(maxsize=256)
def _of_file(path: Path, stamp: Stamp) -> str:
    return digest(path.read_bytes())


@lru_cache(maxsize=256)
def _of_archive(path: Path, stamp: Stamp) -> str:
    with opened(path) as archive:
        return digest(member_checksums(archive))
