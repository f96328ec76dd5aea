"""The hardest and easiest classes."""

from collections.abc import Mapping, Sequence

import numpy as np

from confusion_atlas.figures.marks import COMMUNITIES, INK
from confusion_atlas.figures.style import (
    Figure,
    clipped,
    go_to,
    styled,
)
from confusion_atlas.graphs.metrics import degrees
from confusion_atlas.values.frames import FrameKey
from confusion_atlas.views.viewed_run import ViewedRun

EXTREMES = 5


def difficulty(
    run: ViewedRun,
    key: FrameKey,
    shown: Sequence[int] = (),
    selected: int | None = None,
    theme: str = "light",
) -> Figure:
    """The frame's hardest and easiest classes, followed through the epochs if there are several."""
    keys = run.keys_of(key.series)
    rates = np.stack([np.where((cells := run.confusions(own)).support > 0, degrees(cells)[1], np.nan) for own in keys])
    now = rates[keys.index(key)]
    ranked = sorted((at for at in shown or range(len(now)) if not np.isnan(now[at])), key=lambda at: -now[at])
    chosen = dict.fromkeys(ranked[:EXTREMES] + [selected] * (selected in ranked) + ranked[-EXTREMES:])
    if len(keys) == 1:
        return _error_bars(run, {at: now[at] for at in chosen if at is not None}, selected, theme)
    traces = [
        {
            "x": [own.epoch for own in keys],
            "y": rates[:, at].tolist(),
            "name": f"{clipped(run.labels[at])} {now[at]:.0%}",
            "mode": "lines+markers",
            "marker": {"size": 4},
            "line": {
                "color": INK[theme] if at == selected else COMMUNITIES[theme][rank],
                "dash": "solid" if at in ranked[:EXTREMES] else "dot",
            },
            "customdata": [go_to(epoch=own.epoch, node=at) for own in keys],
        }
        for rank, at in enumerate(chosen)
        if at is not None
    ]
    axes = {
        "xaxis": {"title": {"text": run.time_axis}, "automargin": False},
        "yaxis": {"title": {"text": "error rate"}, "tickformat": ".0%", "range": [-0.02, 1.02], "automargin": False},
        "margin": {"l": 56, "r": 220, "t": 36, "b": 38, "autoexpand": False},
    }
    return styled(
        traces, theme, f"The hardest (solid) and easiest (dotted) classes of {run.time_axis} {key.epoch}", **axes
    )


def _error_bars(run: ViewedRun, rates: Mapping[int, float], selected: int | None, theme: str) -> Figure:
    rows = list(range(len(rates)))
    bars = {
        "type": "bar",
        "orientation": "h",
        "x": list(map(float, rates.values())),
        "y": rows,
        "texttemplate": "%{x:.1%}",
        "hoverinfo": "none",
        "marker": {"color": [INK[theme] if at == selected else COMMUNITIES[theme][0] for at in rates]},
        "customdata": [go_to(node=at) for at in rates],
    }
    names = {"tickvals": rows, "ticktext": [clipped(run.labels[at]) for at in rates], "showgrid": False}
    x_axis = {"title": {"text": "error rate"}, "tickformat": ".0%"}
    title = "The hardest and easiest classes"
    return styled([bars], theme, title, xaxis=x_axis, yaxis={**names, "autorange": "reversed"})
