"""All of a run's samples in one numbering, through its listed splits."""

from collections.abc import Sequence
from functools import cached_property, lru_cache

import numpy as np
import pandas as pd

from confusion_atlas.results.evidence import sample_ids
from confusion_atlas.store.folder import RunFolder
from confusion_atlas.store.samples import read_thumbnails
from confusion_atlas.values.digests import digest
from confusion_atlas.values.frames import FITTING

TRAINING_NAMES = (FITTING, "train", "training")


class Roster:
    """``part`` indexes ``splits`` for each sample, and ``row`` is its place in that split."""

    def __init__(self, run: RunFolder) -> None:
        self.run = run
        labels = {split: found for split in run.listed_splits if (found := run.true_labels(split)) is not None}
        self.splits, self.sizes = list(labels), [len(found) for found in labels.values()]
        self.labels = np.concatenate([*labels.values(), np.empty(0, np.int32)])
        self.part = np.repeat(np.arange(len(labels)), self.sizes)
        self.starts = np.cumsum([0, *self.sizes])
        self.row = np.arange(len(self.labels)) - self.starts[self.part]

    def __len__(self) -> int:
        return len(self.labels)

    def span(self, split: str) -> slice:
        at = self.splits.index(split)
        return slice(self.starts[at], self.starts[at + 1])

    @cached_property
    def digest(self) -> str:
        return digest(self.run.manifest.id, self.splits, self.sizes, self.labels)

    @cached_property
    def split(self) -> np.ndarray:
        """Each sample's split as the user knows it: the probes' fitting rows are training samples."""
        own = self.run.manifest.splits
        return np.array([split if split in own else "train" for split in self.splits], dtype=object)[self.part]

    @cached_property
    def training(self) -> np.ndarray:
        return np.array([split.casefold() in TRAINING_NAMES for split in self.splits], dtype=bool)[self.part]

    @cached_property
    def ids(self) -> np.ndarray:
        parts = (sample_ids(self.run, split, list(range(size))) for split, size in self._parts)
        return np.array([id_ for part in parts for id_ in part], dtype=object)

    @cached_property
    def by_id(self) -> dict[str, int]:
        """Of the user's own ids, those that only one sample has."""
        own = np.array([self.run.has_own_ids(split) for split in self.splits], dtype=bool)[self.part]
        samples = np.flatnonzero(own & ~pd.Index(self.ids).duplicated(keep=False))
        return dict(zip(self.ids[samples], samples.tolist(), strict=True))

    @cached_property
    def texts(self) -> pd.Series:
        """Missing where a sample has none."""
        tables = ((self.run.samples(split), size) for split, size in self._parts)
        parts = [
            table["text"].to_pandas()
            if table is not None and "text" in table.column_names
            else pd.Series([None] * size)
            for table, size in tables
        ]
        return pd.concat([part.astype("string") for part in parts or [pd.Series()]], ignore_index=True)

    def thumbnails(self, samples: Sequence[int]) -> list[bytes | None]:
        found: dict[int, bytes | None] = {}
        for at, split in enumerate(self.splits):
            own, file = [each for each in samples if self.part[each] == at], self.run.split_file(split, "thumbnails")
            if own and file.exists():
                found |= zip(own, read_thumbnails(file, self.row[own].tolist()), strict=True)
        return [found.get(each) for each in samples]

    @property
    def _parts(self) -> list[tuple[str, int]]:
        return list(zip(self.splits, self.sizes, strict=True))


@lru_cache(maxsize=4)
def roster_of(run: RunFolder) -> Roster:
    return Roster(run)
