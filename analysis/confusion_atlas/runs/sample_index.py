"""All of a run's samples in one numbering, through its listed splits."""

from collections.abc import Sequence
from functools import cached_property, lru_cache

import numpy as np
import pandas as pd
import pyarrow as pa

from confusion_atlas.runs.folder import RunFolder
from confusion_atlas.runs.identity import identities
from confusion_atlas.runs.samples import read_thumbnails
from confusion_atlas.runs.splits import is_trained_on


def sample_ids(run: RunFolder, split: str, rows: Sequence[int]) -> list[str]:
    """The ids of those rows of the split. Without stored ids, a sample is called after its row."""
    samples = run.samples(split)
    if samples is None or "id" not in samples.column_names or not len(rows):
        return [f"sample {row}" for row in rows]
    ids: list[str] = samples["id"].take(list(rows)).to_pylist()
    return ids


class SampleIndex:
    """Arrays with an entry for each sample. ``part`` indexes ``splits``, and ``row`` is the place in that split.

    A sample's number holds only while the run's samples stay as they are. What is kept for longer names its identity.
    """

    def __init__(self, run: RunFolder) -> None:
        self.run = run
        self._tables: dict[str, pa.Table] = {split: run.samples(split) for split in run.listed_splits}
        self.splits = list(self._tables)
        sizes = [len(table) for table in self._tables.values()]
        labels = [table["true"].to_numpy() for table in self._tables.values()]
        self.labels = np.concatenate([*labels, np.empty(0, np.int32)])
        self.part = np.repeat(np.arange(len(sizes)), sizes)
        self.starts = np.cumsum([0, *sizes])
        self.row = np.arange(len(self.labels)) - self.starts[self.part]

    def __len__(self) -> int:
        return len(self.labels)

    def span(self, split: str) -> slice:
        """The numbers of the split's samples."""
        part = self.splits.index(split)
        return slice(self.starts[part], self.starts[part + 1])

    @cached_property
    def split(self) -> np.ndarray:
        """Each sample's split as the user knows it: the probes' fitting rows are training samples."""
        names = ["train" if self.run.roles[split] == "fitting" else split for split in self.splits]
        return np.array(names, dtype=object)[self.part]

    @cached_property
    def training(self) -> np.ndarray:
        """Which samples the model was trained on."""
        return np.array([is_trained_on(self.run.roles[split]) for split in self.splits], dtype=bool)[self.part]

    @property
    def training_part(self) -> str | None:
        """Such as ``3,000 of the 50,000 training samples``, if the run lists only a part of them."""
        listed = self.training.sum()
        if self.run.train_counts is None or self.run.train_counts.sum() <= listed:
            return None
        return f"{listed:,} of the {self.run.train_counts.sum():,} training samples"

    @cached_property
    def ids(self) -> np.ndarray:
        """Each sample's id, as tables show it."""
        by_split = (sample_ids(self.run, split, range(len(table))) for split, table in self._tables.items())
        return np.array([id_ for ids in by_split for id_ in ids], dtype=object)

    @cached_property
    def by_id(self) -> dict[str, int]:
        """The sample of each of the user's own ids that only one sample has."""
        has_own_id = np.array([self.run.has_own_ids(split) for split in self.splits], dtype=bool)[self.part]
        samples = np.flatnonzero(has_own_id & ~pd.Index(self.ids).duplicated(keep=False))
        return dict(zip(self.ids[samples], samples.tolist(), strict=True))

    @cached_property
    def texts(self) -> pd.Series:
        """Each sample's text, missing where it has none."""
        by_split = [pd.Series(dtype="string")]
        for table in self._tables.values():
            texts = table["text"].to_pandas() if "text" in table.column_names else [None] * len(table)
            by_split.append(pd.Series(texts, dtype="string"))
        return pd.concat(by_split, ignore_index=True)

    def identity(self, sample: int) -> tuple[str, str]:
        """The sample's split, and its identity there in hexadecimal."""
        split = self.splits[self.part[sample]]
        return split, f"{self._identities[split][self.row[sample]]:016x}"

    def sample_with(self, split: str, identity: str) -> int | None:
        """The number of the sample with that identity, or ``None`` if the run has no such sample."""
        try:
            row = self._identities[split].get_loc(int(identity, 16))
        except (KeyError, ValueError):
            return None
        return int(self.span(split).start + row)

    @cached_property
    def _identities(self) -> dict[str, pd.Index]:
        return {split: pd.Index(identities(table)) for split, table in self._tables.items()}

    def thumbnails(self, samples: Sequence[int]) -> list[bytes | None]:
        """Each sample's JPEG, or ``None`` where it has none."""
        jpegs: dict[int, bytes | None] = {}
        for part, split in enumerate(self.splits):
            of_split = [sample for sample in samples if self.part[sample] == part]
            file = self.run.split_file(split, "thumbnails")
            if of_split and file.exists():
                jpegs |= zip(of_split, read_thumbnails(file, self.row[of_split].tolist()), strict=True)
        return [jpegs.get(sample) for sample in samples]


@lru_cache(maxsize=4)
def index_samples(run: RunFolder) -> SampleIndex:
    """The run's index, which is shared between callers."""
    return SampleIndex(run)
