"""A run together with its views: what the tables, the figures, the exports and the dashboard read."""

import copy
from collections import defaultdict
from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from confusion_atlas.graphs.communities import DEFAULT_DETECTION, Community, Detection
from confusion_atlas.graphs.scores import metrics_of
from confusion_atlas.runs.folder import RunFolder
from confusion_atlas.values.errors import AtlasError
from confusion_atlas.values.frames import OUTPUT, Confusions, Frame, FrameKey
from confusion_atlas.views.columns import slice_mask
from confusion_atlas.views.frame_views import DetectedViews, SlicedViews, Views

FEW_CLASSES = 8
"""A matrix of so many classes can be read whole, with its counts written out."""


class Slice(NamedTuple):
    """The samples whose ``column`` has that value, or lies in that band."""

    column: str
    value: str

    def __str__(self) -> str:
        return f"{self.column}: {self.value}"


class ViewedRun(RunFolder):
    """Its ``views`` are under its ``detection``, and its ``confusions`` and metrics are those of its ``slice``, so
    nothing that reads them can ignore either. What has a row for each sample stays whole, beside a ``mask``."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.default = self
        self.detection = DEFAULT_DETECTION
        self.slice: Slice | None = None
        self.views = Views(self)
        self.metrics = metrics_of(self.manifest.groupings)
        self.confusions = lru_cache(maxsize=64)(self._confusions)
        self._variant = lru_cache(maxsize=16)(self._make_variant)

    @property
    def has_few_classes(self) -> bool:
        """Too few for communities to mean anything."""
        return len(self.classes) <= FEW_CLASSES

    def under(self, detection: Detection) -> "ViewedRun":
        """The same run, with the communities of another method or resolution."""
        return self._variant(detection, self.slice)

    def within(self, text: str | None) -> "ViewedRun":
        """The same run and communities, counting only a slice's samples. ``text`` is a ``Slice`` as it prints."""
        if text is None:
            return self._variant(self.detection, None)
        tables = [self.metadata(split) for split in self.listed_splits]
        columns = {name for table in tables if table for name in table.column_names}
        # A column's name may itself hold a colon.
        fitting = [name for name in columns if text.startswith(f"{name}: ")]
        column = max(fitting, key=len, default=text.partition(": ")[0])
        return self._variant(self.detection, Slice(column, text[len(column) + len(": ") :]))

    def mask(self, split: str) -> np.ndarray | None:
        """Which of the split's samples lie in the slice, if there is one. Shared between callers."""
        return None if self.slice is None else _mask(self.default, split, self.slice)

    def name_of(self, key: FrameKey) -> str:
        """The frame in words, which say whether it is the model's own or a probe's."""
        name = f"{self.time_axis} {key.epoch}, {predictor_of(key)}, {key.split}"
        return f"{name}, {self.slice}" if self.slice else name

    def control(self, key: FrameKey) -> float | None:
        """The accuracy of the frame's probe when it is fitted to shuffled labels. It is not known for a slice."""
        probe = self.records[key].probe
        return None if probe is None or self.slice else probe.control

    def community_name(self, community: Community) -> str:
        """A name that is true in the community's frame, and that no other community of that frame has.

        It is that of a group that the community nearly equals, or else those of its two most connected classes.
        """
        if community.group in self._unambiguous_groups:
            return str(community.group)
        # In the classes' order, so that the name stays as it is when the two change places.
        return " · ".join(self.labels[index] for index in sorted(community.central[:2]))

    @cached_property
    def _unambiguous_groups(self) -> set[str]:
        """The names of groups that stand for one set of classes in all groupings, and that are no class's name."""
        meanings = defaultdict(set)
        for groups in self.manifest.groupings.values():
            members = defaultdict(list)
            for index, group in enumerate(groups):
                if group is not None:
                    members[group].append(index)
            for group, classes in members.items():
                meanings[group].add(tuple(classes))
        return {group for group, sets in meanings.items() if len(sets) == 1} - set(self.labels)

    def lambdas(self) -> list[float]:
        """Those of the run's probes, rising."""
        return sorted({key.lam for key in self.records if key.lam is not None})

    def lambda_beside(self, key: FrameKey, wanted: float | None) -> float | None:
        """The λ of the probed layers in a figure around ``key``: its own, or for the output the ``wanted`` one."""
        if key.lam is not None:
            return key.lam
        return wanted if wanted in self.lambdas() else self.deepest_probe().lam

    def by_layer(self, lam: float | None, split: str) -> dict[str, list[FrameKey]]:
        """Each layer's frames of that λ and split, in every seed. A layer that no probe reads suits any λ."""
        layers: dict[str, list[FrameKey]] = {layer: [] for layer in self.layers}
        for key in self.records:
            if key.split == split and key.lam in (lam, None):
                layers[key.layer].append(key)
        return {layer: keys for layer, keys in layers.items() if keys}

    def _make_variant(self, detection: Detection, part: Slice | None) -> "ViewedRun":
        if (detection, part) == (DEFAULT_DETECTION, None) or not self.records:
            return self
        other = copy.copy(self)
        other.detection = detection
        other.slice = part
        if part is None:
            other.views = DetectedViews(self.views, detection)
        else:
            other.views = SlicedViews(self.under(detection).views, other._counted)
            other.confusions = lru_cache(maxsize=64)(other._confusions)
        return other

    def _confusions(self, key: FrameKey) -> Confusions:
        return self._counted(key).confusions

    def _counted(self, key: FrameKey) -> Frame:
        """The frame, with only the slice's samples."""
        frame = self.frame(key)
        inside = self.mask(key.split)
        if inside is None:
            return frame
        if frame.true is None or frame.predicted is None:
            raise AtlasError("This frame holds only totals, so it cannot be cut down to a slice.")
        true = frame.true[inside]
        predicted = frame.predicted[inside]
        confidence = None if frame.confidence is None else frame.confidence[inside]
        return Frame(key, Confusions.of(len(self.classes), true, predicted), predicted, confidence, true=true)


def predictor_of(key: FrameKey) -> str:
    """Whose predictions the frame holds, in words."""
    if key.lam is not None:
        return f"a probe on {key.layer} (λ = {key.lam:g})"
    return "the model's output" if key.layer == OUTPUT else key.layer


def verified(run: ViewedRun) -> ViewedRun:
    """For what reads all of a run: without the epochs that are damaged, which its ``problems`` then name."""
    return run if run.is_whole else ViewedRun(run.path)


@lru_cache(maxsize=16)
def _mask(run: RunFolder, split: str, part: Slice) -> np.ndarray:
    inside = slice_mask(run, split, *part)
    if not inside.any():
        raise AtlasError(f"No sample of the split {split} is in the slice {part}.")
    return inside
