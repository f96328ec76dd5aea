"""A taxonomy's tree as a figure, for export."""

from collections.abc import Sequence

from confusion_atlas.figures.marks import MUTED
from confusion_atlas.figures.style import Figure, clipped, styled, text
from confusion_atlas.taxonomy.trees import Node

ROW = 13
AGREEMENT = {True: ("the same parent in both trees", "#009e73"), False: ("another parent", "#d55e00")}


def tree(roots: Sequence[Node], title: str, theme: str) -> Figure:
    """An outline with a row for each node."""
    rows: list[tuple[int, Node]] = []
    lines: list[tuple[int | None, int | None]] = []

    def add(node: Node, depth: int) -> None:
        row = len(rows)
        rows.append((depth, node))
        for child in node.children:
            lines.extend([(depth, row), (depth, len(rows)), (depth + 1, len(rows)), (None, None)])
            add(child, depth + 1)

    for root in roots:
        add(root, 0)
    look = {"mode": "lines", "line": {"color": MUTED[theme], "width": 0.5}, "showlegend": False}
    traces = [{"x": [x for x, _ in lines], "y": [y for _, y in lines], **look}]
    for agrees, (name, colour) in AGREEMENT.items():
        own = [(depth, row, node.name) for row, (depth, node) in enumerate(rows) if node.agrees == agrees]
        traces.append(
            {
                "x": [depth for depth, _, _ in own],
                "y": [row for _, row, _ in own],
                "text": [clipped(label, 36) for _, _, label in own],
                "name": name,
                "mode": "markers+text",
                "textposition": "middle right",
                "marker": {"color": colour},
            }
        )
    return styled(
        traces,
        theme,
        text(title),
        height=ROW * len(rows) + 120,
        legend={"orientation": "h", "yref": "container", "y": 0},
        xaxis={"visible": False, "range": [-0.5, max(depth for depth, _ in rows) * 1.8 + 3]},
        yaxis={"visible": False, "range": [len(rows), -1]},
    )
