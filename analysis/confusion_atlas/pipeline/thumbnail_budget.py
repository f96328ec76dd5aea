"""Which samples get a thumbnail within a budget, and writing those without holding them in memory."""

import tempfile
from collections.abc import Callable, Collection, Iterator, Mapping

import numpy as np

from confusion_atlas.runs.folder import RunFolder
from confusion_atlas.runs.samples import write_thumbnails
from confusion_atlas.runs.writer import lock_of
from confusion_atlas.values.frames import FITTING

TRIAL_IMAGES = 32


class Thumbnails:
    """The held-out splits come first, then ``train``, then the fitting rows. The one that is cut gets a random part.

    ``splits`` has each row's sample, or -1 where there is no image. ``jpegs`` makes those of ascending samples.
    """

    def __init__(
        self,
        splits: Mapping[str, np.ndarray],
        jpegs: Callable[[np.ndarray], Iterator[bytes | None]],
        megabytes: float,
    ) -> None:
        self._splits, self._jpegs, self._bytes = splits, jpegs, megabytes * 1e6
        random, names = np.random.default_rng(0), sorted(splits, key=lambda name: (name == FITTING, name == "train"))
        ranked = np.concatenate([random.permutation(splits[name][splits[name] >= 0]) for name in names])
        trial = np.sort(ranked[:TRIAL_IMAGES]) if megabytes else ranked[:0]
        sizes = [len(jpeg) for jpeg in jpegs(trial) if jpeg]
        self._ranked = ranked[: int(self._bytes / np.mean(sizes)) if sizes else 0]
        note = (
            f"Only about {len(self._ranked) / max(len(ranked), 1):.0%} of the samples have a thumbnail, the held-out "
            f"ones first, to stay within {megabytes:g} MB. --thumbnails-mb sets that."
        )
        self.notes = [note] * (bool(sizes) and len(self._ranked) < len(ranked))

    def write(self, run: RunFolder, splits: Collection[str]) -> int:
        """Gives the number written. They are made in the data's order, and wait in a file for that of the splits."""
        wanted = self._ranked[np.isin(self._ranked, np.concatenate([[], *map(self._splits.__getitem__, splits)]))]
        samples = np.unique(wanted)
        # The last entry stays empty, for the rows without an image.
        starts, sizes = np.zeros((2, max(own.max(initial=0) for own in self._splits.values()) + 2), np.int64)
        with tempfile.TemporaryFile(dir=run.path, prefix=".") as waiting:
            for sample, jpeg in zip(samples, self._jpegs(samples), strict=True):
                starts[sample], sizes[sample] = waiting.tell(), waiting.write(jpeg or b"")
            sizes[wanted[np.cumsum(sizes[wanted]) > self._bytes]] = 0

            def stored(sample: int) -> bytes | None:
                waiting.seek(starts[sample])
                return waiting.read(sizes[sample]) or None

            for split in splits:
                if sizes[self._splits[split]].any():
                    with lock_of(run.path):
                        write_thumbnails(run.split_file(split, "thumbnails"), map(stored, self._splits[split]))
        return int(np.count_nonzero(sizes[wanted]))
