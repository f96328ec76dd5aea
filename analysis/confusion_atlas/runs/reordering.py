"""Putting all that a run stores row for row with a split's samples into their new order."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from confusion_atlas.runs import archives
from confusion_atlas.runs.features import read_compact_features, read_feature_header, write_features
from confusion_atlas.runs.files import Staging
from confusion_atlas.runs.folder import RunFolder
from confusion_atlas.runs.samples import read_thumbnails, write_thumbnails
from confusion_atlas.values.frames import Frame

_THUMBNAILS_AT_ONCE = 50_000
"""Each batch may read the whole file, so it is large. It takes about 100 MB."""


def stage_reordering(run: RunFolder, split: str, rows: np.ndarray | None, staging: Staging) -> None:
    """Stage the split's frames, features and thumbnails with the held ``rows`` in that order.

    Without ``rows`` the samples are others, and all three are removed.
    """
    for epoch, header in run.headers.items():
        frames = run.frames_of(epoch)
        if any(frame.key.split == split for frame in frames):
            others = [frame for frame in frames if frame.key.split != split]
            moved = [] if rows is None else [_reordered(frame, rows) for frame in frames if frame.key.split == split]
            staged = staging.instead_of(run.epoch_file(epoch))
            archives.write_frames(staged, header.checkpoint, others + moved, run.manifest.splits)
    for epoch in run.feature_layers:
        _stage_features(run.epoch_file(epoch, "features"), split, rows, staging)
    thumbnails = run.split_file(split, "thumbnails")
    if rows is None:
        staging.remove(thumbnails)
    elif thumbnails.exists():
        write_thumbnails(staging.instead_of(thumbnails), _reordered_thumbnails(thumbnails, rows))


def _reordered(frame: Frame, rows: np.ndarray) -> Frame:
    return replace(
        frame,
        predicted=None if frame.predicted is None else frame.predicted[rows],
        confidence=None if frame.confidence is None else frame.confidence[rows],
        scores=None if frame.scores is None else frame.scores.take(rows),
    )


def _stage_features(path: Path, split: str, rows: np.ndarray | None, staging: Staging) -> None:
    if rows is None:
        staging.remove(path)
        return
    layers = read_compact_features(path)
    for features in layers.values():
        if split in features.codes:
            features.codes[split] = features.codes[split][rows]
    write_features(staging.instead_of(path), read_feature_header(path).checkpoint, layers)


def _reordered_thumbnails(path: Path, rows: np.ndarray) -> Iterator[bytes | None]:
    for start in range(0, len(rows), _THUMBNAILS_AT_ONCE):
        yield from read_thumbnails(path, rows[start : start + _THUMBNAILS_AT_ONCE].tolist())
