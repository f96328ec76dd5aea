"""The samples behind a cell of a confusion matrix."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from confusion_atlas.runs.folder import RunFolder
from confusion_atlas.runs.sample_index import sample_ids
from confusion_atlas.runs.samples import read_thumbnails
from confusion_atlas.values.frames import FrameKey


@dataclass(frozen=True)
class Sample:
    row: int
    id: str
    confidence: float | None
    text: str | None
    jpeg: bytes | None


def _column(run: RunFolder, split: str, name: str, rows: Sequence[int]) -> list[str] | None:
    samples = run.samples(split)
    return (
        samples[name].take(rows).to_pylist() if rows and samples is not None and name in samples.column_names else None
    )


def samples_in(run: RunFolder, key: FrameKey, cells: Sequence[tuple[int, int, int]]) -> list[list[Sample]] | None:
    """For each (true, predicted, most): its samples, most confident first. ``None`` if the run has only counts."""
    frame, labels = run.frame(key), run.true_labels(key.split)
    if frame.predicted is None or labels is None:
        return None
    found, file = [], run.split_file(key.split, "thumbnails")
    confidence = np.full(len(labels), np.nan) if frame.confidence is None else frame.confidence
    for true, predicted, most in cells:
        matches = np.flatnonzero((labels == true) & (frame.predicted == predicted))
        rows = matches[np.argsort(-confidence[matches], kind="stable")[:most]].tolist()
        nothing = [None] * len(rows)
        sure = [None if np.isnan(confidence[row]) else float(confidence[row]) for row in rows]
        texts = _column(run, key.split, "text", rows) or nothing
        jpegs = read_thumbnails(file, rows) if file.exists() else nothing
        found.append(
            [Sample(*fields) for fields in zip(rows, sample_ids(run, key.split, rows), sure, texts, jpegs, strict=True)]
        )
    return found
