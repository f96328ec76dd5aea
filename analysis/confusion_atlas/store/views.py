"""A run's stored views: communities, colours and layouts, carried forward through its epochs in order."""

import itertools
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from confusion_atlas.graphs.communities import Community
from confusion_atlas.graphs.scores import Metrics
from confusion_atlas.graphs.tracking import Tracker
from confusion_atlas.graphs.views import VIEW_VERSION, View, view_epoch
from confusion_atlas.store.archives import header_of, write_archive
from confusion_atlas.store.damage import DamagedFile, opened
from confusion_atlas.store.folder import RunFolder
from confusion_atlas.store.records import FrameRecord, Record
from confusion_atlas.values.digests import digest
from confusion_atlas.values.frames import FrameKey


class ViewedFrame(FrameRecord):
    communities: tuple[Community, ...]
    metrics: Metrics


class ViewHeader(Record):
    """``follows`` fingerprints the earlier epochs that these views were carried forward from."""

    version: int = 1
    follows: str
    next_community: int
    frames: list[ViewedFrame]


@dataclass(frozen=True)
class EpochViews:
    """``stored`` is false where the run's file for this epoch was missing or out of date."""

    epoch: int
    views: dict[FrameKey, View]
    digests: dict[FrameKey, str]
    follows: str
    next_community: int
    stored: bool

    def write(self, path: Path) -> None:
        records = [
            ViewedFrame(
                **ViewedFrame.fields(key), digest=self.digests[key], communities=view.communities, metrics=view.metrics
            )
            for key, view in self.views.items()
        ]
        arrays = {
            "community": np.stack([view.community for view in self.views.values()]).astype(np.int32),
            "position": np.stack([view.position for view in self.views.values()]),
        }
        header = ViewHeader(
            version=VIEW_VERSION, follows=self.follows, next_community=self.next_community, frames=records
        )
        write_archive(path, header, arrays)


def _read(run: RunFolder, epoch: int, digests: Mapping[FrameKey, str]) -> tuple[ViewHeader, dict[FrameKey, View]]:
    """The stored views of the frames that still have the given ``digests``."""
    with opened(run.epoch_file(epoch, "views")) as archive:
        header = header_of(archive, ViewHeader)
        parts = zip(header.frames, archive["community"], archive["position"], strict=True)
        return header, {
            record.key(epoch): View(community, record.communities, position, record.metrics, header.version)
            for record, community, position in parts
            if digests.get(record.key(epoch)) == record.digest
        }


def epoch_views(run: RunFolder, strict: bool) -> Iterator[EpochViews]:
    """Each epoch's views: the stored ones, brought up to today's version, and the missing ones computed.

    With ``strict``, views that were carried forward from other epochs than today's count as missing.
    """
    groupings, epochs = run.manifest.groupings, []
    follows, next_community = digest(groupings), 0
    for epoch, group in itertools.groupby(run.records, key=lambda key: key.epoch):
        digests = {key: run.records[key].digest for key in sorted(group, key=run.refinement, reverse=True)}
        stored: dict[FrameKey, View] = {}
        with suppress(DamagedFile):
            header, found = _read(run, epoch, digests)
            if found and (header.follows == follows or not strict):
                stored, next_community = found, max(next_community, header.next_community)
        epochs.append((epoch, digests, follows, stored))
        follows = digest(follows, epoch, list(digests.values()))

    tracker = Tracker(next_community)
    views: dict[FrameKey, View] = {}
    for epoch, digests, follows, stored in epochs:
        tracker.next_epoch()
        views = view_epoch(list(digests), cache(run.frame), groupings, views, stored, tracker)
        unchanged = all(view is stored.get(key) for key, view in views.items())
        yield EpochViews(epoch, views, digests, follows, tracker.next_id, unchanged)
