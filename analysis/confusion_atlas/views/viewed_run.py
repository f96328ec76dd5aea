"""A run together with its views: what the tables, the figures, the exports and the dashboard read."""

import copy
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from confusion_atlas.graphs.communities import DEFAULT_DETECTION, Community, Detection
from confusion_atlas.graphs.scores import metrics_of
from confusion_atlas.runs.folder import RunFolder
from confusion_atlas.values.errors import AtlasError
from confusion_atlas.values.frames import Confusions, Frame, FrameKey
from confusion_atlas.views.columns import slice_mask
from confusion_atlas.views.frame_views import DetectedViews, SlicedViews, Views

FEW_CLASSES = 8


@dataclass(frozen=True)
class Followed:
    """A community that someone follows. ``classes`` are those that it has where it is clearest."""

    id: int
    name: str
    classes: list[int]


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
        self.default, self.detection = self, DEFAULT_DETECTION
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
        held = {name for split in self.listed_splits if (own := self.metadata(split)) for name in own.column_names}
        column = max((name for name in held if text.startswith(f"{name}: ")), key=len, default=text.partition(": ")[0])
        return self._variant(self.detection, Slice(column, text[len(column) + 2 :]))

    def mask(self, split: str) -> np.ndarray | None:
        """Which of the split's samples lie in the slice, if there is one. Shared between callers."""
        return None if self.slice is None else _mask(self.default, split, self.slice)

    def name_of(self, key: FrameKey) -> str:
        return str(key).replace("epoch", self.time_axis, 1) + (f", {self.slice}" if self.slice else "")

    def control(self, key: FrameKey) -> float | None:
        """The accuracy of the frame's probe when it is fitted to shuffled labels. It is not known for a slice."""
        probe = self.records[key].probe
        return None if probe is None or self.slice else probe.control

    def community_name(self, community: Community) -> str:
        home = self.views.home(community.id)
        return (home[1] if home else community).name(self.labels)

    def followed(self, id_: int) -> Followed | None:
        if (home := self.views.home(id_)) is None:
            return None
        return Followed(id_, home[1].name(self.labels), self.views.partition(home[0]).members(id_))

    def lambdas(self) -> list[float]:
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
        other.detection, other.slice = detection, part
        if part is None:
            other.views = DetectedViews(self.views, detection)
        else:
            other.views = SlicedViews(self.under(detection).views, other._counted)
            other.confusions = lru_cache(maxsize=64)(other._confusions)
        return other

    def _confusions(self, key: FrameKey) -> Confusions:
        return self._counted(key).confusions

    def _counted(self, key: FrameKey) -> Frame:
        frame, inside = self.frame(key), self.mask(key.split)
        if inside is None:
            return frame
        if frame.true is None or frame.predicted is None:
            raise AtlasError("This frame holds only totals, so it cannot be cut down to a slice.")
        true, predicted = frame.true[inside], frame.predicted[inside]
        confidence = None if frame.confidence is None else frame.confidence[inside]
        return Frame(key, Confusions.of(len(self.classes), true, predicted), predicted, confidence, true=true)


def verified(run: ViewedRun) -> ViewedRun:
    """For what reads all of a run: without the epochs that are damaged, which its ``problems`` then name."""
    return run if run.is_whole else ViewedRun(run.path)


@lru_cache(maxsize=16)
def _mask(run: RunFolder, split: str, part: Slice) -> np.ndarray:
    inside = slice_mask(run, split, *part)
    if not inside.any():
        raise AtlasError(f"No sample of the split {split} is in the slice {part}.")
    return inside
