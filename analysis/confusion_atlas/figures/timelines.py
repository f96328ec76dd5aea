"""Scores over the epochs, with a line for each layer."""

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


def lines(run: ViewedRun, key: FrameKey, lam: float | None, score: Score, theme: str) -> list[dict[str, Any]]:
    """Over several seeds, the mean within a band of one standard deviation."""
    traces: list[dict[str, Any]] = []
    for layer, keys in run.by_layer(lam, key.split).items():
        seeds = defaultdict(list)
        for own in keys:
            if (value := score(own)) is not None:
                seeds[own.epoch].append(value)
        epochs, colour = list(seeds), layer_colour(layer, run.layers, theme)
        mean, spread = (np.array([measure(values) for values in seeds.values()]) for measure in (np.mean, np.std))
        if spread.any():
            band = {
                "x": epochs + epochs[::-1],
                "y": [*(mean + spread), *(mean - spread)[::-1]],
                "fill": "toself",
            }
            traces.append(
                {
                    **band,
                    "fillcolor": translucent(colour, 0.2),
                    "mode": "none",
                    "hoverinfo": "skip",
                    "showlegend": False,
                }
            )
        traces.append(
            {
                "x": epochs,
                "y": mean.tolist(),
                "name": text(layer_label(layer, run.layers)),
                "mode": "lines" if len(epochs) > 1 else "markers",
                "line": {
                    "color": colour,
                    "width": 1.7,
                    "dash": "dash" if layer == OUTPUT and len(run.layers) > 1 else "solid",
                },
                "customdata": [go_to(epoch=epoch, layer=layer) for epoch in epochs],
                "hovertemplate": "%{y:.3f}",
            }
        )
    return traces


def timeline(run: ViewedRun, key: FrameKey, lam: float | None, metric: Metric, theme: str = "light") -> Figure:
    """The dotted line is for the key's layer: chance as far as it has been computed, or the probe's control."""
    traces = lines(run, key, lam, lambda own: run.views.metrics(own)[metric.name], theme)
    if "chance" in metric.resampled:
        known = {
            own.epoch: found.columns().get(f"{metric.name}_chance")
            for own in run.keys_of(key.series)
            if (found := chances(run, own, wait=False))
        }
        traces.append(_dotted("chance", known, theme))
    if metric.name == "accuracy" and (controls := _controls(run, key, lam)):
        traces.append(_dotted("shuffled labels", controls, theme))
    return styled(
        traces,
        theme,
        text(metric.title),
        hovermode="x unified",
        xaxis={"title": {"text": run.time_axis}},
        yaxis={"rangemode": "tozero" if metric.from_zero else "normal"},
    )


def _controls(run: ViewedRun, key: FrameKey, lam: float | None) -> dict[int, float | None]:
    """The output has none, so it is given the deepest probe's."""
    layers = {
        layer: known
        for layer, keys in run.by_layer(lam, key.split).items()
        if (known := {own.epoch: run.control(own) for own in keys if not own.seed and run.control(own) is not None})
    }
    return layers.get(key.layer) or next(reversed(layers.values()), {})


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

    def rate(own: FrameKey) -> float | None:
        cells = run.confusions(own)
        if not cells.support[true]:
            return None
        wrong = cells.support[true] - cells.correct[true] if predicted is None else cells.cell(true, predicted)
        return float(wrong / cells.support[true])

    traces = [{**trace, "hovertemplate": "%{y:.1%}"} for trace in lines(run, key, lam, rate, theme)]
    return styled(
        traces,
        theme,
        hovermode="x unified",
        showlegend=False,
        yaxis={"rangemode": "tozero", "tickformat": ".0%"},
        margin={"l": 34, "r": 6, "t": 4, "b": 20},
    )


def heat_map(run: ViewedRun, key: FrameKey, lam: float | None, metric: Metric, theme: str = "light") -> Figure:
    """Each epoch gets a column of the same width, however far apart they are."""
    layers, epochs = run.by_layer(lam, key.split), list(run.headers)
    found = {
        (own.layer, own.epoch): run.views.metrics(own)[metric.name] for keys in layers.values() for own in keys[::-1]
    }
    cells = {
        "type": "heatmap",
        "z": [[found.get((layer, epoch)) for epoch in epochs] for layer in layers],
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
    x, y = epochs.index(key.epoch), list(layers).index(key.layer)
    here = {"type": "rect", "x0": x - 0.5, "x1": x + 0.5, "y0": y - 0.5, "y1": y + 0.5}
    columns = list(range(0, len(epochs), -(-len(epochs) // MOST_EPOCH_TICKS)))
    x_axis = {"title": {"text": run.time_axis}, "tickvals": columns, "ticktext": [str(epochs[at]) for at in columns]}
    names = [clipped(layer_label(at, run.layers)) for at in layers]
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
    traces = [
        {
            "x": [run.views.metrics(own)["balanced_accuracy"] for own in keys],
            "y": [run.views.metrics(own)["modularity"] for own in keys],
            "name": text(layer_label(layer, run.layers)),
            "text": [f"{run.time_axis} {own.epoch}" for own in keys],
            "customdata": [go_to(own) for own in keys],
            "mode": "lines+markers",
            "line": {"color": layer_colour(layer, run.layers, theme), "width": 1},
            "marker": {"size": [12 if own == key else 6 for own in keys]},
        }
        for layer, keys in run.by_layer(lam, key.split).items()
    ]
    axes = {"xaxis": {"title": {"text": "balanced accuracy"}}, "yaxis": {"title": {"text": "modularity"}}}
    return styled(traces, theme, "Modularity against accuracy", **axes)


def probe_losses(run: ViewedRun, key: FrameKey, lam: float | None, theme: str = "light") -> Figure:
    """Those of the key's epoch, and of that λ."""
    traces = [
        {
            "x": list(range(1, len(probe.losses) + 1)),
            "y": list(probe.losses),
            "name": text(layer_label(own.layer, run.layers)) + ("" if probe.converged else ": NOT converged"),
            "mode": "lines",
            "line": {"color": layer_colour(own.layer, run.layers, theme)},
        }
        for own, record in run.records.items()
        if (own.epoch, own.lam, own.split) == (key.epoch, lam, key.split) and (probe := record.probe)
    ]
    axes = {"xaxis": {"title": {"text": "passes over the data"}}, "yaxis": {"title": {"text": "loss"}}}
    return styled(traces, theme, f"Fitting the probes of {run.time_axis} {key.epoch}", showlegend=True, **axes)
