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
OWN_COLUMNS = ("split", "sample", "true", "predicted", "confidence", "p_wrong", "text")

Outcome = Literal["all", "wrong", "right"]
Order = Literal["surest", "unsurest", "stored"]


@dataclass(frozen=True)
class Filter:
    """``text`` is looked for in a sample's text and its id, whatever the case. ``among`` are rows of the split."""

    true: int | None = None
    predicted: int | None = None
    outcome: Outcome = "all"
    confidence: tuple[float, float] = (0, 1)
    text: str = ""
    among: tuple[int, ...] | None = None


@dataclass(frozen=True, eq=False)
class Predictions:
    """A row for each sample of a frame. ``confidence`` is NaN where there is none."""

    true: np.ndarray
    predicted: np.ndarray
    confidence: np.ndarray


@lru_cache(maxsize=6)
def predictions(run: RunFolder, key: FrameKey) -> Predictions:
    frame = run.frame(key)
    if frame.true is None or frame.predicted is None:
        raise AtlasError(ONLY_TOTALS)
    unknown = np.full(len(frame.true), np.nan, np.float32)
    return Predictions(frame.true, frame.predicted, unknown if frame.confidence is None else frame.confidence)


@lru_cache(maxsize=2)
def scores_of(run: RunFolder, key: FrameKey) -> Scores | None:
    return run.scores(key)


def has_samples(run: RunFolder, key: FrameKey) -> bool:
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
    keys = [own for own in (*run.records, *run.fitting_records) if (own.epoch, own.split) == (key.epoch, split)]
    depth = run.manifest.layers.index
    return max(keys, key=lambda own: (own.layer == key.layer, depth(own.layer), own.lam == key.lam), default=None)


@lru_cache(maxsize=8)
def matching(run: ViewedRun, key: FrameKey, wanted: Filter, order: Order = "surest") -> np.ndarray:
    """The rows of the key's split that pass the filter and lie in the run's slice. Shared between callers."""
    own, inside = predictions(run.default, key), run.mask(key.split)
    kept = np.ones(len(own.true), bool) if inside is None else inside.copy()
    for column, value in ((own.true, wanted.true), (own.predicted, wanted.predicted)):
        if value is not None:
            kept &= column == value
    if wanted.outcome != "all":
        kept &= (own.true == own.predicted) == (wanted.outcome == "right")
    if wanted.confidence != Filter.confidence:
        low, high = np.array(wanted.confidence, own.confidence.dtype)
        kept &= (own.confidence >= low) & (own.confidence <= high)
    if wanted.text:
        kept &= _holding(run.default, key.split, wanted.text)
    rows = np.flatnonzero(kept) if wanted.among is None else np.array([row for row in wanted.among if kept[row]], int)
    if order == "stored":
        return rows
    return rows[np.argsort(own.confidence[rows] * (-1 if order == "surest" else 1))]


@lru_cache(maxsize=2)
def _lowered(run: RunFolder, split: str, is_ascii: bool) -> list[pa.ChunkedArray]:
    samples = run.samples(split)
    names = [] if samples is None else {"id", "text"} & set(samples.column_names)
    lower = pc.ascii_lower if is_ascii else pc.utf8_lower  # the first is several times as fast
    return [lower(samples[name].cast("string")) for name in names]  # type: ignore[index]


@lru_cache(maxsize=4)
def _holding(run: RunFolder, split: str, text: str) -> np.ndarray:
    needle = pc.utf8_lower(text).as_py()
    found = [
        pc.match_substring(column, needle).fill_null(False).to_numpy()
        for column in _lowered(run, split, text.isascii())
    ]
    return np.logical_or.reduce(found)


def sample_rows(run: ViewedRun, key: FrameKey, rows: np.ndarray) -> pd.DataFrame:
    """``split, sample, true, predicted, confidence``, then the text and the user's columns."""
    own, samples = predictions(run.default, key), run.samples(key.split)
    stored = pd.DataFrame() if samples is None else _taken(samples, rows).to_pandas()
    names = np.array(run.classes, dtype=object)
    columns = {
        "split": key.split,
        "sample": stored["id"] if "id" in stored else [f"sample {row}" for row in rows.tolist()],
        "true": names[own.true[rows]],
        "predicted": names[own.predicted[rows]],
        "confidence": own.confidence[rows].astype(np.float32),
        **{name: stored[name] for name in ("text", "rater") if name in stored},
    }
    for name in stored.columns[stored.columns.astype(str).str.startswith(METADATA)]:
        plain = name.removeprefix(METADATA)
        columns[name if plain in (*OWN_COLUMNS, *columns) else plain] = stored[name]
    return pd.DataFrame(columns, pd.RangeIndex(len(rows)))


def _taken(table: pa.Table, rows: np.ndarray) -> pa.Table:
    """Arrow's own way first copies every chunk of a column into one."""
    if 0 < len(rows) <= FEW_ROWS:
        return pa.concat_tables([table.slice(row, 1) for row in rows.tolist()])
    return table.take(rows)


def thumbnails(run: RunFolder, split: str, rows: np.ndarray) -> list[bytes | None]:
    file = run.split_file(split, "thumbnails")
    return read_thumbnails(file, rows.tolist()) if file.exists() else [None] * len(rows)


def history(run: ViewedRun, key: FrameKey, lam: float | None, row: int) -> dict[FrameKey, int]:
    """The class predicted for a sample by each layer, in about a dozen epochs."""
    epochs = spread_over(list(run.headers), key.epoch)
    keys = [own for own in (*run.records, *run.fitting_records) if own.split == key.split and own.epoch in epochs]
    frames = (run.frame(own) for own in keys if own.lam in (lam, None) and own.seed == key.seed)
    return {frame.key: int(frame.predicted[row]) for frame in frames if frame.predicted is not None}


@lru_cache(maxsize=4)
def _directions(run: RunFolder, split: str) -> np.ndarray | None:
    features = run.features(split)
    return None if features is None else features / np.linalg.norm(features, axis=1, keepdims=True).clip(1e-9)


def nearest_training_samples(run: RunFolder, split: str, row: int, most: int) -> list[tuple[str, int, float]]:
    """Their split, row and cosine similarity in the newest epoch's deepest features."""
    own, found = _directions(run, split), []
    for other in (name for name in run.listed_splits if is_trained_on(run.roles[name])):
        if own is not None and (theirs := _directions(run, other)) is not None:
            similarity = theirs @ own[row]
            best = np.argsort(-similarity)[: most + 1].tolist()
            found += [(other, at, float(similarity[at])) for at in best if (other, at) != (split, row)]
    if not found:
        raise AtlasError("This run keeps no features of training samples. A probed run does, unless told not to.")
    return sorted(found, key=lambda each: -each[2])[:most]
