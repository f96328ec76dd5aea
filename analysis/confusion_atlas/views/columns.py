"""The columns that a split can be sliced by: the user's metadata, and properties that are measured here."""

import io
import json
from collections import defaultdict
from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from PIL import Image

from confusion_atlas.runs.caches import derived
from confusion_atlas.runs.folder import RunFolder
from confusion_atlas.runs.samples import METADATA, RAW_ANSWER, read_thumbnails
from confusion_atlas.views import slicing as slices
from confusion_atlas.views.image_properties import properties

PROPERTIES_VERSION = 1
MOST_IMAGES = 200_000
"""Beyond this, measuring a split's thumbnails would take minutes."""
_BATCH = 1024
_DATE = r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d.*)?"
_ZONE = r":\d\d(?:\.\d+)? ?(?:Z|[+-]\d\d(?::?\d\d)?)$"


@lru_cache(maxsize=8)
def sample_columns(run: RunFolder, split: str, images: bool = True) -> pd.DataFrame:
    """A row for each sample of the split. The table is shared between callers, so copy it before changing it.

    ``images`` adds ``brightness``, ``hue`` and ``blur``, for which every thumbnail is decoded once and the result
    cached. A measured column whose name the user has taken is called ``measured blur`` or the like.
    """
    samples = run.samples(split)
    if samples is None:
        return pd.DataFrame()
    file = run.split_file(split, "thumbnails")
    return columns_of(samples, file if images and file.exists() and len(samples) <= MOST_IMAGES else None)


def columns_of(samples: pa.Table, thumbnails: Path | None = None) -> pd.DataFrame:
    """The user's columns of a table of samples, followed by the measured ones."""
    stored = [name for name in samples.column_names if name.startswith(METADATA) and name != RAW_ANSWER]
    given = {name.removeprefix(METADATA): _dated(samples[name].to_pandas()) for name in stored}
    if "rater" in samples.column_names:
        given.setdefault("rater", samples["rater"].to_pandas())
    measured = {}
    if "text" in samples.column_names:
        measured["text length"] = pc.utf8_length(samples["text"].cast("string")).to_pandas()
    if {"width", "height"} <= set(samples.column_names):
        measured["size"] = pc.min_element_wise(samples["width"], samples["height"]).to_pandas()
    if thumbnails is not None:
        measured |= _image_properties(thumbnails, len(samples))
    named = {f"measured {name}" if name in given else name: column for name, column in measured.items()}
    return pd.DataFrame(given | named, pd.RangeIndex(len(samples)))


@lru_cache(maxsize=8)
def slices_of(run: RunFolder, split: str, images: bool = True) -> slices.Slices:
    """Every slice of ``sample_columns``."""
    return slices.cut(sample_columns(run, split, images))


def slice_mask(run: RunFolder, split: str, column: str, value: str) -> np.ndarray:
    """Which samples lie in a slice. Thumbnails are measured only if the column needs it."""
    cheap = sample_columns(run, split, False)
    return slices.mask(cheap if column in cheap else sample_columns(run, split, True), column, value)


def _dated(column: pd.Series) -> pd.Series:
    """The column as times if its texts are dates, which are then cut into periods and not taken for ids.

    A run stores dates as text. Where any of them names its zone, all are in UTC, and their slices say so.
    """
    if not pd.api.types.is_string_dtype(column):
        return column
    filled = column.dropna()
    if filled.empty or not filled[:20].str.match(_DATE).all():
        return column
    times = pd.to_datetime(column, format="ISO8601", utc=True, errors="coerce")
    if times.count() < len(filled):
        return column
    return times if filled.str.contains(_ZONE).any() else times.dt.tz_localize(None)


def _image_properties(file: Path, samples: int) -> dict[str, pd.Series]:
    def compute() -> str:
        parts = [_measured(file, range(start, min(start + _BATCH, samples))) for start in range(0, samples, _BATCH)]
        return json.dumps(pd.concat(parts).round(4).to_dict("list"))

    stat = file.stat()
    key = ["image properties", PROPERTIES_VERSION, str(file.resolve()), stat.st_size, stat.st_mtime_ns]
    return {name: pd.Series(values) for name, values in json.loads(derived(key, compute)).items()}


def _measured(file: Path, rows: range) -> pd.DataFrame:
    """The properties of those rows' thumbnails. Images of one shape are measured together."""
    by_shape: dict[tuple[int, ...], dict[int, np.ndarray]] = defaultdict(dict)
    for row, jpeg in zip(rows, read_thumbnails(file, rows), strict=True):
        if jpeg:
            pixels = np.asarray(Image.open(io.BytesIO(jpeg), formats=["JPEG"]).convert("RGB"))
            by_shape[pixels.shape][row] = pixels
    parts = [properties(np.stack(list(images.values()))).set_axis(list(images)) for images in by_shape.values()]
    return (pd.concat(parts) if parts else pd.DataFrame()).reindex(rows)
