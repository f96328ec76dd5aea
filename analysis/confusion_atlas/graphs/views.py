"""A frame as it is shown: communities with identities and colours, positions, and scores."""

import itertools
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from confusion_atlas.graphs.communities import DEFAULT_DETECTION, Detection, find_communities
from confusion_atlas.graphs.layout import lay_out
from confusion_atlas.graphs.metrics import Metrics, frame_metrics
from confusion_atlas.graphs.tracking import Reference, identify, paint
from confusion_atlas.values.frames import Confusions, FrameKey
from confusion_atlas.values.names import Groupings

GROUP_MATCH = 0.7
UNSTORED_IDS = 1_000_000_000


@dataclass(frozen=True)
class Community:
    """``central`` holds its most connected classes; ``group`` is a group that it nearly equals."""

    id: int
    colour: int
    central: tuple[int, ...]
    group: str | None


@dataclass(frozen=True, eq=False)
class View:
    community: np.ndarray
    position: np.ndarray
    communities: tuple[Community, ...]
    metrics: Metrics

    def as_reference(self, weight: float) -> Reference:
        return Reference(self.community, {found.id: found.colour for found in self.communities}, weight)


def view_frame(
    confusions: Confusions,
    groupings: Groupings,
    references: Sequence[Reference] = (),
    start: np.ndarray | None = None,
    fresh: Iterator[int] | None = None,
    detection: Detection = DEFAULT_DETECTION,
) -> View:
    """Find one frame's communities, and draw it to resemble its references."""
    found = find_communities(confusions.adjacency, detection)
    community = identify(found, references, fresh or itertools.count(UNSTORED_IDS))
    painted = {id_: colour for reference in references for id_, colour in reference.colours.items()}
    colours = paint(community, painted, references)
    position = lay_out(confusions.adjacency, found, start).astype(np.float32)
    communities = _describe(confusions, community, colours, groupings)
    return View(community, position, communities, frame_metrics(confusions, found, groupings))


def view_epoch(
    frames: Mapping[FrameKey, Confusions],
    groupings: Groupings,
    earlier: Mapping[FrameKey, View],
    kept: Mapping[FrameKey, View],
    fresh: Iterator[int],
) -> dict[FrameKey, View]:
    """View an epoch's frames, given from the most to the least refined. ``kept`` ones stay as they are.

    The first frame leads: it follows the ``earlier`` epoch alone. Each other one also follows the leader
    and the frame before it, which keeps a community's colour and place across layers as well as epochs.
    """
    before = {key.series: view for key, view in earlier.items()}
    views: dict[FrameKey, View] = {}
    for key, confusions in frames.items():
        done = list(views.values())
        own = before.get(key.series)
        guides = [(own, 0.7)] + ([(done[0], 1.0), (done[-1], 0.3)] if done else [])
        if not done:
            guides += [(view, 0.1) for view in list(earlier.values())[:3]]
        known = [(view, weight) for view, weight in guides if view is not None]
        start = (own or known[0][0]).position if known else None
        if own is not None and done:
            start = 0.85 * own.position + 0.15 * done[0].position
        references = [view.as_reference(weight) for view, weight in known]
        views[key] = kept.get(key) or view_frame(confusions, groupings, references, start, fresh)
    return views


def _describe(
    confusions: Confusions, community: np.ndarray, colours: dict[int, int], groupings: Groupings
) -> tuple[Community, ...]:
    edges = confusions.adjacency.tocoo()
    inner = edges.data * (community[edges.row] == community[edges.col])
    strength = np.bincount(edges.row, inner, len(community)) + np.bincount(edges.col, inner, len(community))
    sizes = {name: Counter(groups) for name, groups in groupings.items()}
    described = []
    for id_, colour in colours.items():
        members = np.flatnonzero(community == id_)
        matches = [
            (shared / (len(members) + sizes[name][group] - shared), group)
            for name, groups in groupings.items()
            for group, shared in Counter(groups[member] for member in members).items()
            if group is not None
        ]
        overlap, group = max(matches, default=(0, None))
        central = members[np.argsort(-strength[members], kind="stable")[:3]]
        described.append(Community(id_, colour, tuple(central.tolist()), group if overlap >= GROUP_MATCH else None))
    return tuple(described)


def community_name(community: Community, labels: Sequence[str]) -> str:
    return community.group or " · ".join(labels[index] for index in community.central[:2])
