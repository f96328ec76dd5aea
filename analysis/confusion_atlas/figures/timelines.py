"""Scores over the epochs, with a line for each layer."""

import math
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np

from confusion_atlas.figures.marks import HIGHLIGHT, MUTED
from confusion_atlas.figures.style import (
    Figure,
    clipped,
    go_to,
    layer_colour,
    layer_label,
    shades,
    styled,
    text,
    translucent,
)
from confusion_atlas.graphs.scores import Metric
from confusion_atlas.values.frames import OUTPUT, FrameKey
from confusion_atlas.views.statistics import chances
from confusion_atlas.views.viewed_run import ViewedRun

MOST_PRINTED_EPOCHS = 12
MOST_EPOCH_TICKS = 16

Score = Callable[[FrameKey], float | None]


def _lines(run: ViewedRun, key: FrameKey, lam: float | None, score: Score, theme: str) -> list[dict[str, Any]]:
    """A line for each layer. Over several seeds it is their mean, within a band of one standard deviation."""
    traces: list[dict[str, Any]] = []
    for layer, frames in run.by_layer(lam, key.split).items():
        scores_by_epoch = defaultdict(list)
        for frame in frames:
            value = score(frame)
            if value is not None:
                scores_by_epoch[frame.epoch].append(value)
        epochs = list(scores_by_epoch)
        mean = np.array([np.mean(scores) for scores in scores_by_epoch.values()])
        spread = np.array([np.std(scores) for scores in scores_by_epoch.values()])
        colour = layer_colour(layer, run.layers, theme)
        if spread.any():
            traces.append(_band(epochs, mean - spread, mean + spread, colour))
        dash = "dash" if layer == OUTPUT and len(run.layers) > 1 else "solid"
        traces.append(
            {
                "x": epochs,
                "y": mean.tolist(),
                "name": text(layer_label(layer, run.layers)),
                "mode": "lines" if len(epochs) > 1 else "markers",
                "line": {"color": colour, "width": 1.7, "dash": dash},
                "customdata": [go_to(epoch=epoch, layer=layer) for epoch in epochs],
                "hovertemplate": "%{y:.3f}",
            }
        )
    return traces


def _band(epochs: list[int], low: np.ndarray, high: np.ndarray, colour: str) -> dict[str, Any]:
    return {
        "x": epochs + epochs[::-1],
        "y": [*high, *low[::-1]],
        "fill": "toself",
        "fillcolor": translucent(colour, 0.2),
        "mode": "none",
        "hoverinfo": "skip",
        "showlegend": False,
    }


def timeline(run: ViewedRun, key: FrameKey, lam: float | None, metric: Metric, theme: str = "light") -> Figure:
    """A metric over the epochs, with a line for each layer.

    The dotted line is for the key's layer: chance as far as it has been computed, or the probe's control.
    """
    traces = _lines(run, key, lam, lambda frame: run.views.metrics(frame)[metric.name], theme)
    if "chance" in metric.resampled:
        traces.append(_dotted("chance", _chance_levels(run, key, metric), theme))
    controls = _controls(run, key, lam) if metric.name == "accuracy" else {}
    if controls:
        traces.append(_dotted("shuffled labels", controls, theme))
    return styled(
        traces,
        theme,
        text(metric.title),
        hovermode="x unified",
        xaxis={"title": {"text": run.time_axis}},
        yaxis={"rangemode": "tozero" if metric.from_zero else "normal"},
    )


def _chance_levels(run: ViewedRun, key: FrameKey, metric: Metric) -> dict[int, float | None]:
    """By epoch, as far as they have been computed."""
    levels = {}
    for frame in run.keys_of(key.series):
        computed = chances(run, frame, wait=False)
        if computed is not None:
            levels[frame.epoch] = computed.columns().get(f"{metric.name}_chance")
    return levels


def _controls(run: ViewedRun, key: FrameKey, lam: float | None) -> dict[int, float | None]:
    """By epoch, the accuracy of the key's probe on shuffled labels. The output is given the deepest probe's."""
    by_layer: dict[str, dict[int, float | None]] = defaultdict(dict)
    for layer, frames in run.by_layer(lam, key.split).items():
        for frame in frames:
            if frame.seed == 0 and run.control(frame) is not None:
                by_layer[layer][frame.epoch] = run.control(frame)
    return by_layer.get(key.layer) or next(reversed(by_layer.values()), {})


def _dotted(name: str, values: dict[int, float | None], theme: str) -> dict[str, Any]:
    return {
        "x": list(values),
        "y": list(values.values()),
        "name": name,
        "hovertemplate": "%{y:.3f}",
        "mode": "lines" if len(values) > 1 else "markers",
        "line": {"color": MUTED[theme], "dash": "dot", "width": 1.4},
    }


def course(run: ViewedRun, key: FrameKey, lam: float | None, true: int, predicted: int | None, theme: str) -> Figure:
    """The rate of one confusion, or without ``predicted`` a class's error rate."""

    def rate(frame: FrameKey) -> float | None:
        cells = run.confusions(frame)
        if not cells.support[true]:
            return None
        wrong = cells.support[true] - cells.correct[true] if predicted is None else cells.cell(true, predicted)
        return float(wrong / cells.support[true])

    traces = [{**trace, "hovertemplate": "%{y:.1%}"} for trace in _lines(run, key, lam, rate, theme)]
    return styled(
        traces,
        theme,
        hovermode="x unified",
        showlegend=False,
        yaxis={"rangemode": "tozero", "tickformat": ".0%"},
        margin={"l": 34, "r": 6, "t": 4, "b": 20},
    )


def heat_map(run: ViewedRun, key: FrameKey, lam: float | None, metric: Metric, theme: str = "light") -> Figure:
    """A metric by layer and epoch. Each epoch gets a column of the same width, however far apart they are."""
    layers = run.by_layer(lam, key.split)
    epochs = list(run.headers)
    scores: dict[tuple[str, int], float | None] = {}
    for frames in layers.values():
        for frame in frames:  # of several seeds, the first is shown
            scores.setdefault((frame.layer, frame.epoch), run.views.metrics(frame)[metric.name])
    cells = {
        "type": "heatmap",
        "z": [[scores.get((layer, epoch)) for epoch in epochs] for layer in layers],
        "text": [[f"{run.time_axis} {epoch}" for epoch in epochs] for _ in layers],
        "customdata": [[go_to(epoch=epoch, layer=layer) for epoch in epochs] for layer in layers],
        "colorscale": shades(theme),
        "xgap": 1,
        "ygap": 1,
        "texttemplate": f"%{{z:.{0 if metric.dtype == 'Int64' else 2}f}}" if len(epochs) <= MOST_PRINTED_EPOCHS else "",
        "textfont": {"size": 10},
        "hovertemplate": "%{text}: %{z:.3~f}<extra></extra>",
        "hoverongaps": False,
        "colorbar": {"thickness": 10, "outlinewidth": 0},
    }
    x = epochs.index(key.epoch)
    y = list(layers).index(key.layer)
    here = {"type": "rect", "x0": x - 0.5, "x1": x + 0.5, "y0": y - 0.5, "y1": y + 0.5}
    columns = list(range(0, len(epochs), math.ceil(len(epochs) / MOST_EPOCH_TICKS)))
    ticks = [str(epochs[column]) for column in columns]
    x_axis = {"title": {"text": run.time_axis}, "tickvals": columns, "ticktext": ticks}
    names = [clipped(layer_label(layer, run.layers)) for layer in layers]
    y_axis = {"tickvals": list(range(len(layers))), "ticktext": names}
    return styled(
        [cells],
        theme,
        text(metric.title),
        shapes=[{**here, "line": {"color": HIGHLIGHT, "width": 3}}],
        margin={"l": 16 + 6.5 * max(map(len, names)), "r": 70, "t": 36, "b": 40, "autoexpand": False},
        xaxis={**x_axis, "showgrid": False, "automargin": False},
        yaxis={**y_axis, "showgrid": False, "automargin": False},
    )


def modularity_accuracy(run: ViewedRun, key: FrameKey, lam: float | None, theme: str = "light") -> Figure:
    """Each layer's path through the epochs, with the key's frame enlarged."""
    traces = [
        {
            "x": [run.views.metrics(frame)["balanced_accuracy"] for frame in keys],
            "y": [run.views.metrics(frame)["modularity"] for frame in keys],
            "name": text(layer_label(layer, run.layers)),
            "text": [f"{run.time_axis} {frame.epoch}" for frame in keys],
            "customdata": [go_to(frame) for frame in keys],
            "mode": "lines+markers",
            "line": {"color": layer_colour(layer, run.layers, theme), "width": 1},
            "marker": {"size": [12 if frame == key else 6 for frame in keys]},
        }
        for layer, keys in run.by_layer(lam, key.split).items()
    ]
    axes = {"xaxis": {"title": {"text": "balanced accuracy"}}, "yaxis": {"title": {"text": "modularity"}}}
    return styled(traces, theme, "Modularity against accuracy", **axes)


def probe_losses(run: ViewedRun, key: FrameKey, lam: float | None, theme: str = "light") -> Figure:
    """The loss of each probe of the key's epoch and of that λ, while it was fitted."""
    probes = [
        (frame.layer, record.probe)
        for frame, record in run.records.items()
        if (frame.epoch, frame.lam, frame.split) == (key.epoch, lam, key.split) and record.probe
    ]
    traces = [
        {
            "x": list(range(1, len(probe.losses) + 1)),
            "y": list(probe.losses),
            "name": text(layer_label(layer, run.layers)) + ("" if probe.converged else ": NOT converged"),
            "mode": "lines",
            "line": {"color": layer_colour(layer, run.layers, theme)},
        }
        for layer, probe in probes
    ]
    axes = {"xaxis": {"title": {"text": "passes over the data"}}, "yaxis": {"title": {"text": "loss"}}}
    return styled(traces, theme, f"Fitting the probes of {run.time_axis} {key.epoch}", showlegend=True, **axes)
