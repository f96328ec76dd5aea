"""Carrying communities, colours and layouts forward through a run's epochs, in order."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

from confusion_atlas.digests import digest
from confusion_atlas.frames import FrameKey
from confusion_atlas.graphs.views import View, view_epoch
from confusion_atlas.runs.archives import DamagedFile, read_views
from confusion_atlas.runs.folder import RunFolder


@dataclass(frozen=True)
class EpochViews:
    """``stored`` is false where the run's file for this epoch was missing or out of date."""

    epoch: int
    views: dict[FrameKey, View]
    digests: dict[FrameKey, str]
    follows: str
    next_community: int
    stored: bool


def paint_run(run: RunFolder, repaint: bool) -> Iterator[EpochViews]:
    """Each epoch's views: the stored ones, and the missing ones computed.

    With ``repaint``, views that were carried forward from other epochs than today's count as missing.
    """
    earlier: dict[FrameKey, View] = {}
    follows, next_community = digest(run.manifest.groupings), 0
    for epoch, group in itertools.groupby(run.records, key=lambda key: key.epoch):
        digests = {key: run.records[key].digest for key in sorted(group, key=run.refinement, reverse=True)}
        try:
            header, views = read_views(run.epoch_file(epoch, "views"), epoch, digests)
            if repaint and header.follows != follows:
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
