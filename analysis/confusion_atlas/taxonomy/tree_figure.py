"""A taxonomy's tree as a figure, for export."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from confusion_atlas.figures.marks import MUTED
from confusion_atlas.figures.style import Figure, clipped, styled, text
from confusion_atlas.taxonomy.trees import Node

ROW_PIXELS = 13
_LEGEND_AND_COLOUR = {True: ("the same parent in both trees", "#009e73"), False: ("another parent", "#d55e00")}


class _Row(NamedTuple):
    """A node, drawn at x = ``depth`` and y = ``line``. A root has no ``parent_line``."""

    node: Node
    depth: int
    line: int
    parent_line: int | None


def tree(roots: Sequence[Node], title: str, theme: str) -> Figure:
    """An indented outline with a row for each node, coloured by whether both trees give it the same parent."""
    rows = _outline(roots)
    deepest = max(row.depth for row in rows)
    return styled(
        [_branches(rows, theme), _labels(rows, agreeing=True), _labels(rows, agreeing=False)],
        theme,
        text(title),
        height=ROW_PIXELS * len(rows) + 120,
        legend={"orientation": "h", "yref": "container", "y": 0},
        xaxis={"visible": False, "range": [-0.5, deepest * 1.8 + 3]},  # with room for the labels
        yaxis={"visible": False, "range": [len(rows), -1]},
    )


def _outline(roots: Sequence[Node]) -> list[_Row]:
    """Every node, each before its children."""
    rows: list[_Row] = []

    def add(node: Node, depth: int, parent_line: int | None) -> None:
        line = len(rows)
        rows.append(_Row(node, depth, line, parent_line))
        for child in node.children:
            add(child, depth + 1, line)

    for root in roots:
        add(root, 0, None)
    return rows


def _branches(rows: list[_Row], theme: str) -> dict[str, Any]:
    """A trace with an elbow from each node's parent to the node. ``None`` lifts the pen."""
    x: list[int | None] = []
    y: list[int | None] = []
    for row in rows:
        if row.parent_line is not None:
            x += [row.depth - 1, row.depth - 1, row.depth, None]
            y += [row.parent_line, row.line, row.line, None]
    return {"x": x, "y": y, "mode": "lines", "line": {"color": MUTED[theme], "width": 0.5}, "showlegend": False}


def _labels(rows: list[_Row], agreeing: bool) -> dict[str, Any]:
    """A trace with the nodes that have the same parent in both trees, or with the others."""
    legend, colour = _LEGEND_AND_COLOUR[agreeing]
    rows = [row for row in rows if row.node.agrees == agreeing]
    return {
        "x": [row.depth for row in rows],
        "y": [row.line for row in rows],
        "text": [clipped(row.node.name, 36) for row in rows],
        "name": legend,
        "mode": "markers+text",
        "textposition": "middle right",
        "marker": {"color": colour},
    }
