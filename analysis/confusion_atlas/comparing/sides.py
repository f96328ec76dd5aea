"""One model's predictions, from a run or straight from a file, and which frames to compare."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from confusion_atlas.runs.folder import RunFolder
from confusion_atlas.runs.samples import read_thumbnails
from confusion_atlas.values.frames import OUTPUT, Frame, FrameKey
from confusion_atlas.views.columns import columns_of, sample_columns

MOST_MEASURED = 20_000
"""In a larger split, measuring the images would take longer than all the rest of a comparison."""


@dataclass(frozen=True, eq=False)
class Side:
    """``samples`` is the split's sample table, where there is a prediction for each sample."""

    name: str
    classes: list[str]
    labels: list[str]
    frame: Frame
    samples: pa.Table | None = None
    own_ids: bool = False
    run: RunFolder | None = None
    path: Path | None = None

    @classmethod
    def of(cls, run: RunFolder, key: FrameKey, name: str | None = None) -> "Side":
        frame = run.frame(key)
        samples = None if frame.predicted is None else run.samples(key.split)
        name = described(name or run.path.resolve().name, key, list(run.records), run.time_axis)
        return cls(name, run.classes, run.labels, frame, samples, run.has_own_ids(key.split), run, run.path.resolve())

    def is_(self, other: "Side") -> bool:
        return self.path is not None and (self.path, self.frame.key) == (other.path, other.frame.key)

    @cached_property
    def true(self) -> np.ndarray:
        assert self.samples is not None
        return self.samples["true"].to_numpy()

    def column(self, name: str, rows: np.ndarray | None = None) -> pd.Series | None:
        if self.samples is None or name not in self.samples.column_names:
            return None
        return (self.samples[name] if rows is None else self.samples[name].take(rows)).to_pandas().astype("string")

    @property
    def has_images(self) -> bool:
        return self.run is not None and self.run.split_file(self.frame.key.split, "thumbnails").exists()

    def images(self, rows: Sequence[int]) -> list[bytes | None]:
        if self.run is None or not self.has_images:
            return [None] * len(rows)
        return read_thumbnails(self.run.split_file(self.frame.key.split, "thumbnails"), rows)

    def metadata(self, images: bool) -> pd.DataFrame:
        if self.samples is None:
            return pd.DataFrame()
        if self.run is None:
            return columns_of(self.samples)
        return sample_columns(self.run, self.frame.key.split, images and len(self.samples) <= MOST_MEASURED)


def described(name: str, key: FrameKey, keys: Sequence[FrameKey], time_axis: str = "epoch") -> str:
    """The name, with whatever tells ``key`` from the other frames of its source."""
    words = [
        f"{time_axis} {key.epoch}",
        key.layer,
        "" if key.lam is None else f"λ={key.lam:g}",
        key.split,
        f"seed {key.seed}",
    ]
    return ", ".join([name, *(word for at, word in enumerate(words) if word and any(k[at] != key[at] for k in keys))])


def counterpart(run: RunFolder, key: FrameKey) -> FrameKey:
    """The frame of ``run`` that is most like ``key``."""
    run.find()
    return max(
        run.records,
        key=lambda own: (
            own.split == key.split,
            own.layer == key.layer,
            (own.layer == OUTPUT) == (key.layer == OUTPUT),
            own.lam == key.lam,
            -abs(own.epoch - key.epoch),
            run.resolver.preference(own),
        ),
    )


def earlier(run: RunFolder, key: FrameKey) -> FrameKey | None:
    """The same layer one epoch back, or failing that the layer before it."""
    if past := [own for own in run.keys_of(key.series) if own.epoch < key.epoch]:
        return past[-1]
    depth = run.layers.index
    shallower = [
        own
        for own in run.records
        if (own.epoch, own.split) == (key.epoch, key.split) and depth(own.layer) < depth(key.layer)
    ]
    return max(
        shallower, key=lambda own: (depth(own.layer), own.lam == key.lam, *run.resolver.preference(own)), default=None
    )
