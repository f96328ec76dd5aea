"""Scores over the epochs, with a line for each layer."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np

from confusion_atlas.figures.style import (
    MUTED,
    Figure,
    go_to,
    layer_colour,
    layer_label,
    shades,
    styled,
    text,
    translucent,
)
from confusion_atlas.results.statistics import chances
from confusion_atlas.results.viewed_run import ViewedRun
from confusion_atlas.values.frames import OUTPUT, FrameKey

Score = Callable[[FrameKey], float | None]


def title_of(metric: str) -> str:
    kind, _, grouping = metric.partition("_")
    if kind in ("assortativity", "ami"):
        return f"{'Assortativity' if kind == 'assortativity' else 'Agreement'}: {grouping}"
    return metric.replace("_", " ").capitalize()


def by_layer(run: ViewedRun, key: FrameKey) -> dict[str, list[FrameKey]]:
    """The frames of the key's λ and split, and of the output, in every seed."""
    lam = next((own.lam for own in run.records if own.lam is not None), None) if key.lam is None else key.lam
    layers: dict[str, list[FrameKey]] = {layer: [] for layer in run.layers}
    for own in run.records:
        if own.split == key.split and own.lam in (lam, None):
            layers[own.layer].append(own)
    return {layer: keys for layer, keys in layers.items() if keys}


def lines(run: ViewedRun, key: FrameKey, score: Score, theme: str) -> list[dict[str, Any]]:
    """Over several seeds, the mean within a band of one standard deviation."""
    traces: list[dict[str, Any]] = []
    for layer, keys in by_layer(run, key).items():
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


def metric_score(run: ViewedRun, metric: str) -> Score:
    return lambda key: run.views[key].metrics.get(metric)


def timeline(run: ViewedRun, key: FrameKey, metric: str, theme: str = "light") -> Figure:
    """The dotted line is chance for the key's layer, as far as it has been computed."""
    traces = lines(run, key, metric_score(run, metric), theme)
    if metric == "modularity" or metric.startswith("assortativity_"):
        known = {
            own.epoch: found.columns().get(f"{metric}_chance")
            for own in run.keys_of(key.series)
            if (found := chances(run, own, wait=False))
        }
        look = {
            "mode": "lines" if len(known) > 1 else "markers",
            "line": {"color": MUTED[theme], "dash": "dot", "width": 1.4},
        }
        traces.append(
            {
                "x": list(known),
                "y": list(known.values()),
                "name": "chance",
                "hovertemplate": "%{y:.3f}",
                **look,
            }
        )
    return styled(
        traces,
        theme,
        text(title_of(metric)),
        hovermode="x unified",
        xaxis={"title": {"text": "epoch"}},
        yaxis={"rangemode": "normal" if metric == "sparsity" else "tozero"},
    )


def course(run: ViewedRun, key: FrameKey, true: int, predicted: int | None, theme: str) -> Figure:
    """The rate of one confusion, or without ``predicted`` a class's error rate."""

    def rate(own: FrameKey) -> float | None:
        cells = run.confusions(own)
        if not cells.support[true]:
            return None
        wrong = cells.support[true] - cells.correct[true] if predicted is None else cells.cell(true, predicted)
        return float(wrong / cells.support[true])

    traces = [{**trace, "hovertemplate": "%{y:.1%}"} for trace in lines(run, key, rate, theme)]
    return styled(
        traces,
        theme,
        hovermode="x unified",
        showlegend=False,
        yaxis={"rangemode": "tozero", "tickformat": ".0%"},
        margin={"l": 34, "r": 6, "t": 4, "b": 20},
    )


def heat_map(run: ViewedRun, key: FrameKey, metric: str, theme: str = "light") -> Figure:
    layers, epochs = by_layer(run, key), list(run.headers)
    found = {
        (own.layer, own.epoch): run.views[own].metrics.get(metric) for keys in layers.values() for own in reversed(keys)
    }
    rows = list(range(len(layers)))
    cells = {
        "type": "heatmap",
        "x": epochs,
        "y": rows,
        "z": [[found.get((layer, epoch)) for epoch in epochs] for layer in layers],
        "customdata": [[go_to(epoch=epoch, layer=layer) for epoch in epochs] for layer in layers],
        "colorscale": shades(theme),
        "xgap": 1,
        "ygap": 1,
        "texttemplate": "%{z:.2f}" if len(epochs) <= 16 else "",
        "hovertemplate": "epoch %{x}: %{z:.3f}<extra></extra>",
        "colorbar": {"thickness": 10, "outlinewidth": 0},
    }
    here = {
        "x": [key.epoch],
        "y": [list(layers).index(key.layer) - 0.36],
        "mode": "markers",
        "hoverinfo": "skip",
    }
    marker = {"symbol": "triangle-up", "size": 11, "color": "#e69f00"}
    y_axis = {"tickvals": rows, "ticktext": [text(layer) for layer in layers], "showgrid": False}
    return styled(
        [cells, {**here, "marker": marker}],
        theme,
        text(title_of(metric)),
        xaxis={"title": {"text": "epoch"}, "showgrid": False},
        yaxis=y_axis,
    )


def modularity_accuracy(run: ViewedRun, key: FrameKey, theme: str = "light") -> Figure:
    traces = [
        {
            "x": [run.views[own].metrics["balanced_accuracy"] for own in keys],
            "y": [run.views[own].metrics["modularity"] for own in keys],
            "name": text(layer_label(layer, run.layers)),
            "text": [f"epoch {own.epoch}" for own in keys],
            "customdata": [go_to(own) for own in keys],
            "mode": "lines+markers",
            "line": {"color": layer_colour(layer, run.layers, theme), "width": 1},
            "marker": {"size": [12 if own == key else 6 for own in keys]},
        }
        for layer, keys in by_layer(run, key).items()
    ]
    axes = {"xaxis": {"title": {"text": "balanced accuracy"}}, "yaxis": {"title": {"text": "modularity"}}}
    return styled(traces, theme, "Modularity against accuracy", **axes)


def probe_losses(run: ViewedRun, key: FrameKey, theme: str = "light") -> Figure:
    traces = [
        {
            "x": list(range(1, len(probe.losses) + 1)),
            "y": list(probe.losses),
            "name": f"{text(layer_label(own.layer, run.layers))}, λ={own.lam:g}: "
            + ("converged" if probe.converged else "NOT converged"),
            "mode": "lines",
            "line": {
                "color": layer_colour(own.layer, run.layers, theme),
                "dash": "solid" if own.lam == (key.lam or 0) else "dot",
            },
        }
        for own, record in run.records.items()
        if (own.epoch, own.split) == (key.epoch, key.split) and (probe := record.probe)
    ]
    axes = {"xaxis": {"title": {"text": "passes over the data"}}, "yaxis": {"title": {"text": "loss"}}}
    return styled(traces, theme, f"The probes of epoch {key.epoch}", showlegend=True, **axes)
