"""Which samples get a thumbnail within a budget, and writing those without holding them in memory."""

import tempfile
from collections.abc import Callable, Collection, Iterator, Mapping

import numpy as np

from confusion_atlas.runs.folder import RunFolder
from confusion_atlas.runs.samples import write_thumbnails
from confusion_atlas.runs.writer import lock_of
from confusion_atlas.values.frames import FITTING

NO_IMAGE = -1

TRIAL_IMAGES = 32
"""Their mean size tells how many will fit. The exact bound is kept when they are written."""


class Thumbnails:
    """The held-out splits come first, then ``train``, then the fitting rows. The one that is cut gets a random part.

    ``splits`` has each row's sample, or ``NO_IMAGE``. ``jpegs`` makes the thumbnails of ascending samples.
    """

    def __init__(
        self,
        splits: Mapping[str, np.ndarray],
        jpegs: Callable[[np.ndarray], Iterator[bytes | None]],
        megabytes: float,
    ) -> None:
        self._splits = splits
        self._jpegs = jpegs
        self._budget_bytes = megabytes * 1e6
        self.notes: list[str] = []
        ranked = _by_priority(splits)
        trial = np.sort(ranked[: TRIAL_IMAGES if megabytes else 0])
        trial_sizes = [len(jpeg) for jpeg in jpegs(trial) if jpeg]
        affordable = int(self._budget_bytes / np.mean(trial_sizes)) if trial_sizes else 0
        self._chosen = ranked[:affordable]
        if trial_sizes and affordable < len(ranked):
            self.notes.append(
                f"Only about {affordable / len(ranked):.0%} of the samples have a thumbnail, the held-out "
                f"ones first, to stay within {megabytes:g} MB. --thumbnails-mb sets that."
            )

    def write(self, run: RunFolder, splits: Collection[str]) -> int:
        """The number of thumbnails that were written for these splits.

        They are made in the order of the data, and wait in a file to be put in the order of the splits.
        """
        if not splits:
            return 0
        of_these_splits = np.concatenate([self._splits[split] for split in splits])
        wanted = self._chosen[np.isin(self._chosen, of_these_splits)]
        ascending = np.unique(wanted)
        # One entry more than there are samples: NO_IMAGE indexes the last, which stays empty.
        starts = np.zeros(of_these_splits.max(initial=0) + 2, np.int64)
        sizes = np.zeros_like(starts)
        with tempfile.TemporaryFile(dir=run.path, prefix=".") as waiting:
            for sample, jpeg in zip(ascending, self._jpegs(ascending), strict=True):
                starts[sample] = waiting.tell()
                sizes[sample] = waiting.write(jpeg or b"")
            over_budget = wanted[np.cumsum(sizes[wanted]) > self._budget_bytes]
            sizes[over_budget] = 0

            def stored(sample: int) -> bytes | None:
                waiting.seek(starts[sample])
                return waiting.read(sizes[sample]) or None

            for split in splits:
                if sizes[self._splits[split]].any():
                    with lock_of(run.path):
                        write_thumbnails(run.split_file(split, "thumbnails"), map(stored, self._splits[split]))
        return int(np.count_nonzero(sizes[wanted]))


def _by_priority(splits: Mapping[str, np.ndarray]) -> np.ndarray:
    """The samples that have an image, split by split, and shuffled within each."""
    random = np.random.default_rng(0)
    ranked = []
    for split in sorted(splits, key=lambda name: (name == FITTING, name == "train")):
        samples = splits[split]
        ranked.append(random.permutation(samples[samples != NO_IMAGE]))
    return np.concatenate(ranked)
