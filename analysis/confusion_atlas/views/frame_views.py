"""The view of each of a run's frames: the stored ones, or those of another detection or of a slice."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cache, cached_property

import numpy as np
from pydantic import TypeAdapter

from confusion_atlas.graphs.communities import Community, Detection, Partition, detect
from confusion_atlas.graphs.layout import lay_out
from confusion_atlas.graphs.scores import Metrics, frame_metrics, metrics_of
from confusion_atlas.graphs.tracking import COLOURS, Guide, Tracker, matches, renamed
from confusion_atlas.graphs.views import VIEW_VERSION, View
from confusion_atlas.runs.caches import derived
from confusion_atlas.runs.folder import RunFolder
from confusion_atlas.runs.splits import is_trained_on
from confusion_atlas.runs.stored_views import epoch_views
from confusion_atlas.values.digests import digest
from confusion_atlas.values.frames import Frame, FrameKey, Series

FIRST_DETECTED_ID = 2_000_000_000
"""Far above the ids of stored views, so that a link never takes one kind for the other."""
IDS_OF_A_SERIES = 1_000_000

_DETECTED = TypeAdapter(tuple[list[int], tuple[Community, ...], Metrics])
_POSITIONS = TypeAdapter(list[tuple[float, float]])


class Views(Mapping[FrameKey, View]):
    """The default views. ``partition`` and ``metrics`` give parts of one, which can be far cheaper than the whole."""

    def __init__(self, run: RunFolder) -> None:
        self.run = run

    def __iter__(self) -> Iterator[FrameKey]:
        return iter(self.run.records)

    def __len__(self) -> int:
        return len(self.run.records)

    def __getitem__(self, key: FrameKey) -> View:
        return self._stored[key]

    def partition(self, key: FrameKey) -> Partition:
        return self[key]

    def metrics(self, key: FrameKey) -> Metrics:
        return self[key].metrics

    def clearest_frame(self, id_: int) -> FrameKey | None:
        """The most accurate frame that has that community, of a held-out split if there is one."""
        return self._clearest_among(self, id_)

    @cached_property
    def _stored(self) -> dict[FrameKey, View]:
        return {key: view for epoch in epoch_views(self.run, strict=False) for key, view in epoch.views.items()}

    def _clearest_among(self, keys: Iterable[FrameKey], id_: int) -> FrameKey | None:
        def clarity(key: FrameKey) -> tuple[bool, float]:
            return not is_trained_on(self.run.roles[key.split]), self.metrics(key)["balanced_accuracy"] or 0

        holding = [key for key in keys if any(community.id == id_ for community in self.partition(key).communities)]
        return max(reversed(holding), key=clarity, default=None)


class SlicedViews(Views):
    """The communities and places of all samples, so that slices can be compared, with the slice's own metrics."""

    def __init__(self, whole: Views, sliced: Callable[[FrameKey], Frame]) -> None:
        super().__init__(whole.run)
        groupings = whole.run.manifest.groupings
        self._whole = whole
        self._metrics = cache(lambda key: frame_metrics(sliced(key), whole.partition(key).community, groupings))

    def __getitem__(self, key: FrameKey) -> View:
        return replace(self._whole[key], metrics=self.metrics(key))

    def partition(self, key: FrameKey) -> Partition:
        return self._whole.partition(key)

    def metrics(self, key: FrameKey) -> Metrics:
        return self._metrics(key)

    def clearest_frame(self, id_: int) -> FrameKey | None:
        return self._whole.clearest_frame(id_)


class DetectedViews(Views):
    """Under another detection. A series is tracked when it is first asked for, beside the run's leading series."""

    def __init__(self, default: Views, detection: Detection) -> None:
        super().__init__(default.run)
        self._default = default
        self._detection = detection
        self._leader = default.run.deepest_probe().series
        self._detected: Callable[[FrameKey], tuple[Partition, Metrics]] = cache(self._detect)
        self._tracked = cache(self._track)

    def __getitem__(self, key: FrameKey) -> View:
        detected, _ = self._detected(key)
        start = self._default[key].position

        def compute() -> str:
            placed = lay_out(self.run.frame(key).confusions.adjacency, detected.community, start)
            return _POSITIONS.dump_json([(x, y) for x, y in placed.tolist()]).decode()

        text = derived(["layout", self.run.records[key].digest, digest(detected.community, start)], compute)
        position = np.array(_POSITIONS.validate_json(text), np.float32)
        return View(**vars(self.partition(key)), position=position, metrics=self.metrics(key))

    def partition(self, key: FrameKey) -> Partition:
        return self._tracked(key.series)[key]

    def metrics(self, key: FrameKey) -> Metrics:
        _, metrics = self._detected(key)
        return metrics

    def clearest_frame(self, id_: int) -> FrameKey | None:
        series = self._series_by_first_id.get(id_ - id_ % IDS_OF_A_SERIES)
        return None if series is None else self._clearest_among(self.run.keys_of(series), id_)

    @cached_property
    def _series_by_first_id(self) -> dict[int, Series]:
        return {self._first_id(series): series for series in {key.series for key in self}}

    def _first_id(self, series: Series) -> int:
        """An id tells in which series its community arose, whatever else the run holds and has been asked for."""
        if series == self._leader:
            return FIRST_DETECTED_ID
        return FIRST_DETECTED_ID + IDS_OF_A_SERIES * int(digest(series)[:7], 16)

    def _track(self, series: Series) -> dict[FrameKey, Partition]:
        leading = {} if series == self._leader else self._tracked(self._leader)
        tracker = Tracker(self._first_id(series))
        tracked = {}
        for key in self.run.keys_of(series):
            tracker.next_epoch()
            if leader := leading.get(FrameKey(key.epoch, *self._leader)):
                tracker.keep(self._leader, leader)
            tracked[key] = tracker.track(series, self._coloured_like_default(key), keeps_colours=True)
        return tracked

    def _coloured_like_default(self, key: FrameKey) -> Partition:
        """The frame's communities in the colours of the default ones that they resemble, or else in no colour."""
        partition, _ = self._detected(key)
        resembled = matches(partition, [Guide(self._default[key], 1)])
        communities = [
            replace(community, colour=resembled[community.id].colour if community.id in resembled else COLOURS)
            for community in partition.communities
        ]
        return renamed(partition, communities)

    def _detect(self, key: FrameKey) -> tuple[Partition, Metrics]:
        run = self.run
        groupings = run.manifest.groupings

        def compute() -> str:
            frame = run.frame(key)
            partition = detect(frame.confusions, groupings, self._detection)
            scores = frame_metrics(frame, partition.community, groupings)
            return _DETECTED.dump_json((partition.community.tolist(), partition.communities, scores)).decode()

        inputs = [run.manifest.id, key, run.content_digests[key], run.groupings_digest, list(metrics_of(groupings))]
        text = derived(["detected", VIEW_VERSION, self._detection, inputs], compute)
        community, communities, scores = _DETECTED.validate_json(text)
        return Partition(np.array(community), communities), scores
