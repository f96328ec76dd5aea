"""Recognising a community in another frame, so that it keeps its identity and its colour."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import scipy

from confusion_atlas.graphs.communities import NO_COMMUNITY, Community, Partition
from confusion_atlas.values.frames import Series

COLOURS = 14
"""The length of the palette in figures/marks.py."""
LEAST_OVERLAP = 0.2
"""Below this Jaccard index, a community does not continue one of a neighbouring frame."""
LEAST_OVERLAP_TO_RETURN = 0.4
"""Stricter, since any of many vanished communities could resemble a new one by chance."""
MOST_REMEMBERED_FRAMES = 30
"""Bounds the cost of tracking a frame, however long the run."""

# How much each neighbouring frame's word counts. The epoch's leading frame comes first, so that layers agree.
# Stored views follow from these, so a change needs a new ``VIEW_VERSION``.
LEADER_WEIGHT = 1.0
PREVIOUS_EPOCH_WEIGHT = 0.7
VANISHED_WEIGHT = 0.6
PREVIOUS_LAYER_WEIGHT = 0.3
OTHER_SERIES_WEIGHT = 0.1


@dataclass(frozen=True)
class Guide:
    """Communities whose ids are known, how much their word counts, and the least Jaccard index of a match."""

    partition: Partition
    weight: float
    least: float = LEAST_OVERLAP


def matches(detected: Partition, guides: Sequence[Guide]) -> dict[int, Community]:
    """For each of ``detected``'s ids, the guides' community that it continues, if any. None is continued twice.

    This is the assignment with the highest sum of weighted Jaccard indices.
    """
    known = {community.id: community for guide in reversed(guides) for community in guide.partition.communities}
    new_ids = [community.id for community in detected.communities]
    known_ids = list(known)
    if not new_ids or not known_ids:
        return {}
    rows = _positions(detected, new_ids)
    score = np.zeros((len(new_ids), len(known_ids)))
    for guide in guides:
        jaccard = _jaccard(rows, _positions(guide.partition, known_ids), score.shape)
        score += guide.weight * np.where(jaccard >= guide.least, jaccard, 0)
    pairs = zip(*scipy.optimize.linear_sum_assignment(-score), strict=True)
    return {new_ids[row]: known[known_ids[column]] for row, column in pairs if score[row, column]}


def _positions(partition: Partition, ids: list[int]) -> np.ndarray:
    """Each class's community as a position in ``ids``, or ``len(ids)`` where the partition does not list it."""
    listed = {community.id for community in partition.communities}
    position_of = {id_: position for position, id_ in enumerate(ids) if id_ in listed}
    return np.array([position_of.get(id_, len(ids)) for id_ in partition.community.tolist()])


def _jaccard(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The Jaccard index of each pair of communities, from two results of ``_positions``."""
    height = shape[0] + 1  # the last row and column hold the classes that are in none
    width = shape[1] + 1
    table = np.bincount(rows * width + columns, minlength=height * width).reshape(height, width)
    shared = table[:-1, :-1]
    union = table[:-1].sum(1)[:, None] + table[:, :-1].sum(0) - shared
    return shared / union


def renamed(partition: Partition, communities: Sequence[Community]) -> Partition:
    """The partition with ``communities`` in the place of its own, one for one."""
    new_id = {old.id: new.id for old, new in zip(partition.communities, communities, strict=True)}
    community = np.array([new_id.get(id_, NO_COMMUNITY) for id_ in partition.community.tolist()])
    return Partition(community, tuple(communities))


class Tracker:
    """Takes a run's frames epoch by epoch, each epoch's from the most to the least refined.

    An epoch's first frame leads: it follows the epoch before. Each other one also follows the leader and the
    frame before it, which keeps a community's colour across layers as well as epochs. A community that has
    merged or dissolved is remembered as it was last seen, and can come back as itself.
    """

    def __init__(self, next_id: int) -> None:
        self.next_id = next_id
        self._previous_epoch: dict[Series, Partition] = {}
        self._this_epoch: dict[Series, Partition] = {}
        self._last_seen: dict[Series, dict[int, Partition]] = defaultdict(dict)
        self._used_ids: set[int] = set()

    def fork(self, next_id: int) -> "Tracker":
        """A copy that goes on from here by itself."""
        copy = Tracker(next_id)
        copy._previous_epoch = dict(self._previous_epoch)
        copy._this_epoch = dict(self._this_epoch)
        copy._used_ids = set(self._used_ids)
        copy._last_seen.update({series: dict(frames) for series, frames in self._last_seen.items()})
        return copy

    def next_epoch(self) -> None:
        self._previous_epoch = self._this_epoch
        self._this_epoch = {}

    def keep(self, series: Series, tracked: Partition) -> None:
        """Take note of a frame whose ids are settled."""
        self._this_epoch[series] = tracked
        for community in tracked.communities:
            self._last_seen[series].pop(community.id, None)  # so that the most recently seen come last
            self._last_seen[series][community.id] = tracked
            self._used_ids.add(community.id)

    def track(
        self, series: Series, detected: Partition, keeps_colours: bool = False, keeps_ids: bool = False
    ) -> Partition:
        """``detected`` under lasting ids and colours.

        With ``keeps_colours`` and ``keeps_ids``, a community that continues none keeps its own where that is free.
        """
        guides = self._guides(series)
        continued = matches(detected, guides)
        colours = _colours(detected, continued, guides, keeps_colours)
        communities = []
        for community in detected.communities:
            if community.id in continued:
                id_ = continued[community.id].id
            elif keeps_ids and community.id not in self._used_ids:
                id_ = community.id
            else:
                id_ = self.next_id
                self.next_id += 1
            communities.append(replace(community, id=id_, colour=colours[community.id]))
        tracked = renamed(detected, communities)
        self.keep(series, tracked)
        return tracked

    def _guides(self, series: Series) -> list[Guide]:
        """The frames that the series' next frame follows, the nearest first."""
        guides = []
        previous = self._previous_epoch.get(series)
        if previous is not None:
            guides.append(Guide(previous, PREVIOUS_EPOCH_WEIGHT))
        if self._this_epoch:
            tracked = list(self._this_epoch.values())
            guides += [Guide(tracked[0], LEADER_WEIGHT), Guide(tracked[-1], PREVIOUS_LAYER_WEIGHT)]
        else:
            guides += [Guide(frame, OTHER_SERIES_WEIGHT) for frame in list(self._previous_epoch.values())[:3]]

        last_seen = self._last_seen[series]
        older_frames = [frame for frame in dict.fromkeys(last_seen.values()) if frame is not previous]
        for frame in older_frames[-MOST_REMEMBERED_FRAMES:]:
            vanished = tuple(community for community in frame.communities if last_seen[community.id] is frame)
            guides.append(Guide(Partition(frame.community, vanished), VANISHED_WEIGHT, LEAST_OVERLAP_TO_RETURN))
        return guides


def _colours(
    detected: Partition, continued: dict[int, Community], guides: Sequence[Guide], keeps_colours: bool
) -> dict[int, int]:
    """A palette slot for each of ``detected``'s ids: the one that it had, or else the one least in use nearby."""
    uses_nearby = Counter(community.colour for guide in guides for community in guide.partition.communities)
    nearest_ids = {community.id for community in guides[0].partition.communities} if guides else set()
    colours: dict[int, int] = {}
    uses_here: Counter[int] = Counter()
    # One that comes back may find its colour taken, and gives way while there are colours to spare.
    for id_, earlier in sorted(continued.items(), key=lambda item: item[1].id not in nearest_ids):
        if not uses_here[earlier.colour] or len(detected.communities) > COLOURS:
            colours[id_] = earlier.colour
            uses_here[earlier.colour] += 1
    for community in detected.communities:
        if community.id not in colours:
            preferred = community.colour if keeps_colours else None
            costs = [(uses_here[slot], slot != preferred, uses_nearby[slot]) for slot in range(COLOURS)]
            colours[community.id] = costs.index(min(costs))
            uses_here[colours[community.id]] += 1
    return colours
