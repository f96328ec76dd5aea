"""A frame as it is shown: communities with identities and colours, positions, and scores."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from confusion_atlas.graphs.communities import Partition, detect
from confusion_atlas.graphs.layout import lay_out
from confusion_atlas.graphs.scores import Metrics, frame_metrics, metrics_of
from confusion_atlas.graphs.tracking import Tracker
from confusion_atlas.values.frames import Frame, FrameKey
from confusion_atlas.values.names import Groupings

VIEW_VERSION = 2
"""Raise it when tracking changes. Views of an earlier version keep their partitions and are tracked again."""
PULL_OF_LEADER = 0.15
"""Small, so that a layout mostly follows its own past, while the layers of an epoch still drift alike."""


@dataclass(frozen=True, eq=False)
class View(Partition):
    """``position`` is (classes, 2), in units of the least distance between two classes."""

    position: np.ndarray
    metrics: Metrics
    version: int = VIEW_VERSION

    def is_current(self, groupings: Groupings) -> bool:
        return self.version >= VIEW_VERSION and self.metrics.keys() >= metrics_of(groupings).keys()


def view_epoch(
    keys: Sequence[FrameKey],
    frame_of: Callable[[FrameKey], Frame],
    groupings: Groupings,
    earlier: Mapping[FrameKey, View],
    stored: Mapping[FrameKey, View],
    tracker: Tracker,
) -> dict[FrameKey, View]:
    """The views of an epoch's frames, which are given from the most to the least refined.

    ``earlier`` are those of the epoch before. ``stored`` views are kept, and gain what they lack.
    """
    previous = {key.series: view for key, view in earlier.items()}
    views: dict[FrameKey, View] = {}
    for key in keys:
        view = stored.get(key)
        if view is None:
            cells = frame_of(key).confusions
            detected = detect(cells, groupings)
            leader = next(iter(views.values()), None)
            start = _starting_positions(previous.get(key.series), leader, next(iter(earlier.values()), None))
            position = lay_out(cells.adjacency, detected.community, start).astype(np.float32)
            view = View(**vars(tracker.track(key.series, detected)), position=position, metrics={})
        elif view.version < VIEW_VERSION:
            tracked = tracker.track(key.series, view, keeps_colours=True, keeps_ids=True)
            view = replace(view, **vars(tracked), version=VIEW_VERSION)
        else:
            tracker.keep(key.series, view)
        if not view.is_current(groupings):
            gained = frame_metrics(frame_of(key), view.community, groupings, skipped=view.metrics)
            view = replace(view, metrics=view.metrics | gained)
        views[key] = view
    return views


def _starting_positions(previous: View | None, leader: View | None, earlier_leader: View | None) -> np.ndarray | None:
    """Where the classes stood in the frame's own series, drawn a little towards its epoch's leading frame."""
    if previous is not None and leader is not None:
        return (1 - PULL_OF_LEADER) * previous.position + PULL_OF_LEADER * leader.position
    nearest = previous or leader or earlier_leader
    return None if nearest is None else nearest.position
