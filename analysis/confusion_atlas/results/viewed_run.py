"""A run together with its views: what the tables, the exports and the dashboard read."""

import json
from dataclasses import asdict, replace
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np

from confusion_atlas.graphs.communities import DEFAULT_DETECTION, Detection
from confusion_atlas.graphs.views import Community, View, community_name, view_frame
from confusion_atlas.store.caches import derived
from confusion_atlas.store.folder import RunFolder
from confusion_atlas.store.views import epoch_views
from confusion_atlas.values.frames import Confusions, FrameKey

VIEW_VERSION = 1


class ViewedRun(RunFolder):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.confusions = lru_cache(maxsize=64)(self._confusions)

    @cached_property
    def views(self) -> dict[FrameKey, View]:
        """The default view of every frame, in the order of ``records``."""
        found = {key: view for epoch in epoch_views(self, strict=False) for key, view in epoch.views.items()}
        return {key: found[key] for key in self.records}

    @cached_property
    def clearest(self) -> dict[int, Community]:
        """Each community where it is clearest, in its most accurate frame. That names it in all of them."""
        ranked = sorted(
            self.views.items(),
            key=lambda item: (item[0].split != "train", item[1].metrics["balanced_accuracy"] or 0),
        )
        return {community.id: community for _, view in ranked for community in view.communities}

    def community_name(self, community: Community) -> str:
        return community_name(self.clearest.get(community.id, community), self.labels)

    def view(self, key: FrameKey, detection: Detection = DEFAULT_DETECTION) -> View:
        """Under another ``detection``, colours and places follow the default view of the same frame."""
        confusions = self.confusions(key) if detection != DEFAULT_DETECTION or key not in self.views else None
        default = self.views[key]
        if confusions is None:
            return default
        groupings = self.manifest.groupings

        def compute() -> str:
            view = view_frame(confusions, groupings, [default.as_reference(1)], default.position, None, detection)
            return json.dumps(asdict(view), default=np.ndarray.tolist)

        inputs = [VIEW_VERSION, confusions.digest, asdict(detection), groupings, default.position.tolist()]
        fields = json.loads(derived(["view", *inputs, default.community.tolist()], compute))
        return replace(
            View(**fields),
            community=np.array(fields["community"]),
            position=np.array(fields["position"]),
            communities=tuple(Community(**community) for community in fields["communities"]),
        )

    def _confusions(self, key: FrameKey) -> Confusions:
        return self.frame(key).confusions
