"""The hardest and easiest classes."""

from collections.abc import Mapping, Sequence

import numpy as np

from confusion_atlas.figures.marks import COMMUNITIES
from confusion_atlas.figures.style import Figure, clipped, go_to, styled
from confusion_atlas.graphs.metrics import degrees
from confusion_atlas.values.frames import Confusions, FrameKey
from confusion_atlas.views.viewed_run import ViewedRun

EXTREMES = 5
"""At each end. Ten lines can still be told apart by their colours."""


def difficulty(run: ViewedRun, key: FrameKey, shown: Sequence[int] = (), theme: str = "light") -> Figure:
    """The frame's hardest and easiest classes, of all or of ``shown``, through the epochs if there are several."""
    keys = run.keys_of(key.series)
    rates = np.stack([_error_rates(run.confusions(frame)) for frame in keys])
    current = rates[keys.index(key)]
    with_samples = [index for index in shown or range(len(current)) if not np.isnan(current[index])]
    ranked = sorted(with_samples, key=lambda index: -current[index])
    hardest = ranked[:EXTREMES]
    chosen = dict.fromkeys(hardest + ranked[-EXTREMES:])
    if len(keys) == 1:
        return _bars(run, {index: float(current[index]) for index in chosen}, theme)
    traces = [
        {
            "x": [frame.epoch for frame in keys],
            "y": rates[:, index].tolist(),
            "name": f"{clipped(run.labels[index])} {current[index]:.0%}",
            "mode": "lines+markers",
            "marker": {"size": 4},
            "line": {"color": COMMUNITIES[theme][rank], "dash": "solid" if index in hardest else "dot"},
            "customdata": [go_to(epoch=frame.epoch, node=index) for frame in keys],
        }
        for rank, index in enumerate(chosen)
    ]
    return styled(
        traces,
        theme,
        f"The hardest (solid) and easiest (dotted) classes of {run.time_axis} {key.epoch}",
        xaxis={"title": {"text": run.time_axis}, "automargin": False},
        yaxis={"title": {"text": "error rate"}, "tickformat": ".0%", "range": [-0.02, 1.02], "automargin": False},
        margin={"l": 56, "r": 220, "t": 36, "b": 38, "autoexpand": False},
    )


def _error_rates(cells: Confusions) -> np.ndarray:
    """Of each class. NaN where it has no samples."""
    _, out_degree = degrees(cells)
    return np.where(cells.support > 0, out_degree, np.nan)


def _bars(run: ViewedRun, rates: Mapping[int, float], theme: str) -> Figure:
    rows = list(range(len(rates)))
    bars = {
        "type": "bar",
        "orientation": "h",
        "x": list(rates.values()),
        "y": rows,
        "texttemplate": "%{x:.1%}",
        "hoverinfo": "none",
        "marker": {"color": COMMUNITIES[theme][0]},
        "customdata": [go_to(node=index) for index in rates],
    }
    names = [clipped(run.labels[index]) for index in rates]
    return styled(
        [bars],
        theme,
        "The hardest and easiest classes",
        xaxis={"title": {"text": "error rate"}, "tickformat": ".0%"},
        yaxis={"tickvals": rows, "ticktext": names, "showgrid": False, "autorange": "reversed"},
    )
