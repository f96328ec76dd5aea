"""A run's stored views: communities, colours and layouts, carried forward through its epochs in order."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np

from confusion_atlas.graphs.communities import Community
from confusion_atlas.graphs.scores import Metrics
from confusion_atlas.graphs.tracking import Tracker
from confusion_atlas.graphs.views import VIEW_VERSION, View, view_epoch
from confusion_atlas.runs.archives import header_of, write_archive
from confusion_atlas.runs.damage import DamagedFile, opened, stamp_of
from confusion_atlas.runs.folder import RunFolder, epoch_stamps, read_manifest
from confusion_atlas.runs.records import FrameRecord, Record
from confusion_atlas.runs.splits import held_out_rank
from confusion_atlas.values.digests import digest
from confusion_atlas.values.frames import FrameKey


class ViewedFrame(FrameRecord):
    """The communities follow from the confusion matrix, whose ``digest`` this has. Some metrics read the scores too,
    so they hold only for the frame's ``content``, which views of 0.1 and 0.2 do not record.
    """

    content: str | None = None
    communities: tuple[Community, ...]
    metrics: Metrics


class ViewHeader(Record):
    """``follows`` fingerprints the earlier epochs that these views were carried forward from."""

    version: int = 1
    follows: str
    next_community: int
    frames: list[ViewedFrame]


@dataclass(frozen=True)
class Carried:
    """All that later epochs take from those up to ``epoch``."""

    epoch: int
    follows: str
    tracker: Tracker
    views: dict[FrameKey, View]


@dataclass(frozen=True)
class EpochViews:
    """``stored`` is false where the run's file for this epoch was missing or out of date.

    The last epoch has what came ``before`` it, since it may yet gain frames.
    """

    epoch: int
    views: dict[FrameKey, View]
    digests: dict[FrameKey, str]
    contents: dict[FrameKey, str]
    follows: str
    next_community: int
    stored: bool
    before: Carried | None

    def write(self, path: Path) -> None:
        """Store them as the epoch's file."""
        records = [
            ViewedFrame(
                **ViewedFrame.fields(key),
                digest=self.digests[key],
                content=self.contents[key],
                communities=view.communities,
                metrics=view.metrics,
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


def _read(run: RunFolder, epoch: int, strict: bool) -> tuple[ViewHeader, dict[FrameKey, View]]:
    """The stored views of the frames whose confusion matrix is unchanged, without metrics if their scores are not."""
    views = {}
    with opened(run.epoch_file(epoch, "views")) as archive:
        header = header_of(archive, ViewHeader)
        for record, community, position in zip(header.frames, archive["community"], archive["position"], strict=True):
            key = record.key(epoch)
            if key not in run.records or run.records[key].digest != record.digest:
                continue
            # Only a writer changes scores, and it is strict. So a reader can trust views that record no content.
            same_scores = record.content == run.content_digests[key] or (record.content is None and not strict)
            metrics = record.metrics if same_scores else {}
            views[key] = View(community, record.communities, position, metrics, header.version)
    return header, views


def _in_tracking_order(run: RunFolder, keys: Iterable[FrameKey]) -> list[FrameKey]:
    """An epoch's frames, starting with the one that best shows what the network has learnt. The others follow it."""

    def priority(key: FrameKey) -> tuple[float, ...]:
        return -key.seed, *held_out_rank(key.split, run.roles), -(key.lam or 0), run.manifest.layers.index(key.layer)

    return sorted(keys, key=priority, reverse=True)


@dataclass(frozen=True)
class _StoredEpoch:
    """What an epoch's file still has of use. ``digests`` are those of all the epoch's frames, in tracking order."""

    epoch: int
    digests: dict[FrameKey, str]
    follows: str
    views: dict[FrameKey, View]
    next_community: int


def _stored_epochs(run: RunFolder, strict: bool, follows: str) -> Iterator[_StoredEpoch]:
    """Each open epoch in order. ``follows`` fingerprints the epochs before the first."""
    for epoch, keys in itertools.groupby(run.records, key=lambda key: key.epoch):
        digests = {key: run.records[key].digest for key in _in_tracking_order(run, keys)}
        stored = _StoredEpoch(epoch, digests, follows, views={}, next_community=0)
        with suppress(DamagedFile):
            header, views = _read(run, epoch, strict)
            if views and (header.follows == follows or not strict):
                stored = replace(stored, views=views, next_community=header.next_community)
        yield stored
        follows = digest(follows, epoch, list(digests.values()))


def epoch_views(run: RunFolder, strict: bool, after: Carried | None = None) -> Iterator[EpochViews]:
    """Each epoch's views: the stored ones, brought up to today's version, and the missing ones computed.

    With ``strict``, views that were carried forward from other epochs than today's count as missing.
    With ``after``, the run is open only at the epochs after that one.
    """
    groupings = run.manifest.groupings
    after = after or Carried(-1, digest(groupings), Tracker(0), {})
    epochs = list(_stored_epochs(run, strict, after.follows))
    # A new community must not take an id that a later epoch's stored views use already.
    tracker = after.tracker.fork(max([after.tracker.next_id, *(stored.next_community for stored in epochs)]))
    first_unused_id = after.tracker.next_id  # by the epochs so far
    previous_epoch = after.epoch
    views = after.views
    for stored in epochs:
        before = None
        if stored is epochs[-1]:
            before = Carried(previous_epoch, stored.follows, tracker.fork(first_unused_id), views)
        tracker.next_epoch()
        views = view_epoch(list(stored.digests), cache(run.frame), groupings, views, stored.views, tracker)
        unchanged = all(view is stored.views.get(key) for key, view in views.items())
        first_unused_id = max(first_unused_id, stored.next_community if unchanged else tracker.next_id)
        previous_epoch = stored.epoch
        yield EpochViews(
            epoch=stored.epoch,
            views=views,
            digests=stored.digests,
            contents=run.content_digests,
            follows=stored.follows,
            next_community=tracker.next_id,
            stored=unchanged,
            before=before,
        )


_BOOKMARKS: dict[Path, tuple[object, Carried]] = {}
"""For each run that this process wrote: where to go on from, and the state of the files that this rests on."""
MOST_BOOKMARKS = 16


def update_views(path: Path, progress: Callable[[float], None]) -> None:
    """Write the views that are missing or out of date. The caller holds the run's lock.

    This process goes on from where it last was, if no file before that has changed. So an epoch costs the same
    however many came before it.
    """
    manifest = read_manifest(path)
    frame_stamps = epoch_stamps(path / "epochs")
    view_stamps = epoch_stamps(path / "views")

    def state_up_to(last: int) -> object:
        files = [{epoch: stamps[epoch] for epoch in stamps if epoch <= last} for stamps in (frame_stamps, view_stamps)]
        return manifest.id, manifest.groupings, manifest.layers, manifest.splits, files

    bookmarked_state, after = _BOOKMARKS.pop(path, (None, None))
    if after is not None and bookmarked_state != state_up_to(after.epoch):
        after = None
    run = RunFolder(path, [epoch for epoch in frame_stamps if after is None or epoch > after.epoch])
    try:
        for done, viewed in enumerate(epoch_views(run, strict=True, after=after), 1):
            if not viewed.stored:
                file = run.epoch_file(viewed.epoch, "views")
                viewed.write(file)
                view_stamps[viewed.epoch] = stamp_of(file.stat())
            if viewed.before is not None:
                _BOOKMARKS[path] = state_up_to(viewed.before.epoch), viewed.before
            progress(done / len(run.headers))
    except DamagedFile:
        if run.is_whole:
            raise
        update_views(path, progress)  # which now opens the run without the damaged epochs
    for oldest in list(_BOOKMARKS)[:-MOST_BOOKMARKS]:
        _BOOKMARKS.pop(oldest, None)
