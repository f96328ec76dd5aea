"""Reading a run folder. Nothing here writes to it, or runs anything that it names."""

import json
import os
import re
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np
import pyarrow as pa

from confusion_atlas.store import archives
from confusion_atlas.store.archives import DamagedFile
from confusion_atlas.store.records import FORMAT_VERSION, MANIFEST, EpochHeader, Manifest, MeasuredFrame
from confusion_atlas.store.samples import read_samples
from confusion_atlas.values import names
from confusion_atlas.values.digests import digest
from confusion_atlas.values.errors import AtlasError, unknown
from confusion_atlas.values.frames import OUTPUT, Frame, FrameKey, Series

_EPOCH_FILE = re.compile(r"\d+\.npz")


def is_run(path: Path) -> bool:
    return (path / MANIFEST).is_file()


def revision(path: Path) -> str:
    """A fingerprint that changes whenever a file of the run does."""
    stats = []
    for folder in (path, path / "epochs", path / "views", path / "thumbnails", path / "taxonomies"):
        with suppress(OSError), os.scandir(folder) as entries:
            for entry in entries:
                if not entry.name.startswith(".") and entry.is_file():
                    stat = entry.stat()
                    stats.append((entry.name, stat.st_mtime_ns, stat.st_size, stat.st_ino))
    return digest(sorted(stats))


def read_manifest(path: Path) -> Manifest:
    if not is_run(path):
        problem = f"has no {MANIFEST}" if path.exists() else "does not exist"
        raise AtlasError(f"{path} is not a run: it {problem}. Make one with `confusion-atlas analyze` or `import`.")
    try:
        fields = json.loads((path / MANIFEST).read_bytes())
        if fields["format"] > FORMAT_VERSION:
            raise AtlasError(
                f"The run {path.name} has format version {fields['format']}, and this Confusion Atlas reads up "
                f"to {FORMAT_VERSION}. Upgrade Confusion Atlas to open it."
            )
        manifest = Manifest.model_validate(fields)
        if any(len(groups) != len(manifest.classes) for groups in manifest.groupings.values()):
            raise ValueError("a grouping does not cover the classes")
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise AtlasError(f"{MANIFEST} in the run {path.name} is damaged. Restore it, or make the run again.") from error
    return manifest


class RunFolder:
    """A run as it stood when it was opened. ``problems`` names the epochs that could not be read."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.revision = revision(path)
        self.manifest = read_manifest(path)
        self.problems: list[str] = []
        self.headers: dict[int, EpochHeader] = {}
        files = (file for file in (path / "epochs").glob("*.npz") if _EPOCH_FILE.fullmatch(file.name))
        for epoch in sorted(int(file.stem) for file in files):
            try:
                with archives.opened(self.epoch_file(epoch)) as archive:
                    self.headers[epoch] = archives.header_of(archive, EpochHeader)
            except DamagedFile as error:
                self.problems.append(str(error))
        self.samples = lru_cache(maxsize=None)(self._samples)

    def epoch_file(self, epoch: int, kind: str = "epochs") -> Path:
        return self.path / kind / f"{epoch:06d}.npz"

    def split_file(self, split: str, kind: str) -> Path:
        return self.path / kind / f"{self.manifest.splits.index(split)}.parquet"

    @cached_property
    def groupings_digest(self) -> str:
        return digest(self.manifest.groupings)

    @cached_property
    def classes(self) -> list[str]:
        return names.distinct(self.manifest.classes)

    @cached_property
    def labels(self) -> list[str]:
        return names.short(self.manifest.classes)

    @cached_property
    def records(self) -> dict[FrameKey, MeasuredFrame]:
        """Every frame, by epoch, then depth, λ, split and seed."""
        found = {record.key(epoch): record for epoch, header in self.headers.items() for record in header.frames}
        layers, splits = self.manifest.layers, self.manifest.splits
        known = (key for key in found if key.layer in layers and key.split in splits)
        order = sorted(known, key=lambda k: (k.epoch, layers.index(k.layer), k.lam or 0, splits.index(k.split), k.seed))
        return {key: found[key] for key in order}

    @cached_property
    def layers(self) -> list[str]:
        return sorted({key.layer for key in self.records}, key=self.manifest.layers.index)

    def keys_of(self, series: Series) -> list[FrameKey]:
        return [key for epoch in self.headers if (key := FrameKey(epoch, *series)) in self.records]

    def find(
        self,
        epoch: int | None = None,
        layer: str | None = None,
        lam: float | None = None,
        split: str | None = None,
        seed: int | None = None,
    ) -> FrameKey:
        """The frame that fits. What is left open is the last epoch, the deepest probed layer, λ=0 and ``val``."""
        keys = list(self.records)
        if not keys:
            raise AtlasError(f"The run {self.path.name} has no frames yet. `confusion-atlas jobs` shows its progress.")
        wanted = {
            "epoch": epoch,
            "layer": layer,
            "lambda": None if layer == OUTPUT else lam,
            "split": split,
            "seed": seed,
        }
        for position, (name, value) in enumerate(wanted.items()):
            if value is not None:
                offered = dict.fromkeys(key[position] for key in keys)
                if value not in offered:
                    raise unknown(name, value, (option for option in offered if option is not None))
                keys = [key for key in keys if key[position] == value]
        return max(keys, key=lambda key: (key.epoch, key.layer != OUTPUT, *self.refinement(key)))

    def outcome(self, epoch: int | None = None) -> FrameKey:
        """The frame closest to the model's own predictions."""
        key = self.find(epoch)
        output = key._replace(layer=OUTPUT, lam=None, seed=0)
        return output if output in self.records else key

    def refinement(self, key: FrameKey) -> tuple[float, ...]:
        """Orders an epoch's frames: highest for the one that best shows what the network has learnt."""
        splits = self.manifest.splits
        held_out = {"val": 2, "test": 1, "train": -1}.get(key.split, 0)
        return (
            -key.seed,
            held_out,
            -splits.index(key.split),
            -(key.lam or 0),
            self.manifest.layers.index(key.layer),
        )

    def frame(self, key: FrameKey) -> Frame:
        if key not in self.records:
            raise AtlasError(f"The run {self.path.name} has no frame for {key}.")
        labels = self.true_labels(key.split)
        # The header is read afresh: a writer may have added frames to the file since the run was opened.
        with archives.opened(self.epoch_file(key.epoch)) as archive:
            header = archives.header_of(archive, EpochHeader)
            return archives.read_frame(archive, header, key, len(self.classes), labels)

    def is_intact(self, epoch: int) -> bool:
        """Whether the epoch's file matches its checksums."""
        with suppress(DamagedFile), archives.opened(self.epoch_file(epoch)) as archive:
            return archive.zip.testzip() is None
        return False

    def true_labels(self, split: str) -> np.ndarray | None:
        samples = self.samples(split)
        return None if samples is None else samples["true"].to_numpy()

    def _samples(self, split: str) -> pa.Table | None:
        path = self.split_file(split, "samples")
        return read_samples(path) if path.exists() else None
