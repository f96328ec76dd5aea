"""Communities splitting and merging, over the epochs or through the layers."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from confusion_atlas.figures.marks import COMMUNITIES, HIGHLIGHT, NO_COMMUNITY
from confusion_atlas.figures.style import Figure, clipped, go_to, layer_label, styled, text, translucent
from confusion_atlas.values.frames import FrameKey
from confusion_atlas.views.viewed_run import ViewedRun

MOST_COLUMNS = 12
MOST_BANDS = 300
"""Plotly's layout takes long with many bands, so a run whose communities exchange many classes gets fewer columns."""
MOST_COMMUNITIES = len(COMMUNITIES["light"])
LEAST_NAMED_SHARE = 0.03
"""Of all classes. A smaller community is lower than a line of text."""
OTHERS = -1

_NodeKey = tuple[int, int]
"""A column, and the id of a community in it."""


def flow_keys(run: ViewedRun, key: FrameKey, lam: float | None, across: str) -> list[FrameKey]:
    """The frames between which communities can flow, ``across`` the epochs or the layers."""
    if across == "epochs":
        return run.keys_of(key.series)
    layers = run.by_layer(lam, key.split).values()
    return [frame for frames in layers for frame in frames if (frame.epoch, frame.seed) == (key.epoch, key.seed)]


def flow(
    run: ViewedRun, key: FrameKey, keys: list[FrameKey], followed: Sequence[int] = (), theme: str = "light"
) -> Figure:
    """A Sankey diagram, in which a band is the classes that pass from one community to the next.

    The column of ``key`` stands out, as do the bands that carry any of the ``followed`` classes.
    """
    columns = _columns(run, key, keys)
    memberships = [_membership(run, frame) for frame in columns]
    nodes = _nodes(run, columns, memberships, theme)
    trace = {
        "type": "sankey",
        "arrangement": "fixed",
        "valueformat": "d",
        "node": {
            **{field: [node[field] for node in nodes.values()] for field in ("label", "color", "customdata")},
            "pad": 4,
            "thickness": 9,
            "line": {"width": 0},
            "hovertemplate": "%{customdata[1]}",
        },
        "link": {
            **_bands(nodes, memberships, followed),
            "hovertemplate": "%{source.customdata[1]} → %{target.customdata[1]}",
        },
    }
    by_layer = keys[0].epoch == keys[-1].epoch
    unit = "layers" if by_layer else f"{run.time_axis}s"
    if len(columns) < len(keys):
        title = f"{len(columns)} of the {len(keys)} {unit}"
    else:
        title = f"{unit.capitalize()}: {len(keys)}"
    if any(len(run.views.partition(frame).communities) > MOST_COMMUNITIES for frame in columns):
        title += f". Grey is all but the {MOST_COMMUNITIES} largest communities"
    slanted = by_layer and len(columns) > 4
    margin = {"l": 80 if slanted else 30, "r": 30, "t": 34, "b": 74 if slanted else 26}
    return styled([trace], theme, title, annotations=_headings(run, key, columns, by_layer, slanted), margin=margin)


def _columns(run: ViewedRun, key: FrameKey, keys: list[FrameKey]) -> list[FrameKey]:
    """Evenly spread frames, with ``key`` among them."""
    first = run.views.partition(keys[0]).community.tolist()
    last = run.views.partition(keys[-1]).community.tolist()
    bands_per_column = len(set(zip(first, last, strict=True)))
    affordable = np.clip(MOST_BANDS // bands_per_column, 4, MOST_COLUMNS)
    positions = np.linspace(0, len(keys) - 1, np.clip(len(keys), 2, affordable)).round().astype(int)
    if key in keys:
        positions[abs(positions - keys.index(key)).argmin()] = keys.index(key)
    return [keys[position] for position in positions]


def _membership(run: ViewedRun, key: FrameKey) -> list[int]:
    """Each class's community, or ``OTHERS`` outside the largest ones."""
    partition = run.views.partition(key)
    largest = {community.id for community in partition.communities[:MOST_COMMUNITIES]}
    return [id_ if id_ in largest else OTHERS for id_ in partition.community.tolist()]


def _nodes(
    run: ViewedRun, columns: list[FrameKey], memberships: list[list[int]], theme: str
) -> dict[_NodeKey, dict[str, Any]]:
    nodes = {}
    for column, (frame, membership) in enumerate(zip(columns, memberships, strict=True)):
        communities = {community.id: community for community in run.views.partition(frame).communities}
        for id_, size in Counter(membership).items():
            community = communities.get(id_)
            name = "others" if community is None else run.community_name(community)
            has_room = column == len(columns) - 1 and size >= LEAST_NAMED_SHARE * len(run.classes)
            view = go_to(frame, community=None if community is None else id_, followed=[], tab="graph")
            nodes[column, id_] = {
                "label": clipped(name) if has_room else "",
                "color": NO_COMMUNITY if community is None else COMMUNITIES[theme][community.colour],
                "customdata": (view, text(name)),
            }
    return nodes


def _bands(
    nodes: dict[_NodeKey, dict[str, Any]], memberships: list[list[int]], followed: Sequence[int]
) -> dict[str, list[Any]]:
    position_of = {node: position for position, node in enumerate(nodes)}
    bands: dict[str, list[Any]] = {"source": [], "target": [], "value": [], "color": []}
    for column, (before, after) in enumerate(pairwise(memberships)):
        followed_moves = {(before[index], after[index]) for index in followed}
        for (source, target), classes in Counter(zip(before, after, strict=True)).items():
            opacity = 0.38
            if followed:
                opacity = 0.7 if (source, target) in followed_moves else 0.1
            bands["source"].append(position_of[column, source])
            bands["target"].append(position_of[column + 1, target])
            bands["value"].append(classes)
            bands["color"].append(translucent(nodes[column, source]["color"], opacity))
    return bands


def _headings(
    run: ViewedRun, key: FrameKey, columns: list[FrameKey], by_layer: bool, slanted: bool
) -> list[dict[str, Any]]:
    headings = []
    for column, frame in enumerate(columns):
        heading = {
            "text": clipped(layer_label(frame.layer, run.layers), 18) if by_layer else str(frame.epoch),
            "x": column / (len(columns) - 1),
            "y": 0,
            "xref": "paper",
            "yref": "paper",
            "showarrow": False,
            "xanchor": "right" if slanted else "center",
            "yanchor": "top",
            "textangle": -35 if slanted else 0,
        }
        if frame == key:
            heading |= {"bgcolor": translucent(HIGHLIGHT, 0.45), "font": {"weight": 700}}
        headings.append(heading)
    return headings
