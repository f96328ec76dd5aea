"""Communities splitting and merging, over the epochs or through the layers."""

from collections import Counter
from itertools import pairwise
from typing import Any

import numpy as np

from confusion_atlas.figures.marks import COMMUNITIES, HIGHLIGHT, NO_COMMUNITY
from confusion_atlas.figures.style import Figure, clipped, go_to, layer_label, styled, text, translucent
from confusion_atlas.values.frames import FrameKey
from confusion_atlas.views.viewed_run import ViewedRun

MOST_COLUMNS = 12
MOST_BANDS = 300
MOST_COMMUNITIES = 14
LEAST_NAMED_SHARE = 0.03


def flow_keys(run: ViewedRun, key: FrameKey, lam: float | None, across: str) -> list[FrameKey]:
    """The frames between which communities can flow, ``across`` the epochs or the layers."""
    if across == "epochs":
        return run.keys_of(key.series)
    layers = run.by_layer(lam, key.split).values()
    return [own for keys in layers for own in keys if (own.epoch, own.seed) == (key.epoch, key.seed)]


def flow(
    run: ViewedRun, key: FrameKey, keys: list[FrameKey], selected: int | None = None, theme: str = "light"
) -> Figure:
    """A band is the classes that pass from one community to the next. ``key`` and ``selected`` stand out."""
    unit = f"{run.time_axis}s" if keys[0].epoch != keys[-1].epoch else "layers"
    # Plotly's layout takes long with many bands, so a run whose communities exchange many classes gets fewer columns.
    bands = len(set(zip(*(run.views.partition(own).community.tolist() for own in (keys[0], keys[-1])), strict=True)))
    most = np.clip(MOST_BANDS // bands, 4, MOST_COLUMNS)
    places = np.linspace(0, len(keys) - 1, np.clip(len(keys), 2, most)).round().astype(int)
    if key in keys:
        places[abs(places - keys.index(key)).argmin()] = keys.index(key)
    columns = [keys[at] for at in places]
    index: dict[tuple[int, int], int] = {}
    labels, colours, clicks, members = [], [], [], []
    for column, own in enumerate(columns):
        partition = run.views.partition(own)
        shown = {found.id: found for found in partition.communities[:MOST_COMMUNITIES]}
        members.append([id_ if id_ in shown else -1 for id_ in partition.community.tolist()])
        for id_, size in Counter(members[-1]).items():
            index[column, id_] = len(index)
            name = run.community_name(shown[id_]) if id_ in shown else "others"
            has_room = column == len(columns) - 1 and size >= LEAST_NAMED_SHARE * len(run.classes)
            labels.append(clipped(name) if has_room else "")
            colours.append(COMMUNITIES[theme][shown[id_].colour] if id_ in shown else NO_COMMUNITY)
            clicks.append((go_to(own, community=id_ if id_ in shown else None, tab="graph"), text(name)))
    link: dict[str, Any] = {"source": [], "target": [], "value": [], "color": []}
    for column, pair in enumerate(pairwise(members)):
        for (was, now), count in Counter(zip(*pair, strict=True)).items():
            opacity = 0.38 if selected is None else 0.7 if selected in (was, now) else 0.1
            band = index[column, was], index[column + 1, now], count, translucent(colours[index[column, was]], opacity)
            for values, value in zip(link.values(), band, strict=True):
                values.append(value)
    node = {"label": labels, "color": colours, "customdata": clicks, "pad": 4, "thickness": 9, "line": {"width": 0}}
    trace = {
        "type": "sankey",
        "arrangement": "fixed",
        "valueformat": "d",
        "node": {**node, "hovertemplate": "%{customdata[1]}"},
        "link": {**link, "hovertemplate": "%{source.customdata[1]} → %{target.customdata[1]}"},
    }
    slanted = unit == "layers" and len(columns) > 4
    titles = [
        {
            "text": str(own.epoch) if unit != "layers" else clipped(layer_label(own.layer, run.layers), 18),
            **{"x": column / (len(columns) - 1), "y": 0, "xref": "paper", "yref": "paper", "showarrow": False},
            **{"xanchor": "right" if slanted else "center", "yanchor": "top", "textangle": -35 if slanted else 0},
            **({"bgcolor": translucent(HIGHLIGHT, 0.45), "font": {"weight": 700}} if own == key else {}),
        }
        for column, own in enumerate(columns)
    ]
    title = (
        f"{len(columns)} of the {len(keys)} {unit}" if len(columns) < len(keys) else f"{unit.capitalize()}: {len(keys)}"
    )
    if any(len(run.views.partition(own).communities) > MOST_COMMUNITIES for own in columns):
        title += f". Grey is all but the {MOST_COMMUNITIES} largest communities"
    margin = {"l": 80 if slanted else 30, "r": 30, "t": 34, "b": 74 if slanted else 26}
    return styled([trace], theme, title, annotations=titles, margin=margin)
