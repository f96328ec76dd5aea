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


def samples_in(run: RunFolder, key: FrameKey, cells: Sequence[tuple[int, int, int]]) -> list[list[Sample]] | None:
    """For each (true, predicted, limit), its samples, the most confident first. ``None`` if the run has only counts."""
    frame = run.frame(key)
    labels = run.true_labels(key.split)
    if frame.predicted is None or labels is None:
        return None
    confidence = np.full(len(labels), np.nan) if frame.confidence is None else frame.confidence
    samples_by_cell = []
    for true, predicted, limit in cells:
        in_cell = np.flatnonzero((labels == true) & (frame.predicted == predicted))
        rows = in_cell[np.argsort(-confidence[in_cell], kind="stable")[:limit]].tolist()
        samples_by_cell.append(_described(run, key.split, rows, confidence))
    return samples_by_cell


def _described(run: RunFolder, split: str, rows: list[int], confidence: np.ndarray) -> list[Sample]:
    confidences = [None if np.isnan(confidence[row]) else float(confidence[row]) for row in rows]
    stored = run.samples(split)
    if rows and stored is not None and "text" in stored.column_names:
        texts = stored["text"].take(rows).to_pylist()
    else:
        texts = [None] * len(rows)
    file = run.split_file(split, "thumbnails")
    jpegs = read_thumbnails(file, rows) if file.exists() else [None] * len(rows)
    ids = sample_ids(run, split, rows)
    return [Sample(*fields) for fields in zip(rows, ids, confidences, texts, jpegs, strict=True)]
