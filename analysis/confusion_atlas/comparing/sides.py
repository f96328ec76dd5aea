"""One model's predictions, from a run or straight from a file, and which frames to compare."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from confusion_atlas.runs.folder import RunFolder
from confusion_atlas.runs.samples import METADATA, RAW_ANSWER, read_thumbnails
from confusion_atlas.values.frames import OUTPUT, Frame, FrameKey
from confusion_atlas.views.columns import columns_of, sample_columns

MAX_MEASURED_IMAGES = 20_000
"""In a larger split, measuring the images would take longer than all the rest of a comparison."""


@dataclass(frozen=True, eq=False)
class Side:
    """One frame of one model. ``samples`` is the split's sample table, where there is a prediction for each sample.

    ``classes`` are the names that are matched, and ``labels`` those that are shown. A side that comes straight from
    a file has the importer's ``reading`` of its columns, and its ``notes``.
    """

    name: str
    classes: list[str]
    labels: list[str]
    frame: Frame
    samples: pa.Table | None = None
    own_ids: bool = False
    run: RunFolder | None = None
    path: Path | None = None
    reading: Sequence[str] = ()
    notes: Sequence[str] = ()

    @classmethod
    def of(cls, run: RunFolder, key: FrameKey, name: str | None = None) -> "Side":
        """The side that is that frame of a run. Without a ``name`` it is called after the run's folder."""
        frame, path = run.frame(key), run.path.resolve()
        samples = None if frame.predicted is None else run.samples(key.split)
        full_name = ", ".join([name or path.name, *distinguishing_words(key, list(run.records), run.time_axis)])
        return cls(full_name, run.classes, run.labels, frame, samples, run.has_own_ids(key.split), run, path)

    def is_same_frame(self, other: "Side") -> bool:
        return self.path is not None and (self.path, self.frame.key) == (other.path, other.frame.key)

    @cached_property
    def true(self) -> np.ndarray:
        """Each sample's label, as an index into ``classes``."""
        assert self.samples is not None
        return self.samples["true"].to_numpy()

    def column(self, name: str, rows: np.ndarray | None = None) -> pd.Series | None:
        """A column of the sample table as text, or ``None`` if the table lacks it."""
        if self.samples is None or name not in self.samples.column_names:
            return None
        values = self.samples[name] if rows is None else self.samples[name].take(rows)
        return values.to_pandas().astype("string")

    @property
    def has_images(self) -> bool:
        return self.run is not None and self.run.split_file(self.frame.key.split, "thumbnails").exists()

    def images(self, rows: Sequence[int]) -> list[bytes | None]:
        """Each row's thumbnail as a JPEG, where it has one."""
        if self.run is None or not self.has_images:
            return [None] * len(rows)
        return read_thumbnails(self.run.split_file(self.frame.key.split, "thumbnails"), rows)

    @property
    def given_columns(self) -> list[str]:
        """The names of the metadata that the user gave, as opposed to what is measured here."""
        stored = [] if self.samples is None else self.samples.column_names
        return [name.removeprefix(METADATA) for name in stored if name.startswith(METADATA) and name != RAW_ANSWER]

    def metadata(self, measure_images: bool) -> pd.DataFrame:
        """The given and the measured columns, with a row for each sample."""
        if self.samples is None:
            return pd.DataFrame()
        if self.run is None:
            return columns_of(self.samples)
        affordable = len(self.samples) <= MAX_MEASURED_IMAGES
        return sample_columns(self.run, self.frame.key.split, measure_images and affordable)


def distinguishing_words(key: FrameKey, keys: Sequence[FrameKey], time_axis: str = "epoch") -> list[str]:
    """What tells ``key`` from the other frames of its source, such as ``["epoch 3", "val"]``."""
    words = {
        "epoch": f"{time_axis} {key.epoch}",
        "layer": key.layer,
        "lam": "" if key.lam is None else f"λ={key.lam:g}",
        "split": key.split,
        "seed": f"seed {key.seed}",
    }
    varying = [field for field in words if any(getattr(other, field) != getattr(key, field) for other in keys)]
    return [words[field] for field in varying if words[field]]


def counterpart(run: RunFolder, key: FrameKey) -> FrameKey:
    """The frame of ``run`` that is most like ``key``."""
    run.find()  # says so if the run has no frame yet

    def likeness(candidate: FrameKey) -> tuple[object, ...]:
        return (
            candidate.split == key.split,
            candidate.layer == key.layer,
            (candidate.layer == OUTPUT) == (key.layer == OUTPUT),
            candidate.lam == key.lam,
            -abs(candidate.epoch - key.epoch),
            run.resolver.preference(candidate),
        )

    return max(run.records, key=likeness)


def earlier(run: RunFolder, key: FrameKey) -> FrameKey | None:
    """The same layer one epoch back, or failing that the layer before it."""
    past = [other for other in run.keys_of(key.series) if other.epoch < key.epoch]
    if past:
        return past[-1]
    depth = run.layers.index
    same_moment = [other for other in run.records if (other.epoch, other.split) == (key.epoch, key.split)]
    shallower = [other for other in same_moment if depth(other.layer) < depth(key.layer)]

    def closeness(candidate: FrameKey) -> tuple[float, ...]:
        return depth(candidate.layer), candidate.lam == key.lam, *run.resolver.preference(candidate)

    return max(shallower, key=closeness, default=None)
