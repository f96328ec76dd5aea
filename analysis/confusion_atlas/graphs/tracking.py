"""Recognising a community in another frame, so that it keeps its identity and its colour."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import scipy

from confusion_atlas.graphs.communities import NO_COMMUNITY, Community, Partition
from confusion_atlas.values.frames import Series

COLOURS = 14
LEAST_OVERLAP = 0.2
LEAST_OVERLAP_TO_RETURN = 0.4
MOST_REMEMBERED_FRAMES = 30


@dataclass(frozen=True)
class Guide:
    """Communities whose ids are known, how much their word counts, and the least Jaccard index of a match."""

    partition: Partition
    weight: float
    least: float = LEAST_OVERLAP


def matches(found: Partition, guides: Sequence[Guide]) -> dict[int, Community]:
    """For each of ``found``'s ids, the guides' community that it continues, if any. None is continued twice."""
    known = {each.id: each for guide in reversed(guides) for each in guide.partition.communities}
    rows, columns = [each.id for each in found.communities], list(known)
    if not rows or not columns:
        return {}
    shape = len(rows) + 1, len(columns) + 1  # the last of each holds the classes outside
    ours, score = _places(found, rows), np.zeros((len(rows), len(columns)))
    for guide in guides:
        cells = np.bincount(ours * shape[1] + _places(guide.partition, columns), minlength=shape[0] * shape[1])
        table = cells.reshape(shape)
        overlap = table[:-1, :-1] / (table[:-1].sum(1)[:, None] + table[:, :-1].sum(0) - table[:-1, :-1])
        score += guide.weight * np.where(overlap >= guide.least, overlap, 0)
    pairs = zip(*scipy.optimize.linear_sum_assignment(-score), strict=True)
    return {rows[row]: known[columns[column]] for row, column in pairs if score[row, column]}


def _places(partition: Partition, ids: list[int]) -> np.ndarray:
    """Each class's community as a place in ``ids``, or their number where the partition does not list it."""
    listed = {each.id for each in partition.communities}
    place = {id_: at for at, id_ in enumerate(ids) if id_ in listed}
    return np.array([place.get(id_, len(ids)) for id_ in partition.community.tolist()])


def renamed(found: Partition, communities: Sequence[Community]) -> Partition:
    """``found`` with ``communities`` in the place of its own, one for one."""
    ids = {old.id: new.id for old, new in zip(found.communities, communities, strict=True)}
    return Partition(np.array([ids.get(id_, NO_COMMUNITY) for id_ in found.community.tolist()]), tuple(communities))


class Tracker:
    """Takes a run's frames epoch by epoch, each epoch's from the most to the least refined.

    An epoch's first frame leads: it follows the epoch before. Each other one also follows the leader and the
    frame before it, which keeps a community's colour across layers as well as epochs. A community that has
    merged or dissolved is remembered as it was last seen, and can come back as itself.
    """

    def __init__(self, next_id: int) -> None:
        self.next_id = next_id
        self._before: dict[Series, Partition] = {}
        self._now: dict[Series, Partition] = {}
        self._last_seen: dict[Series, dict[int, Partition]] = defaultdict(dict)
        self._used: set[int] = set()

    def fork(self, next_id: int) -> "Tracker":
        """One that goes on from here by itself."""
        other = Tracker(next_id)
        other._before, other._now, other._used = dict(self._before), dict(self._now), set(self._used)
        other._last_seen.update({series: dict(seen) for series, seen in self._last_seen.items()})
        return other

    def next_epoch(self) -> None:
        self._before, self._now = self._now, {}

    def keep(self, series: Series, tracked: Partition) -> None:
        """Take note of a frame whose ids are settled."""
        self._now[series] = tracked
        for each in tracked.communities:
            self._last_seen[series].pop(each.id, None)
            self._last_seen[series][each.id] = tracked
            self._used.add(each.id)

    def track(self, series: Series, found: Partition, known: bool = False, keeps_ids: bool = False) -> Partition:
        """``found`` under lasting ids and colours.

        Where its own are ``known`` to people, a new community keeps its colour if it can, and with
        ``keeps_ids`` its id.
        """
        guides = self._guides(series)
        matched = matches(found, guides)
        ids = []
        for each in found.communities:
            if each.id in matched:
                ids.append(matched[each.id].id)
            elif keeps_ids and each.id not in self._used:
                ids.append(each.id)
            else:
                ids.append(self.next_id)
                self.next_id += 1
        colours = _colours(found, matched, guides, known)
        tracked = renamed(
            found,
            [replace(each, id=id_, colour=colours[each.id]) for each, id_ in zip(found.communities, ids, strict=True)],
        )
        self.keep(series, tracked)
        return tracked

    def _guides(self, series: Series) -> list[Guide]:
        done, own = list(self._now.values()), self._before.get(series)
        guides = [] if own is None else [Guide(own, 0.7)]
        if done:
            guides += [Guide(done[0], 1.0), Guide(done[-1], 0.3)]
        else:
            guides += [Guide(other, 0.1) for other in list(self._before.values())[:3]]
        last_seen = self._last_seen[series]
        earlier = [frame for frame in dict.fromkeys(last_seen.values()) if frame is not own]
        for frame in earlier[-MOST_REMEMBERED_FRAMES:]:
            absent = tuple(each for each in frame.communities if last_seen[each.id] is frame)
            guides.append(Guide(Partition(frame.community, absent), 0.6, LEAST_OVERLAP_TO_RETURN))
        return guides


def _colours(found: Partition, matched: dict[int, Community], guides: Sequence[Guide], known: bool) -> dict[int, int]:
    """A palette slot for each of ``found``'s ids: the one that it had, or else the one least in use nearby."""
    nearby = Counter(each.colour for guide in guides for each in guide.partition.communities)
    present = {each.id for guide in guides[:1] for each in guide.partition.communities}
    colours, here = dict[int, int](), Counter[int]()
    # One that comes back may find its colour taken, and gives way while there are colours to spare.
    for id_, earlier in sorted(matched.items(), key=lambda item: item[1].id not in present):
        if not here[earlier.colour] or len(found.communities) > COLOURS:
            colours[id_] = earlier.colour
            here[earlier.colour] += 1
    for each in found.communities:
        if each.id not in colours:
            own = each.colour if known else None
            colours[each.id] = min((here[slot], slot != own, nearby[slot], slot) for slot in range(COLOURS))[-1]
            here[colours[each.id]] += 1
    return colours
