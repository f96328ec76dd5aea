"""Finding samples by what was predicted for them, and everything that a run knows of one."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from confusion_atlas.runs.folder import RunFolder
from confusion_atlas.runs.samples import METADATA, read_thumbnails
from confusion_atlas.runs.splits import is_trained_on
from confusion_atlas.values.errors import AtlasError
from confusion_atlas.values.frames import FrameKey
from confusion_atlas.values.scores import Scores
from confusion_atlas.views.classes import spread_over
from confusion_atlas.views.viewed_run import ViewedRun

ONLY_TOTALS = "This run holds only totals, so it has no samples to show. Import a prediction for each sample."
FEW_ROWS = 200
"""More than a page of the browser, and few enough to be taken from a table one by one."""
OWN_COLUMNS = ("split", "sample", "true", "predicted", "confidence", "p_wrong", "text")

Outcome = Literal["all", "wrong", "right"]
Order = Literal["surest", "unsurest", "stored"]


@dataclass(frozen=True)
class Filter:
    """``text`` is looked for in a sample's text and its id, whatever the case.

    ``among`` are rows of the split, and ``labels`` the classes of which a sample's label must be one.
    """

    true: int | None = None
    predicted: int | None = None
    outcome: Outcome = "all"
    confidence: tuple[float, float] = (0, 1)
    text: str = ""
    among: tuple[int, ...] | None = None
    labels: tuple[int, ...] | None = None


@dataclass(frozen=True, eq=False)
class Predictions:
    """A row for each sample of a frame. ``confidence`` is NaN where there is none."""

    true: np.ndarray
    predicted: np.ndarray
    confidence: np.ndarray


@lru_cache(maxsize=6)
def predictions(run: RunFolder, key: FrameKey) -> Predictions:
    """The frame's label, prediction and confidence of every sample. Shared between callers."""
    frame = run.frame(key)
    if frame.true is None or frame.predicted is None:
        raise AtlasError(ONLY_TOTALS)
    unknown = np.full(len(frame.true), np.nan, np.float32)
    return Predictions(frame.true, frame.predicted, unknown if frame.confidence is None else frame.confidence)


@lru_cache(maxsize=2)
def scores_of(run: RunFolder, key: FrameKey) -> Scores | None:
    """The frame's top probabilities, if it has them. Shared between callers."""
    return run.scores(key)


def has_samples(run: RunFolder, key: FrameKey) -> bool:
    """Whether the frame has a prediction for each sample, and not only totals."""
    try:
        return bool(len(predictions(run, key).true))
    except AtlasError:
        return False


def has_content(run: RunFolder, split: str) -> bool:
    """Whether the samples are images or texts that can be shown."""
    stored = run.samples(split)
    return run.split_file(split, "thumbnails").exists() or (stored is not None and "text" in stored.column_names)


def nearest_key(run: RunFolder, key: FrameKey, split: str) -> FrameKey | None:
    """The frame of that split and epoch that is most like ``key``. The fitting rows have few."""

    def likeness(other: FrameKey) -> tuple[bool, int, bool]:
        return other.layer == key.layer, run.manifest.layers.index(other.layer), other.lam == key.lam

    keys = [other for other in (*run.records, *run.fitting_records) if (other.epoch, other.split) == (key.epoch, split)]
    return max(keys, key=likeness, default=None)


@lru_cache(maxsize=8)
def matching(run: ViewedRun, key: FrameKey, wanted: Filter, order: Order = "surest") -> np.ndarray:
    """The rows of the key's split that pass the filter and lie in the run's slice. Shared between callers."""
    frame = predictions(run.default, key)
    in_slice = run.mask(key.split)
    kept = np.ones(len(frame.true), bool) if in_slice is None else in_slice.copy()
    if wanted.true is not None:
        kept &= frame.true == wanted.true
    if wanted.labels is not None:
        kept &= np.isin(frame.true, wanted.labels)
    if wanted.predicted is not None:
        kept &= frame.predicted == wanted.predicted
    if wanted.outcome == "right":
        kept &= frame.true == frame.predicted
    if wanted.outcome == "wrong":
        kept &= frame.true != frame.predicted
    if wanted.confidence != Filter.confidence:
        low, high = np.array(wanted.confidence, frame.confidence.dtype)
        kept &= (frame.confidence >= low) & (frame.confidence <= high)
    if wanted.text:
        kept &= _containing(run.default, key.split, wanted.text)

    rows = np.flatnonzero(kept) if wanted.among is None else np.array([row for row in wanted.among if kept[row]], int)
    if order == "surest":
        return rows[np.argsort(-frame.confidence[rows])]
    if order == "unsurest":
        return rows[np.argsort(frame.confidence[rows])]
    return rows


@lru_cache(maxsize=2)
def _searched_columns(run: RunFolder, split: str, is_ascii: bool) -> list[pa.ChunkedArray]:
    """The split's ids and texts in lower case."""
    samples = run.samples(split)
    if samples is None:
        return []
    lower = pc.ascii_lower if is_ascii else pc.utf8_lower  # the first is several times as fast
    return [lower(samples[name].cast("string")) for name in ("id", "text") if name in samples.column_names]


@lru_cache(maxsize=4)
def _containing(run: RunFolder, split: str, text: str) -> np.ndarray:
    """Which samples have that text in their id or their text."""
    needle = pc.utf8_lower(text).as_py()
    columns = _searched_columns(run, split, text.isascii())
    return np.logical_or.reduce([pc.match_substring(column, needle).fill_null(False).to_numpy() for column in columns])


def sample_rows(run: ViewedRun, key: FrameKey, rows: np.ndarray) -> pd.DataFrame:
    """A table of those samples: ``split, sample, true, predicted, confidence``, the text and the user's columns."""
    frame = predictions(run.default, key)
    samples = run.samples(key.split)
    stored = pd.DataFrame() if samples is None else _taken(samples, rows).to_pandas()
    names = np.array(run.classes, dtype=object)
    columns = {
        "split": key.split,
        "sample": stored["id"] if "id" in stored else [f"sample {row}" for row in rows.tolist()],
        "true": names[frame.true[rows]],
        "predicted": names[frame.predicted[rows]],
        "confidence": frame.confidence[rows].astype(np.float32),
        **{name: stored[name] for name in ("text", "rater") if name in stored},
    }
    for name in stored.columns[stored.columns.astype(str).str.startswith(METADATA)]:
        short_name = name.removeprefix(METADATA)
        is_taken = short_name in OWN_COLUMNS or short_name in columns
        columns[name if is_taken else short_name] = stored[name]
    return pd.DataFrame(columns, pd.RangeIndex(len(rows)))


def _taken(table: pa.Table, rows: np.ndarray) -> pa.Table:
    """Those rows of the table. Arrow's own way first copies every chunk of a column into one."""
    if 0 < len(rows) <= FEW_ROWS:
        return pa.concat_tables([table.slice(row, 1) for row in rows.tolist()])
    return table.take(rows)


def thumbnails(run: RunFolder, split: str, rows: np.ndarray) -> list[bytes | None]:
    """Those rows' JPEG files, with ``None`` where there is no image."""
    file = run.split_file(split, "thumbnails")
    return read_thumbnails(file, rows.tolist()) if file.exists() else [None] * len(rows)


def history(run: ViewedRun, key: FrameKey, lam: float | None, row: int) -> dict[FrameKey, int]:
    """The class predicted for a sample by each layer, in about a dozen epochs."""
    epochs = spread_over(list(run.headers), key.epoch)
    predicted = {}
    for other in (*run.records, *run.fitting_records):
        if (other.split, other.seed) == (key.split, key.seed) and other.epoch in epochs and other.lam in (lam, None):
            frame = run.frame(other)
            if frame.predicted is not None:
                predicted[other] = int(frame.predicted[row])
    return predicted


@lru_cache(maxsize=4)
def _unit_features(run: RunFolder, split: str) -> np.ndarray | None:
    features = run.features(split)
    return None if features is None else features / np.linalg.norm(features, axis=1, keepdims=True).clip(1e-9)


def nearest_training_samples(run: RunFolder, split: str, row: int, limit: int) -> list[tuple[str, int, float]]:
    """The split, row and cosine similarity of each, in the newest epoch's deepest features. The nearest come first."""
    features = _unit_features(run, split)
    neighbours = []
    for training_split in run.listed_splits:
        candidates = _unit_features(run, training_split) if is_trained_on(run.roles[training_split]) else None
        if features is None or candidates is None:
            continue
        similarity = candidates @ features[row]
        for candidate in np.argsort(-similarity)[: limit + 1].tolist():
            if (training_split, candidate) != (split, row):
                neighbours.append((training_split, candidate, float(similarity[candidate])))
    if not neighbours:
        raise AtlasError("This run keeps no features of training samples. A probed run does, unless told not to.")
    return sorted(neighbours, key=lambda neighbour: -neighbour[2])[:limit]
