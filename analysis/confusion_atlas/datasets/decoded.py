"""A dataset's decoded images: read from the cache as far as that has room, and otherwise decoded each time."""

import math
import os
import threading
import weakref
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pandas as pd
import torch
from PIL import Image

from confusion_atlas.datasets.catalogue import ImageList
from confusion_atlas.datasets.image_cache import INDEX, NO_SLOT, Entry, make_room
from confusion_atlas.values.errors import AtlasError

UNREADABLE = (OSError, ValueError, SyntaxError, Image.DecompressionBombError)
_CHUNK = 64
_INDEX_HEADER_BYTES = 8192


class DecodedImages:
    """Indexed by rows like an array of (images, height, width, channels) bytes.

    ``fit`` decodes one image. ``sizes`` has each file's width and height, or zeros if it is unreadable.
    """

    def __init__(self, images: ImageList, shape: tuple[int, int, int], fit: Callable[[Image.Image], np.ndarray]):
        self.shape, self.sizes = (len(images.ids), *shape), np.zeros((len(images.ids), 2), np.int32)
        self._images, self._fit, self._bytes = images, fit, math.prod(shape)
        self._slots, self._reading = np.full(len(images.ids), NO_SLOT), threading.Lock()
        # Threads pay only where the decoder, which runs without the GIL, outweighs the Python around it.
        self._threads = torch.get_num_threads() if shape[0] >= 64 else 1

    @property
    def streamed(self) -> int:
        """How many readable images the cache does not hold."""
        return int(((self._slots == NO_SLOT) & (self.sizes[:, 0] > 0)).sum())

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        pixels, slots = np.empty((len(rows), *self.shape[1:]), np.uint8), self._slots[rows]
        held = np.flatnonzero(slots != NO_SLOT)
        breaks = np.flatnonzero((np.diff(held) != 1) | (np.diff(slots[held]) != 1)) + 1
        # A mapped file would be as fast, but all of it would come to count as this process's memory.
        with self._reading:
            for run in np.split(held, breaks) if len(held) else ():
                self._file.seek(int(slots[run[0]]) * self._bytes)
                if self._file.readinto(pixels[run[0] : run[-1] + 1].data) != len(run) * self._bytes:
                    raise AtlasError("The cache of decoded images was cut short while in use. Run the command again.")
        missing = np.flatnonzero(slots == NO_SLOT)
        for at, found in zip(missing, self._each(self._decode, rows[missing]), strict=True):
            if found is None:
                raise AtlasError(f"{self._images.ids[rows[at]]} can no longer be read. Run the command again.")
            pixels[at] = found
        return pixels

    def check(self, progress: Callable[[float], None]) -> None:
        """Learn the ``sizes`` without the cache."""
        self._check(np.arange(len(self.sizes)), progress)

    def fill(self, entry: Entry, description: str, progress: Callable[[float], None]) -> None:
        """Learn the ``sizes``, and store the images that the entry lacks or has in another version."""
        names = pd.util.hash_array(np.array([id_.encode(errors="replace") for id_ in self._images.ids], object))
        with entry.lock:
            index, room = self._index_and_room(entry, names)
            if room is None:
                return self.check(progress)
            new = np.zeros(len(added := np.setdiff1d(names, index["name"])), INDEX)
            new["name"], new["slot"] = added, NO_SLOT
            index = np.concatenate([index, new])
            places = pd.Index(index["name"]).get_indexer(names)
            own = index[places]
            unknown = (own["stamp"] != self._images.stamps) | (own["size"][:, 0] == 0)
            end = int(index["slot"].max()) + 1
            placed = np.flatnonzero(own["slot"] == NO_SLOT)[: max(room - end, 0)]
            own["slot"][placed], unknown[placed] = end + np.arange(len(placed)), True
            own["size"][unknown] = 0
            self._slots, self.sizes = own["slot"].copy(), own["size"].copy()
            entry.pixels.touch()
            if unknown.any():
                # Until their pixels are on the disk, the index lists these images as unread.
                index[places] = own
                entry.write_index(index, description)
                self._store(entry, np.flatnonzero(unknown), end + len(placed), progress)
                own["stamp"], own["size"] = self._images.stamps, self.sizes
                index[places] = own
                entry.write_index(index, description)
            self._file = entry.pixels.open("rb")
            weakref.finalize(self, self._file.close)

    def _index_and_room(self, entry: Entry, names: np.ndarray) -> tuple[np.ndarray, int | None]:
        """The entry's index, and how many slots it may have. ``None`` where not even an index has room."""
        index = entry.read_index()[0]
        slots, wanted = int(index["slot"].max(initial=NO_SLOT)) + 1, np.isin(index["name"], names)
        useful = int((wanted & (index["slot"] != NO_SLOT)).sum())
        listing = _INDEX_HEADER_BYTES + INDEX.itemsize * (len(names) + int((~wanted).sum()))
        needed = slots + len(names) - useful
        room = (make_room(entry, listing + needed * self._bytes) - listing) // self._bytes
        whole = entry.pixels.exists() and entry.pixels.stat().st_size == slots * self._bytes
        # Slots are never taken from an image, since another job may be reading it. The entry starts afresh.
        if not whole or slots > room or (needed > room and useful < slots / 2):
            entry.remove()
            index = index[:0]
        # A full entry leaves a hundredth for its index to grow into.
        return index, None if room < 0 else room if needed <= room else room - room // 100

    def _store(self, entry: Entry, rows: np.ndarray, slots: int, progress: Callable[[float], None]) -> None:
        held = rows[self._slots[rows] != NO_SLOT]
        share = len(held) / len(rows)
        with entry.pixels.open("r+b") as file:
            file.truncate(slots * self._bytes)
            decoded = self._each(self._decode, held, lambda done: progress(done * share))
            for row, pixels in zip(held, decoded, strict=True):
                if pixels is not None:
                    if file.tell() != (start := int(self._slots[row]) * self._bytes):
                        file.seek(start)
                    file.write(pixels.tobytes())
            file.flush()
            os.fsync(file.fileno())
        self._check(rows[self._slots[rows] == NO_SLOT], lambda done: progress(share + done * (1 - share)))

    def _decode(self, row: int) -> np.ndarray | None:
        with suppress(*UNREADABLE), self._images.open(row) as image:
            pixels = self._fit(image)
            self.sizes[row] = image.size
            return pixels
        return None

    def _check(self, rows: np.ndarray, progress: Callable[[float], None]) -> None:
        def check(row: int) -> None:
            with suppress(*UNREADABLE), self._images.open(row) as image:
                size = image.size
                image.draft(None, (1, 1))  # a JPEG is then read to its end, at an eighth of its size
                image.load()
                self.sizes[row] = size

        for _ in self._each(check, rows, progress):
            pass

    def _each(
        self,
        work: Callable[[int], np.ndarray | None],
        rows: np.ndarray,
        progress: Callable[[float], None] = lambda share: None,
    ) -> Iterator[np.ndarray | None]:
        """The results in order, of which only a few are in memory at a time."""
        step = _CHUNK * self._threads
        with ThreadPoolExecutor(self._threads) as pool:
            for start in range(0, len(rows), step):
                parts = np.array_split(rows[start : start + step], self._threads)
                for results in pool.map(lambda part: [work(row) for row in part.tolist()], parts):
                    yield from results
                progress(start / len(rows))
