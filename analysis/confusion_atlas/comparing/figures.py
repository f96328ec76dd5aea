"""Two models in one picture: the edges of their difference graph, and their timelines."""

from typing import Any

import numpy as np
import pandas as pd

from confusion_atlas.comparing.changes import Changes
from confusion_atlas.comparing.wording import points
from confusion_atlas.figures.style import Figure, styled, text
from confusion_atlas.graphs.significance import LEVEL
from confusion_atlas.values.frames import FrameKey
from confusion_atlas.views.viewed_run import ViewedRun

ORANGE = "#d55e00"
BLUE = "#0072b2"
EDGE_COLOURS = {
    "light": {"more": ORANGE, "fewer": BLUE, "perhaps more": "#f0b48a", "perhaps fewer": "#9cc8e6"},
    "dark": {"more": "#ff8a47", "fewer": "#4fb0f0", "perhaps more": "#8a5a3c", "perhaps fewer": "#3a6482"},
}

RunFrame = tuple[ViewedRun, FrameKey]


def difference_edges(changes: Changes, shown: str, theme: str) -> dict[str, Any]:
    """The confusions ``before``, ``after`` or their ``change``, as edges between the classes of the run after."""
    after, node = changes.aligned.after[0], changes.aligned.class_after
    support = np.zeros(len(after.common_class))
    support[node[node >= 0]] = after.confusions.support[node >= 0]
    cells = changes.confusions.assign(clear=changes.confusions["q"] <= LEVEL)
    cells = _changed_beyond_chance(cells, changes.classes) if shown == "change" else cells[cells[shown] > 0]
    drawable = (node[cells["true"]] >= 0) & (node[cells["predicted"]] >= 0)
    cells = cells[drawable]
    sources = node[cells["true"]]
    edges = {
        "from": sources.tolist(),
        "to": node[cells["predicted"]].tolist(),
        "count": (cells[shown].abs() * support[sources]).round(6).tolist(),
        "support": support.tolist(),
        "significant": np.flatnonzero(cells["clear"]).tolist() if changes.aligned.counted else None,
        "ringed": node[changes.classes.loc[changes.classes["worse"], "class"]].tolist(),
        "tips": [_tooltip(row) for row in cells.itertuples()],
    }

    if shown == "change":
        palette = EDGE_COLOURS[theme]
        kinds = np.char.add(np.where(cells["clear"], "", "perhaps "), np.where(cells["change"] > 0, "more", "fewer"))
        edges["colours"] = [palette[kind] for kind in kinds]
        edges["legend"] = [{"name": f"{kind} mistakes", "colour": colour} for kind, colour in palette.items()]
        key = "Orange: more mistakes. Blue: fewer. Pale: may be chance. Ringed: a class that got worse"
        note = key if len(cells) else "No confusion changed by more than chance"
    else:
        note = f"The confusions {shown}, on the layout and in the communities after"
    if not drawable.all():
        note += f"; {np.count_nonzero(~drawable):,} to classes that only the other run has are not drawn"
    return edges | {"note": note}


def _changed_beyond_chance(cells: pd.DataFrame, classes: pd.DataFrame) -> pd.DataFrame:
    """The confusions whose interval leaves out zero, or that go the way in which their class changed significantly.

    Most confusions change by a sample or two, and would hide the rest.
    """
    of_class = classes.set_index("class").reindex(cells["true"])
    follows_class = (of_class["q"].to_numpy() <= LEVEL) & (of_class["change"].to_numpy() * cells["change"] < 0)
    cells = cells.assign(clear=cells["clear"] | follows_class)
    may_be_chance = (cells["low"] <= 0) & (cells["high"] >= 0)
    return cells[(cells["change"] != 0) & (cells["clear"] | ~may_be_chance)]


def _tooltip(row: Any) -> str:
    q = "" if np.isnan(row.q) else f", q = {row.q:.2g}"
    return f"{row.before:.1%} before, {row.after:.1%} after ({points(row.change)} points{q})"


def timelines(before: RunFrame, after: RunFrame, metric: str, theme: str) -> Figure:
    """Both sides' metric through training, with a large marker at the frame that is compared."""

    def trace(run: ViewedRun, compared: FrameKey, name: str, colour: str) -> dict[str, Any]:
        keys = run.keys_of(compared.series)
        return {
            "x": [key.epoch for key in keys],
            "y": [run.views.metrics(key)[metric] for key in keys],
            "name": name,
            "mode": "lines+markers",
            "line": {"color": colour},
            "marker": {"size": [12 if key == compared else 4 for key in keys], "line": {"width": 0}},
        }

    run_after = after[0]
    traces = [trace(*before, "before", BLUE), trace(*after, "after", ORANGE)]
    title = text(run_after.metrics[metric].title)
    return styled(traces, theme, title, hovermode="x unified", xaxis={"title": {"text": run_after.time_axis}})
