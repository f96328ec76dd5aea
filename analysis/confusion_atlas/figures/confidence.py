"""How far a model's probabilities can be trusted, and what a threshold on them does."""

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
        **{"x": x.tolist(), "y": y.tolist(), "text": tips.tolist(), "mode": "lines"},
        "line": {"color": COMMUNITIES[theme][0], "width": 1.8, "dash": dash},
        "hovertemplate": "%{x:.1%}, %{y:.1%}<br>%{text}<extra></extra>",
    }


def _guide(start: float, end: float, theme: str) -> dict[str, Any]:
    look = {"mode": "lines", "hoverinfo": "skip", "line": {"color": MUTED[theme], "dash": "dot", "width": 1}}
    return {"x": [0, 1], "y": [start, end], **look}


def reliability_diagram(bins: pd.DataFrame, error: float, theme: str) -> Figure:
    points = _line(bins["confidence"], bins["accuracy"], theme, bins["samples"].map("{:,} samples".format))
    above, below = (bins["high"] - bins["accuracy"]).tolist(), (bins["accuracy"] - bins["low"]).tolist()
    points |= {"mode": "lines+markers", "error_y": {"array": above, "arrayminus": below, "thickness": 1, "width": 0}}
    return _chart([points, _guide(0, 1, theme)], theme, f"Calibration error {error:.1%}", "confidence", "accuracy")


def coverage_curve(points: pd.DataFrame, theme: str) -> Figure:
    x = points["coverage"].tolist()
    band = {
        **{"x": x + x[::-1], "y": [*points["high"], *points["low"][::-1]], "mode": "none", "hoverinfo": "skip"},
        **{"fill": "toself", "fillcolor": translucent(COMMUNITIES[theme][0], 0.15)},
    }
    line = _line(points["coverage"], points["accuracy"], theme, points["threshold"].map("confidence ≥ {:.3g}".format))
    least = points["accuracy"].min()
    span = [max(0, least - 0.15 * (1 - least) - 0.01), 1.005]
    return _chart([line, band], theme, "Answering only the surest", "share answered", "accuracy", range=span)


def threshold_curves(found: Thresholds, at: int, theme: str) -> list[Figure]:
    """Precision–recall and ROC. The first trace of each marks row ``at`` of the counts; the page moves it."""
    tp, fp, fn, tn = (int(found.counts[name].iloc[at]) for name in ("tp", "fp", "fn", "tn"))
    recall, base = tp / (tp + fn), (tp + fn) / (tp + fp + fn + tn)

    def chart(x: str, y: str, point: tuple[float, float | None], guide: tuple[float, float], area: str) -> Figure:
        mark = {"x": [point[0]], "y": [point[1]], "mode": "markers", "hoverinfo": "skip", "zorder": 1}
        traces = [{**mark, "marker": {"size": 11, "color": HIGHLIGHT}}, _guide(*guide, theme)]
        sides = {"solid": found.best} | ({} if found.worst is found.best else {"dash": found.worst})
        for dash, side in sides.items():
            tips = side.points["threshold"].map("threshold {:.3g}".format)
            traces.append(_line(side.points[x], side.points[y], theme, tips, dash))
        values = dict.fromkeys(f"{getattr(side, area):.3f}" for side in (found.worst, found.best))
        title = f"{'ROC: area' if area == 'auc' else 'Average precision'} {' to '.join(values)}"
        return _chart(traces, theme, title, x.replace("_", " "), y)

    return [
        chart("recall", "precision", (recall, tp / (tp + fp) if tp + fp else None), (base, base), "average_precision"),
        chart("false_positive_rate", "recall", (fp / (fp + tn), recall), (0, 1), "auc"),
    ]
