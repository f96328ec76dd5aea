"""Communities splitting and merging, over the epochs or through the layers."""

from collections import Counter
from itertools import pairwise

import numpy as np

from confusion_atlas.figures.palette import COMMUNITIES, NO_COMMUNITY
from confusion_atlas.figures.style import Figure, clipped, go_to, styled, text, translucent
from confusion_atlas.results.viewed_run import ViewedRun
from confusion_atlas.values.frames import OUTPUT, FrameKey

MOST_COLUMNS = 12
MOST_COMMUNITIES = 40


def flow(
    run: ViewedRun, key: FrameKey, across: str = "epochs", selected: int | None = None, theme: str = "light"
) -> Figure:
    """A band is the classes that pass from one community to the next. ``selected`` stands out."""
    if across == "epochs":
        keys = run.keys_of(key.series)
    else:
        keys = [
            own
            for layer in run.layers
            if (own := key._replace(layer=layer, lam=None if layer == OUTPUT else key.lam or 0)) in run.records
        ]
    keys = (
        [keys[at] for at in np.unique(np.linspace(0, len(keys) - 1, MOST_COLUMNS).round().astype(int))]
        if keys
        else [key]
    )
    index: dict[tuple[int, int], int] = {}
    labels, tips, colours, links = [], [], [], []
    members = []
    for column, own in enumerate(keys):
        shown = {found.id: found for found in run.views[own].communities[:MOST_COMMUNITIES]}
        members.append([id_ if id_ in shown else -1 for id_ in run.views[own].community.tolist()])
        for id_ in dict.fromkeys(members[-1]):
            index[column, id_] = len(index)
            name = run.community_name(shown[id_]) if id_ in shown else "others"
            labels.append(clipped(name) if column == len(keys) - 1 else "")
            tips.append(text(name))
            colours.append(COMMUNITIES[theme][shown[id_].colour] if id_ in shown else NO_COMMUNITY)
            links.append(
                go_to(own, community=id_ if id_ in shown else None, tab="graph", method="louvain", resolution=1)
            )
    bands = [
        (
            index[column, was],
            index[column + 1, now],
            count,
            0.38 if selected is None else 0.7 if selected in (was, now) else 0.1,
        )
        for column, pair in enumerate(pairwise(members))
        for (was, now), count in Counter(zip(*pair, strict=True)).items()
    ]
    trace = {
        "type": "sankey",
        "arrangement": "fixed",
        "valueformat": "d",
        "node": {
            "label": labels,
            "color": colours,
            "customdata": list(zip(links, tips, strict=True)),
            "pad": 4,
            "thickness": 9,
            "line": {"width": 0},
            "hovertemplate": "%{customdata[1]}",
        },
        "link": {
            **{name: [band[at] for band in bands] for at, name in enumerate(("source", "target", "value"))},
            "color": [translucent(colours[source], opacity) for source, _, _, opacity in bands],
            "hovertemplate": "%{source.customdata[1]} → %{target.customdata[1]}",
        },
    }
    titles = [
        {
            "text": str(own.epoch) if across == "epochs" else text(own.layer),
            "x": column / max(len(keys) - 1, 1),
            "y": 0,
            "yanchor": "top",
            "xref": "paper",
            "yref": "paper",
            "showarrow": False,
        }
        for column, own in enumerate(keys)
    ]
    return styled([trace], theme, annotations=titles, margin={"l": 16, "r": 16, "t": 8, "b": 26})
