"""A dataset's decoded images: read from the cache as far as that has room, and otherwise decoded each time."""

import math
import multiprocessing
import os
import sys
import threading
import weakref
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from PIL import Image
from torch.utils.data import DataLoader

from confusion_atlas.datasets.catalogue import ImageList
from confusion_atlas.datasets.image_cache import INDEX, NO_SLOT, Entry, make_room
from confusion_atlas.values.errors import AtlasError

UNREADABLE = (OSError, ValueError, SyntaxError, Image.DecompressionBombError)
"""What Pillow raises for a file that it cannot decode."""

_IMAGES_PER_TASK = 64
"""A thread is handed that many at once, which bounds both the cost of handing over and the images in memory."""
_SMALLEST_THREADED_SIDE = 64
"""Threads pay only where the decoder, which runs without the GIL, outweighs the Python around it."""
_FEWEST_FORKED_IMAGES = 10_000
"""Smaller images are decoded in forked processes instead, where there are enough of them to take seconds."""
_MOST_PROCESSES = 8
_INDEX_HEADER_BYTES = 8192
"""An upper bound on what an index file holds beside its records: the archive's headers and the description."""

Progress = Callable[[float], None]


class _Read(NamedTuple):
    """An image's width and height, and its pixels if they were wanted."""

    size: tuple[int, int]
    pixels: bytes = b""


class DecodedImages:
    """Indexed by rows like an array of (images, height, width, channels) bytes, after ``fill`` or ``check``.

    ``fit`` decodes one image. ``sizes`` has each file's width and height, or zeros if it is unreadable.
    """

    def __init__(self, images: ImageList, shape: tuple[int, int, int], fit: Callable[[Image.Image], np.ndarray]):
        count = len(images.ids)
        self.shape = (count, *shape)
        self.sizes = np.zeros((count, 2), np.int32)
        self._images = images
        self._fit = fit
        self._slot_bytes = math.prod(shape)
        self._slots = np.full(count, NO_SLOT)
        self._checksums = np.zeros(count, np.uint32)
        self._file_lock = threading.Lock()
        self._threads = torch.get_num_threads() if shape[0] >= _SMALLEST_THREADED_SIDE else 1

    @property
    def readable(self) -> np.ndarray:
        """Which images could be decoded."""
        return self.sizes[:, 0] > 0

    @property
    def streamed(self) -> int:
        """How many readable images the cache does not hold."""
        return int(((self._slots == NO_SLOT) & self.readable).sum())

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        pixels = np.empty((len(rows), *self.shape[1:]), np.uint8)
        is_intact = self._read_slots(rows, pixels)
        lacking = np.flatnonzero(~is_intact)
        for position, image in zip(lacking, self._map(self._decode, rows[lacking]), strict=True):
            if image is None:
                raise AtlasError(f"{self._images.ids[rows[position]]} can no longer be read. Run the command again.")
            pixels[position] = np.frombuffer(image.pixels, np.uint8).reshape(self.shape[1:])
            self._repair_slot(rows[position], image.pixels)
        return pixels

    def check(self, progress: Progress) -> None:
        """Learn the ``sizes`` without the cache."""
        self._check(np.arange(len(self.sizes)), progress)

    def fill(self, entry: Entry, description: str, progress: Progress) -> None:
        """Learn the ``sizes``, and store the images that the entry lacks or has in another version."""
        names = pd.util.hash_array(np.array([id_.encode(errors="replace") for id_ in self._images.ids], object))
        with entry.lock:
            index, capacity = self._index_and_capacity(entry, names)
            if capacity is None:
                return self.check(progress)
            index = _with_records_for(index, names)
            places = pd.Index(index["name"]).get_indexer(names)
            records = index[places]

            first_free = int(index["slot"].max()) + 1
            newly_placed = np.flatnonzero(records["slot"] == NO_SLOT)[: max(capacity - first_free, 0)]
            records["slot"][newly_placed] = first_free + np.arange(len(newly_placed))
            to_read = (records["stamp"] != self._images.stamps) | (records["size"][:, 0] == 0)
            to_read[newly_placed] = True
            records["size"][to_read] = 0

            self._slots = records["slot"].copy()
            self.sizes = records["size"].copy()
            self._checksums = records["crc"].copy()
            entry.pixels.touch()
            if to_read.any():
                # Until their pixels are on the disk, the index lists these images as unread.
                index[places] = records
                entry.write_index(index, description)
                self._store(entry, np.flatnonzero(to_read), first_free + len(newly_placed), progress)
                records["stamp"] = self._images.stamps
                records["size"] = self.sizes
                records["crc"] = self._checksums
                index[places] = records
                entry.write_index(index, description)
            self._file = entry.pixels.open("r+b")
            weakref.finalize(self, self._file.close)

    def _read_slots(self, rows: np.ndarray, pixels: np.ndarray) -> np.ndarray:
        """Which of the rows the cache holds intact. Those are put into ``pixels``, adjacent slots in one read."""
        slots = self._slots[rows]
        is_intact = np.zeros(len(rows), bool)
        cached = np.flatnonzero(slots != NO_SLOT)
        if not len(cached):
            return is_intact
        is_gap = (np.diff(cached) != 1) | (np.diff(slots[cached]) != 1)
        # A mapped file would be as fast, but all of it would come to count as this process's memory.
        with self._file_lock:
            for stretch in np.split(cached, np.flatnonzero(is_gap) + 1):
                self._file.seek(int(slots[stretch[0]]) * self._slot_bytes)
                self._file.readinto(pixels[stretch[0] : stretch[-1] + 1].data)
        checksums = [zlib.crc32(pixels[position]) for position in cached.tolist()]
        is_intact[cached] = self._checksums[rows[cached]] == checksums
        return is_intact

    def _repair_slot(self, row: int, pixels: bytes) -> None:
        """Write the row's pixels into its slot, if it has one and they are what the index says that it holds."""
        if self._slots[row] == NO_SLOT or zlib.crc32(pixels) != self._checksums[row]:
            return
        with self._file_lock:
            self._file.seek(int(self._slots[row]) * self._slot_bytes)
            self._file.write(pixels)
            self._file.flush()

    def _index_and_capacity(self, entry: Entry, names: np.ndarray) -> tuple[np.ndarray, int | None]:
        """The entry's index, and how many slots it may have, which is ``None`` where not even an index has room."""
        index, _ = entry.read_index()
        is_wanted = np.isin(index["name"], names)
        slots = int(index["slot"].max(initial=NO_SLOT)) + 1
        useful_slots = int((is_wanted & (index["slot"] != NO_SLOT)).sum())
        needed_slots = slots + len(names) - useful_slots
        index_bytes = _INDEX_HEADER_BYTES + INDEX.itemsize * (len(names) + int((~is_wanted).sum()))
        room = make_room(entry, index_bytes + needed_slots * self._slot_bytes)
        capacity = (room - index_bytes) // self._slot_bytes

        is_whole = entry.pixels.exists() and entry.pixels.stat().st_size == slots * self._slot_bytes
        is_full_of_others = needed_slots > capacity and useful_slots < slots / 2
        # Slots are never taken from an image, since another job may be reading it. The entry starts afresh.
        if not is_whole or slots > capacity or is_full_of_others:
            entry.remove()
            index = index[:0]
        if capacity < 0:
            return index, None
        if needed_slots > capacity:
            capacity -= capacity // 100  # a full entry leaves a hundredth for its index to grow into
        return index, capacity

    def _store(self, entry: Entry, rows: np.ndarray, slots: int, progress: Progress) -> None:
        """Decode those ``rows`` that have a slot into a file of that many ``slots``, and only check the others."""
        has_slot = self._slots[rows] != NO_SLOT
        stored_share = float(has_slot.mean())
        with entry.pixels.open("r+b") as file:
            file.truncate(slots * self._slot_bytes)
            images = self._map(self._decode, rows[has_slot], lambda done: progress(done * stored_share))
            for row, image in zip(rows[has_slot], images, strict=True):
                if image is None:
                    continue
                start = int(self._slots[row]) * self._slot_bytes
                if file.tell() != start:  # seeking would flush the buffer
                    file.seek(start)
                file.write(image.pixels)
                self.sizes[row] = image.size
                self._checksums[row] = zlib.crc32(image.pixels)
            file.flush()
            os.fsync(file.fileno())
        self._check(rows[~has_slot], lambda done: progress(stored_share + done * (1 - stored_share)))

    def _decode(self, row: int) -> _Read | None:
        """The row's image, or ``None`` if it is unreadable."""
        with suppress(*UNREADABLE), self._images.open(row) as image:
            pixels = self._fit(image).tobytes()
            return _Read(image.size, pixels)
        return None

    def _check(self, rows: np.ndarray, progress: Progress) -> None:
        """Note the size of each image that can be read to its end."""

        def check(row: int) -> _Read | None:
            with suppress(*UNREADABLE), self._images.open(row) as image:
                size = image.size
                image.draft(None, (1, 1))  # a JPEG is then decoded at an eighth of its size
                image.load()
                return _Read(size)
            return None

        for row, image in zip(rows, self._map(check, rows, progress), strict=True):
            if image is not None:
                self.sizes[row] = image.size

    def _map(
        self, work: Callable[[int], _Read | None], rows: np.ndarray, progress: Progress = lambda share: None
    ) -> Iterator[_Read | None]:
        """The result of ``work`` for each row in order, of which only a few are in memory at a time."""

        def task(rows: Sequence[int] | np.ndarray) -> list[_Read | None]:
            return [work(int(row)) for row in rows]

        if self._threads == 1 and len(rows) >= _FEWEST_FORKED_IMAGES and _can_fork():
            for done, results in enumerate(_in_processes(task, rows), 1):
                yield from results
                progress(min(done * _IMAGES_PER_TASK / len(rows), 1))
            return
        step = _IMAGES_PER_TASK * self._threads
        with ThreadPoolExecutor(self._threads) as pool:
            for start in range(0, len(rows), step):
                for results in pool.map(task, np.array_split(rows[start : start + step], self._threads)):
                    yield from results
                progress(start / len(rows))


def _can_fork() -> bool:
    """Whether there are cores for further processes, and this one may fork them. Only on Linux is that safe."""
    return sys.platform == "linux" and torch.get_num_threads() > 1 and not multiprocessing.current_process().daemon


def _in_processes(task: Callable[[Sequence[int]], list[_Read | None]], rows: Any) -> Iterable[list[_Read | None]]:
    """The task's results for each few rows. A DataLoader's processes end by themselves if this one is killed."""
    return DataLoader(
        rows,
        _IMAGES_PER_TASK,
        num_workers=min(torch.get_num_threads(), _MOST_PROCESSES),
        collate_fn=task,
        multiprocessing_context="fork",
        generator=torch.Generator(),  # or it would draw its seed from the user's
    )


def _with_records_for(index: np.ndarray, names: np.ndarray) -> np.ndarray:
    """The index, with a record of an unread image for each of the ``names`` that it lacks."""
    new_names = np.setdiff1d(names, index["name"])
    new_records = np.zeros(len(new_names), INDEX)
    new_records["name"] = new_names
    new_records["slot"] = NO_SLOT
    return np.concatenate([index, new_records])
