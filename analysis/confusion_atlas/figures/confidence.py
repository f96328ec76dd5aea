"""How far a model's probabilities can be trusted, and what a threshold on them does."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from confusion_atlas.figures.marks import COMMUNITIES, HIGHLIGHT, MUTED
from confusion_atlas.figures.style import Figure, styled, translucent
from confusion_atlas.views.thresholds import Thresholds

SHARE = {"tickformat": ".0%", "range": [-0.02, 1.02]}


def _chart(traces: list[dict[str, Any]], theme: str, title: str, across: str, up: str, **y_axis: Any) -> Figure:
    axes = {"xaxis": {"title": {"text": across}, **SHARE}, "yaxis": {"title": {"text": up}, **SHARE, **y_axis}}
    return styled(traces, theme, title, showlegend=False, hovermode="closest", **axes)


def _line(x: pd.Series, y: pd.Series, theme: str, tips: pd.Series, dash: str = "solid") -> dict[str, Any]:
    return {
        "x": x.tolist(),
        "y": y.tolist(),
        "text": tips.tolist(),
        "mode": "lines",
        "line": {"color": COMMUNITIES[theme][0], "width": 1.8, "dash": dash},
        "hovertemplate": "%{x:.1%}, %{y:.1%}<br>%{text}<extra></extra>",
    }


def _guide(start: float, end: float, theme: str) -> dict[str, Any]:
    """A dotted line across the chart, to read the curve against."""
    look = {"mode": "lines", "hoverinfo": "skip", "line": {"color": MUTED[theme], "dash": "dot", "width": 1}}
    return {"x": [0, 1], "y": [start, end], **look}


def reliability_diagram(bins: pd.DataFrame, error: float, theme: str) -> Figure:
    """Accuracy against confidence, from the table of ``score_curves.reliability``."""
    points = _line(bins["confidence"], bins["accuracy"], theme, bins["samples"].map("{:,} samples".format))
    above = (bins["high"] - bins["accuracy"]).tolist()
    below = (bins["accuracy"] - bins["low"]).tolist()
    points |= {"mode": "lines+markers", "error_y": {"array": above, "arrayminus": below, "thickness": 1, "width": 0}}
    return _chart([points, _guide(0, 1, theme)], theme, f"Calibration error {error:.1%}", "confidence", "accuracy")


def coverage_curve(points: pd.DataFrame, theme: str) -> Figure:
    """Accuracy against the share of samples that are answered, from the table of ``score_curves.coverage``."""
    x = points["coverage"].tolist()
    band = {
        "x": x + x[::-1],
        "y": [*points["high"], *points["low"][::-1]],
        "mode": "none",
        "hoverinfo": "skip",
        "fill": "toself",
        "fillcolor": translucent(COMMUNITIES[theme][0], 0.15),
    }
    line = _line(points["coverage"], points["accuracy"], theme, points["threshold"].map("confidence ≥ {:.3g}".format))
    least = points["accuracy"].min()
    span = [max(0, least - 0.15 * (1 - least) - 0.01), 1.005]
    return _chart([line, band], theme, "Answering only the surest", "share answered", "accuracy", range=span)


def threshold_curves(thresholds: Thresholds, counts: Sequence[int], theme: str) -> list[Figure]:
    """Precision–recall and ROC. The first trace of each marks ``counts``, tp, fp, fn and tn; the page moves it."""
    tp, fp, fn, tn = counts
    recall = tp / (tp + fn)
    precision = tp / (tp + fp) if tp + fp else None
    prevalence = (tp + fn) / (tp + fp + fn + tn)
    bounds = {"solid": thresholds.best}
    if thresholds.worst is not thresholds.best:
        bounds["dash"] = thresholds.worst

    def chart(title: str, x: str, y: str, point: tuple[float, float | None], guide: tuple[float, float]) -> Figure:
        mark = {"x": [point[0]], "y": [point[1]], "mode": "markers", "hoverinfo": "skip", "zorder": 1}
        traces = [{**mark, "marker": {"size": 11, "color": HIGHLIGHT}}, _guide(*guide, theme)]
        for dash, curves in bounds.items():
            tips = curves.points["threshold"].map("probability ≥ {:.3g}".format)
            traces.append(_line(curves.points[x], curves.points[y], theme, tips, dash))
        return _chart(traces, theme, title, x.replace("_", " "), y)

    average_precision = _range(thresholds.worst.average_precision, thresholds.best.average_precision)
    auc = _range(thresholds.worst.auc, thresholds.best.auc)
    return [
        chart(f"Average precision {average_precision}", "recall", "precision", (recall, precision), (prevalence,) * 2),
        chart(f"ROC: area {auc}", "false_positive_rate", "recall", (fp / (fp + tn), recall), (0, 1)),
    ]


def _range(low: float, high: float) -> str:
    return " to ".join(dict.fromkeys([f"{low:.3f}", f"{high:.3f}"]))
