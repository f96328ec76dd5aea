"""Two models in one picture: the edges of their difference graph, and their timelines."""

from typing import Any

import numpy as np

from confusion_atlas.comparing.changes import Changes
from confusion_atlas.comparing.verdict import points
from confusion_atlas.figures.style import Figure, styled, text
from confusion_atlas.graphs.significance import LEVEL
from confusion_atlas.values.frames import FrameKey
from confusion_atlas.views.viewed_run import ViewedRun

MORE, FEWER = "#d55e00", "#0072b2"
EDGE_COLOURS = {
    "light": {"more": MORE, "fewer": FEWER, "perhaps more": "#f0b48a", "perhaps fewer": "#9cc8e6"},
    "dark": {"more": "#ff8a47", "fewer": "#4fb0f0", "perhaps more": "#8a5a3c", "perhaps fewer": "#3a6482"},
}

Shown = tuple[ViewedRun, FrameKey]


def difference_edges(found: Changes, shown: str, theme: str) -> dict[str, Any]:
    """The confusions ``before``, ``after`` or their ``change``, between the classes of the run after.

    Most confusions change by a sample or two. The change leaves out those that chance explains, unless they go the
    way in which their whole class changed significantly.
    """
    own, cells = found.aligned.own_classes, found.confusions
    support = np.zeros(len(found.aligned.after[0].index))
    support[own[own >= 0]] = found.aligned.after[0].confusions.support[own >= 0]
    placed = (own[cells["true"]] >= 0) & (own[cells["predicted"]] >= 0)
    if shown == "change":
        classes = found.classes.set_index("class").reindex(cells["true"])
        follows = (classes["q"].to_numpy() <= LEVEL) & (classes["change"].to_numpy() * cells["change"] < 0)
        cells = cells.assign(clear=follows | (cells["q"] <= LEVEL))
        kept = (cells["change"] != 0) & (cells["clear"] | ~((cells["low"] <= 0) & (cells["high"] >= 0)))
    else:
        kept = cells[shown] > 0
    lost, cells = int((kept & ~placed).sum()), cells[kept & placed]
    source = own[cells["true"]]
    edges = {
        "from": source.tolist(),
        "to": own[cells["predicted"]].tolist(),
        "count": (cells[shown].abs() * support[source]).round(6).tolist(),
        "support": support.tolist(),
        "significant": np.flatnonzero(cells.get("clear", cells["q"] <= LEVEL)).tolist()
        if found.aligned.counted
        else None,
        "ringed": own[found.classes.loc[found.classes["worse"], "class"]].tolist(),
        "tips": [_tip(row) for row in cells.itertuples()],
    }
    unplaced = f"; {lost:,} to classes that only the other run has are not drawn" * bool(lost)
    if shown != "change":
        return edges | {"note": f"The confusions {shown}, on the layout and in the communities after{unplaced}"}
    palette = EDGE_COLOURS[theme]
    kinds = np.char.add(np.where(cells["clear"], "", "perhaps "), np.where(cells["change"] > 0, "more", "fewer"))
    note = "Orange: more mistakes. Blue: fewer. Pale: may be chance. Ringed: a class that got worse"
    return edges | {
        "colours": [palette[kind] for kind in kinds],
        "legend": [{"name": f"{kind} mistakes", "colour": colour} for kind, colour in palette.items()],
        "note": (note if len(cells) else "No confusion changed by more than chance") + unplaced,
    }


def _tip(row: Any) -> str:
    q = "" if np.isnan(row.q) else f", q = {row.q:.2g}"
    return f"{row.before:.1%} before, {row.after:.1%} after ({points(row.change)} points{q})"


def overlaid(ours: Shown, theirs: Shown, metric: str, theme: str) -> Figure:
    traces = [
        {
            "x": [own.epoch for own in run.keys_of(key.series)],
            "y": [run.views.metrics(own)[metric] for own in run.keys_of(key.series)],
            "name": name,
            "mode": "lines+markers",
            "line": {"color": colour},
            "marker": {"size": [12 if own == key else 4 for own in run.keys_of(key.series)], "line": {"width": 0}},
        }
        for (run, key), name, colour in ((theirs, "before", FEWER), (ours, "after", MORE))
    ]
    title = text(ours[0].metrics[metric].title)
    return styled(traces, theme, title, hovermode="x unified", xaxis={"title": {"text": ours[0].time_axis}})
