"""Which classes are in view. assets/model/focus.mjs chooses the same for the graph, and a test holds the two alike."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from confusion_atlas.values.frames import FrameKey
from confusion_atlas.views.viewed_run import ViewedRun

MOST_NEIGHBOURS = 24
"""So many classes fit around one with their names."""


@dataclass(frozen=True)
class ClassesInView:
    """``classes`` rise, and are empty where all are in view. ``words`` says which they are."""

    classes: list[int]
    words: str = ""


def neighbourhood(run: ViewedRun, key: FrameKey, centre: int) -> ClassesInView:
    """A class, with the classes that it is most confused with in either direction."""
    cells = run.confusions(key)
    touching = np.flatnonzero(cells.errors & ((cells.true == centre) | (cells.predicted == centre)))
    rates = cells.count[touching] / cells.support[cells.true[touching]]
    touching = touching[np.argsort(-rates, kind="stable")]
    other_ends = np.where(cells.true[touching] == centre, cells.predicted[touching], cells.true[touching])
    neighbours = list(dict.fromkeys(other_ends.tolist()))
    kept = neighbours[:MOST_NEIGHBOURS]
    words = f"Only {run.labels[centre]} and the classes that it is confused with"
    if len(kept) < len(neighbours):
        words += f" most ({len(kept)} of {len(neighbours)})"
    return ClassesInView(sorted([centre, *kept]), words)


def classes_of_community(run: ViewedRun, key: FrameKey, id_: int) -> list[int]:
    """The members of that community in the frame, or else where it is clearest. Empty if the run has no such one."""
    members = run.views.partition(key).members(id_) if id_ >= 0 else []
    if members:
        return members
    clearest = run.views.clearest_frame(id_)
    return [] if clearest is None else run.views.partition(clearest).members(id_)


def following(run: ViewedRun, key: FrameKey, followed: Sequence[int]) -> ClassesInView:
    """The followed classes, with the community that holds most of them and those that left it since the last epoch."""
    partition = run.views.partition(key)
    community = partition.successor(followed)
    if community is None:
        return ClassesInView(sorted(followed), "Only the followed classes, which form no community in this frame")
    members = partition.members(community.id)
    classes = sorted({*members, *followed, *_members_before(run, key, followed)})
    words = f"Only the community {run.community_name(community)}"
    if len(classes) > len(members):
        words += f", and {len(classes) - len(members)} more that are followed or have just left it"
    return ClassesInView(classes, words)


def _members_before(run: ViewedRun, key: FrameKey, followed: Sequence[int]) -> list[int]:
    """The members of the community that held most of the followed classes in the previous epoch."""
    earlier_keys = [other for other in run.keys_of(key.series) if other.epoch < key.epoch]
    if not earlier_keys:
        return []
    partition = run.views.partition(earlier_keys[-1])
    community = partition.successor(followed)
    return [] if community is None else partition.members(community.id)
