"""Carrying communities, colours and layouts forward through a run's epochs, in order."""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from confusion_atlas.graphs.metrics import Metrics
from confusion_atlas.graphs.views import Community, View, view_epoch
from confusion_atlas.store.archives import DamagedFile, header_of, opened, write_archive
from confusion_atlas.store.folder import RunFolder
from confusion_atlas.store.records import FrameRecord, Record
from confusion_atlas.values.digests import digest
from confusion_atlas.values.frames import FrameKey


class ViewedFrame(FrameRecord):
    communities: tuple[Community, ...]
    metrics: Metrics


class ViewHeader(Record):
    """``follows`` fingerprints the earlier epochs that these views were carried forward from."""

    follows: str
    next_community: int
    frames: list[ViewedFrame]


def write_views(
    path: Path,
    views: Mapping[FrameKey, View],
    digests: Mapping[FrameKey, str],
    follows: str,
    next_community: int,
) -> None:
    records = [
        ViewedFrame(**ViewedFrame.fields(key), digest=digests[key], communities=view.communities, metrics=view.metrics)
        for key, view in views.items()
    ]
    arrays = {
        "community": np.stack([view.community for view in views.values()]).astype(np.int32),
        "position": np.stack([view.position for view in views.values()]),
    }
    write_archive(path, ViewHeader(follows=follows, next_community=next_community, frames=records), arrays)


def read_views(path: Path, epoch: int, digests: Mapping[FrameKey, str]) -> tuple[ViewHeader, dict[FrameKey, View]]:
    """The stored views of the frames that still have the given ``digests``."""
    with opened(path) as archive:
        header = header_of(archive, ViewHeader)
        parts = zip(header.frames, archive["community"], archive["position"], strict=True)
        return header, {
            record.key(epoch): View(community, position, record.communities, record.metrics)
            for record, community, position in parts
            if digests.get(record.key(epoch)) == record.digest
        }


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
        write_views(path, self.views, self.digests, self.follows, self.next_community)


def epoch_views(run: RunFolder, strict: bool) -> Iterator[EpochViews]:
    """Each epoch's views: the stored ones, and the missing ones computed.

    With ``strict``, views that were carried forward from other epochs than today's count as missing.
    """
    earlier: dict[FrameKey, View] = {}
    follows, next_community = digest(run.manifest.groupings), 0
    for epoch, group in itertools.groupby(run.records, key=lambda key: key.epoch):
        digests = {key: run.records[key].digest for key in sorted(group, key=run.refinement, reverse=True)}
        try:
            header, views = read_views(run.epoch_file(epoch, "views"), epoch, digests)
            if strict and header.follows != follows:
                views = {}
            elif views:
                next_community = max(next_community, header.next_community)
        except DamagedFile:
            views = {}
        stored = views.keys() == digests.keys()
        if not stored:
            fresh = itertools.count(next_community)
            frames = {key: run.frame(key).confusions for key in digests}
            views = view_epoch(frames, run.manifest.groupings, earlier, views, fresh)
            next_community = next(fresh)
        yield EpochViews(epoch, views, digests, follows, next_community, stored)
        earlier, follows = views, digest(follows, epoch, list(digests.values()))
