"""A run together with its views: what the tables, the figures, the exports and the dashboard read."""

import copy
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from confusion_atlas.graphs.communities import DEFAULT_DETECTION, Community, Detection
from confusion_atlas.graphs.scores import metrics_of
from confusion_atlas.results.views import DetectedViews, Views
from confusion_atlas.store.folder import RunFolder
from confusion_atlas.values.frames import Confusions, FrameKey


@dataclass(frozen=True)
class Followed:
    """A community that someone follows. ``classes`` are those that it has where it is clearest."""

    id: int
    name: str
    classes: list[int]


class ViewedRun(RunFolder):
    """Everything that it gives is under its ``detection``, so nothing that reads it can ignore that."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.default, self.detection = self, DEFAULT_DETECTION
        self.views = Views(self)
        self.metrics = metrics_of(self.manifest.groupings)
        self.confusions = lru_cache(maxsize=64)(self._confusions)
        self.under = lru_cache(maxsize=8)(self._under)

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
        return wanted if wanted in self.lambdas() else self.find().lam

    def by_layer(self, lam: float | None, split: str) -> dict[str, list[FrameKey]]:
        """Each layer's frames of that λ and split, in every seed. A layer that no probe reads suits any λ."""
        layers: dict[str, list[FrameKey]] = {layer: [] for layer in self.layers}
        for key in self.records:
            if key.split == split and key.lam in (lam, None):
                layers[key.layer].append(key)
        return {layer: keys for layer, keys in layers.items() if keys}

    def _under(self, detection: Detection) -> "ViewedRun":
        """The same run, with the communities of another method or resolution."""
        if detection == DEFAULT_DETECTION or not self.records:
            return self
        other = copy.copy(self)
        other.detection, other.views = detection, DetectedViews(self.views, detection)
        return other

    def _confusions(self, key: FrameKey) -> Confusions:
        return self.frame(key).confusions
