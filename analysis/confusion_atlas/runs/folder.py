"""Reading a run folder. Nothing here writes to it, or runs anything that it names."""

import csv
import json
import os
import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from functools import cache, cached_property, lru_cache
from pathlib import Path

import numpy as np
import pyarrow as pa

from confusion_atlas.runs import archives
from confusion_atlas.runs.bundled import bundled
from confusion_atlas.runs.damage import DamagedFile, Stamp, is_intact, is_known_as_damaged, opened, stamp_of
from confusion_atlas.runs.features import read_feature_header, read_features
from confusion_atlas.runs.gaps import read_gaps
from confusion_atlas.runs.records import FORMAT_VERSION, MANIFEST, EpochHeader, Manifest, MeasuredFrame
from confusion_atlas.runs.resolver import FrameResolver
from confusion_atlas.runs.samples import METADATA, has_own_ids, read_samples
from confusion_atlas.runs.splits import Role, guess_role
from confusion_atlas.values import names
from confusion_atlas.values.digests import digest
from confusion_atlas.values.errors import AtlasError
from confusion_atlas.values.frames import FITTING, OUTPUT, Frame, FrameKey, Series
from confusion_atlas.values.scores import Scores

_EPOCH_FILE = re.compile(r"\d+\.npz")
REVIEW_FOLDER = "review"


def is_run(path: Path) -> bool:
    """Whether the folder has a manifest."""
    return (path / MANIFEST).is_file()


def revision(path: Path) -> str:
    """A fingerprint that changes whenever a file of the run does, or is found to be damaged.

    A review's files are left out, so that a decision does not make every reader open the run again.
    """
    folders = [folder.name for folder in path.glob("*/") if folder.name != REVIEW_FOLDER]
    files = [stamp for folder in ("", *folders) for stamp in _file_stamps(path / folder)]
    return digest(sorted(files))


def _file_stamps(folder: Path) -> list[tuple[str, Stamp, bool]]:
    """Each visible file's name and stamp, and whether it is an epoch that is known to be damaged."""
    stamps = []
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_file() and not entry.name.startswith("."):
                damaged = folder.name == "epochs" and is_known_as_damaged(Path(entry))
                stamps.append((entry.name, stamp_of(entry.stat()), damaged))
    return stamps


def epoch_stamps(folder: Path) -> dict[int, Stamp]:
    """The stamp of each epoch's archive in the folder."""
    stamps = {}
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            if _EPOCH_FILE.fullmatch(entry.name):
                with suppress(FileNotFoundError):
                    stamps[int(entry.name[:-4])] = stamp_of(entry.stat())
    return stamps


@lru_cache(maxsize=2048)
def _read_header(file: Path, epoch: int, stamp: Stamp) -> tuple[EpochHeader, dict[FrameKey, str]]:
    """An epoch's header and its frames' content digests.

    They are remembered, since a growing run is opened again and again, and all but its newest epoch stay as they were.
    """
    with opened(file) as archive:
        header = archives.header_of(archive, EpochHeader)
        return header, archives.content_digests(archive, header, epoch)


def read_manifest(path: Path) -> Manifest:
    """The run's manifest. The error says if the folder is no run, is of a later format, or is damaged."""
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
        lists = [*manifest.groupings.values(), manifest.train_counts or manifest.classes]
        if any(len(values) != len(manifest.classes) for values in lists):
            raise ValueError("a list does not cover the classes")
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise AtlasError(f"{MANIFEST} in the run {path.name} is damaged. Restore it, or make the run again.") from error
    return manifest


@cache
def imagenet_names() -> dict[str, str]:
    """The name of each of ImageNet's classes by its WordNet id, in the order of a pretrained model's outputs."""
    with bundled("hierarchies", "imagenet-classes.csv").open(encoding="utf-8") as file:
        return {row["id"]: row["class"] for row in csv.DictReader(file)}


class RunFolder:
    """A run as it stood when it was opened. ``problems`` names the epochs that it lacks, and why.

    A writer opens ``only`` the epochs that it works on, which takes no longer as the run grows.
    """

    def __init__(self, path: Path, only: Collection[int] | None = None) -> None:
        self.path = path
        self.revision = revision(path) if only is None else ""
        self.manifest = read_manifest(path)
        self.problems: list[str] = []
        self.headers: dict[int, EpochHeader] = {}
        self.content_digests: dict[FrameKey, str] = {}
        if only is None:
            # An epoch's views are written after it and never without it, so they tell of an epoch that has gone.
            only = {*epoch_stamps(path / "epochs"), *epoch_stamps(path / "views")}
        for epoch in sorted(only):
            try:
                self._open_epoch(epoch)
            except DamagedFile as error:
                self.problems.append(str(error))
        gaps = read_gaps(path)
        self.problems += [gap.text for gap in gaps if gap.epoch is not None]
        self.notes = [gap.text for gap in gaps if gap.epoch is None] + self.manifest.notes
        self.samples = lru_cache(maxsize=None)(self._samples)

    def _open_epoch(self, epoch: int) -> None:
        file = self.epoch_file(epoch)
        try:
            stamp = stamp_of(file.stat())
        except OSError:
            raise DamagedFile(file, "missing") from None
        if is_known_as_damaged(file):
            raise DamagedFile(file)
        self.headers[epoch], content_digests = _read_header(file, epoch, stamp)
        self.content_digests |= content_digests

    def epoch_file(self, epoch: int, kind: str = "epochs") -> Path:
        """The epoch's archive in the folder ``kind``: epochs, views, features or neurons."""
        return self.path / kind / f"{epoch:06d}.npz"

    def split_file(self, split: str, kind: str) -> Path:
        """The split's table in the folder ``kind``: samples or thumbnails. It is named by the split's number."""
        is_fitting = self.roles.get(split) == "fitting"
        stem = FITTING if is_fitting else self.manifest.splits.index(split)
        return self.path / kind / f"{stem}.parquet"

    @cached_property
    def groupings_digest(self) -> str:
        """A fingerprint of the groupings, for the keys of caches."""
        return digest(self.manifest.groupings)

    @cached_property
    def classes(self) -> list[str]:
        """The classes' names, with equal ones told apart."""
        return names.distinct(self.manifest.classes)

    @cached_property
    def labels(self) -> list[str]:
        """The classes as pictures and sentences name them. Tables keep ``classes``."""
        return names.short([imagenet_names().get(name, name) for name in self.manifest.classes])

    @property
    def kind_of_input(self) -> str | None:
        """What the run was made from: "model", "activations", "predictions" or, by an inspection, "dataset"."""
        return self.manifest.source.get("kind of input")

    @property
    def time_axis(self) -> str:
        """What a frame's ``epoch`` counts: "epoch" or "step"."""
        return self.manifest.time_axis

    @cached_property
    def train_counts(self) -> np.ndarray | None:
        """Each class's number of training samples. Imported predictions have them in their ``train`` split."""
        if self.manifest.train_counts is not None:
            return np.array(self.manifest.train_counts)
        keys = [key for key in self.records if self.roles[key.split] == "training"]
        if self.kind_of_input != "predictions" or not keys:
            return None
        cells = self.frame(keys[-1]).confusions
        return cells.support.astype(np.int64) if cells.counted else None

    @cached_property
    def records(self) -> dict[FrameKey, MeasuredFrame]:
        """Every frame, by epoch, then depth, λ, split and seed."""
        layers, splits = self.manifest.layers, self.manifest.splits

        def place(key: FrameKey) -> tuple[float, ...]:
            return key.epoch, layers.index(key.layer), key.lam or 0, splits.index(key.split), key.seed

        records = {record.key(epoch): record for epoch, header in self.headers.items() for record in header.frames}
        # A writer may have added a layer or a split since the manifest was read.
        keys = [key for key in records if key.layer in layers and key.split in splits]
        return {key: records[key] for key in sorted(keys, key=place)}

    @cached_property
    def fitting_records(self) -> dict[FrameKey, MeasuredFrame]:
        """The frames of the fitting rows: the model's output, or where there is none the deepest probes."""
        return {record.key(epoch): record for epoch, header in self.headers.items() for record in header.fitting}

    @cached_property
    def layers(self) -> list[str]:
        """The layers that have frames, by depth, with the output last."""
        return sorted({key.layer for key in self.records}, key=self.manifest.layers.index)

    def keys_of(self, series: Series) -> list[FrameKey]:
        """The series' frames, by epoch."""
        keys = (FrameKey(epoch, *series) for epoch in self.headers)
        return [key for key in keys if key in self.records]

    @cached_property
    def roles(self) -> dict[str, Role | None]:
        """Each split's role, with the probes' fitting rows last. Runs of 0.1 and 0.2 store none, so names tell."""
        roles = {split: self.manifest.roles.get(split) or guess_role(split) for split in self.manifest.splits}
        roles.setdefault(FITTING, "fitting")
        return roles

    @cached_property
    def resolver(self) -> FrameResolver:
        """Chooses among the run's frames. It is an error if there are none."""
        if not self.records:
            raise AtlasError(f"The run {self.path.name} has no frames yet. `confusion-atlas jobs` shows its progress.")
        return FrameResolver(self.records, self.manifest.layers, self.roles)

    def find(
        self,
        epoch: int | None = None,
        layer: str | None = None,
        lam: float | None = None,
        split: str | None = None,
        seed: int | None = None,
    ) -> FrameKey:
        """The frame with those values. By default it is the model's output on the held-out split at the last epoch."""
        return self.resolver.find(epoch, layer, lam, split, seed)

    def deepest_probe(self, split: str | None = None) -> FrameKey:
        """The last frame of the deepest layer before the output, or of the output where the run has no other."""
        layer = self.layers[-2] if self.layers[-1:] == [OUTPUT] and len(self.layers) > 1 else None
        return self.find(layer=layer, split=split)

    def frame(self, key: FrameKey) -> Frame:
        """The frame without its scores, checked against its fingerprint."""
        if key not in self.records and key not in self.fitting_records:
            raise AtlasError(f"The run {self.path.name} has no frame for {key}.")
        labels = self.true_labels(key.split)
        # The header is read afresh: a writer may have added frames to the file since the run was opened.
        with opened(self.epoch_file(key.epoch)) as archive:
            header = archives.header_of(archive, EpochHeader)
            return archives.read_frame(archive, header, key, len(self.classes), labels)

    def frames_of(self, epoch: int) -> list[Frame]:
        """All the epoch's frames with their scores, those of the fitting rows included."""
        keys = [key for key in (*self.records, *self.fitting_records) if key.epoch == epoch]
        return [replace(self.frame(key), scores=self.scores(key)) for key in keys]

    def scores(self, key: FrameKey) -> Scores | None:
        """The frame's scores, or ``None`` where the run has no such frame or the frame has none."""
        record = self.records.get(key) or self.fitting_records.get(key)
        if record is None or not record.scored:
            return None
        with opened(self.epoch_file(key.epoch)) as archive:
            return archives.read_scores(archive, archives.header_of(archive, EpochHeader), key)

    @cached_property
    def feature_layers(self) -> dict[int, list[str]]:
        """The epochs that have compact features, in order, each with its layers by depth."""
        layers_by_epoch = {}
        for epoch in sorted(self.headers.keys() & epoch_stamps(self.path / "features")):
            checkpoint = self.headers[epoch].checkpoint
            with suppress(DamagedFile):
                header = read_feature_header(self.epoch_file(epoch, "features"))
                if header.checkpoint == (checkpoint.digest if checkpoint else None):
                    layers_by_epoch[epoch] = header.layers
        return layers_by_epoch

    def features(self, split: str, epoch: int | None = None, layer: str | None = None) -> np.ndarray | None:
        """(samples, components) in float32, if kept. By default of the newest epoch and its deepest layer."""
        epoch = max(self.feature_layers, default=-1) if epoch is None else epoch
        layers = self.feature_layers.get(epoch)
        if not layers or layer not in (None, *layers):
            return None
        return read_features(self.epoch_file(epoch, "features"), layer or layers[-1], split)

    def is_intact(self, epoch: int) -> bool:
        """Whether the epoch's whole archive agrees with its checksums."""
        return is_intact(self.epoch_file(epoch))

    @cached_property
    def is_whole(self) -> bool:
        """Whether every open epoch is intact. If not, the run opens without the damaged ones from now on."""
        damaged = [epoch for epoch in self.headers if not self.is_intact(epoch)]
        return not damaged

    @cached_property
    def listed_splits(self) -> list[str]:
        """The splits whose samples the run lists, with the fitting rows last."""
        splits = dict.fromkeys([*self.manifest.splits, FITTING])
        return [split for split in splits if self.split_file(split, "samples").exists()]

    def metadata(self, split: str) -> pa.Table | None:
        """The user's columns under their own names, if there are any."""
        samples = self.samples(split)
        stored = [] if samples is None else [name for name in samples.column_names if name.startswith(METADATA)]
        if samples is None or not stored:
            return None
        return samples.select(stored).rename_columns([name.removeprefix(METADATA) for name in stored])

    def has_own_ids(self, split: str) -> bool:
        """Whether the split's ids are the user's own. Row numbers say nothing about a sample of another run."""
        samples = self.samples(split)
        return samples is not None and has_own_ids(samples)

    def true_labels(self, split: str) -> np.ndarray | None:
        """Each sample's class, or ``None`` where the run holds only totals of the split."""
        samples = self.samples(split)
        return None if samples is None else samples["true"].to_numpy()

    def _samples(self, split: str) -> pa.Table | None:
        path = self.split_file(split, "samples")
        return read_samples(path, self.kind_of_input) if path.exists() else None
