"""A drawing of the graph as a Plotly figure."""

from collections import defaultdict
from typing import Any

from confusion_atlas.figures.drawing import Arrow, Drawing
from confusion_atlas.figures.marks import INK, MARKS, PAPER
from confusion_atlas.figures.style import Figure, styled, text

LONGEST_SIDE = 1000
LEAST_LEGIBLE_ZOOM = 0.6


def graph(drawing: Drawing, title: str) -> Figure:
    """The drawing at a fixed size, since Plotly sizes its marks in screen pixels."""
    zoom = min(1, LONGEST_SIDE / max(drawing.width, drawing.height))
    theme = drawing.theme
    # A trace has one look, and a trace for each arrow would be slow.
    alike: dict[tuple[str, float, float], list[Arrow]] = defaultdict(list)
    for arrow in drawing.arrows[::-1]:
        alike[arrow.colour, round(arrow.width * 2) / 2, round(arrow.opacity, 1)].append(arrow)
    traces = [_arrows(arrows, colour, width, opacity, zoom) for (colour, width, opacity), arrows in alike.items()]
    traces += [
        {"x": [None], "y": [None], "mode": "markers", "name": text(entry.name), "marker": {"color": entry.colour}}
        for entry in drawing.legend
    ]
    names = {label.x: label.text for label in drawing.labels} if zoom > LEAST_LEGIBLE_ZOOM else {}
    nodes = drawing.nodes
    traces.append(
        {
            "x": [node.x for node in nodes],
            "y": [node.y for node in nodes],
            "mode": "markers+text",
            "text": [text(names.get(node.x, "")) for node in nodes],
            "hovertext": [text(node.name) for node in nodes],
            "hoverinfo": "text",
            "showlegend": False,
            "textposition": "bottom center",
            "textfont": {"size": MARKS.font_size * zoom, "color": INK[theme], "shadow": "auto"},
            "marker": {
                "color": [PAPER[theme] if node.hollow else node.colour for node in nodes],
                "size": [zoom * node.radius * (2 - MARKS.rim) for node in nodes],
                "line": {
                    "color": [node.colour for node in nodes],
                    "width": [zoom * node.radius * MARKS.rim for node in nodes],
                },
                "opacity": 1,
            },
        }
    )
    return styled(
        traces,
        theme,
        text(title),
        height=max(zoom * drawing.height, 200) + 50,
        margin={"l": 4, "r": 4, "t": 46, "b": 4},
        xaxis={"visible": False, "range": [0, drawing.width], "scaleanchor": "y"},
        yaxis={"visible": False, "range": [drawing.height, 0]},
    )


def _arrows(arrows: list[Arrow], colour: str, width: float, opacity: float, zoom: float) -> dict[str, Any]:
    points: list[tuple[float | None, float | None]] = []
    for arrow in arrows:
        middle_x = (arrow.start[0] + 2 * arrow.control[0] + arrow.base[0]) / 4
        middle_y = (arrow.start[1] + 2 * arrow.control[1] + arrow.base[1]) / 4
        points += [arrow.start, (middle_x, middle_y), arrow.head[0], (None, None)]
    head = {"symbol": "arrow", "angleref": "previous", "line": {"width": 0}}
    return {
        "x": [x for x, _ in points],
        "y": [y for _, y in points],
        "mode": "lines+markers",
        "hoverinfo": "skip",
        "showlegend": False,
        "opacity": opacity,
        "line": {"color": colour, "width": width * zoom, "shape": "spline"},
        "marker": {**head, "size": [0, 0, float(MARKS.head(width)) * zoom, 0] * len(arrows)},
    }
