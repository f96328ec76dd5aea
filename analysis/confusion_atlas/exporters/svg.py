"""A drawing of the graph as an SVG or a PNG, with its caption and legend."""

import textwrap
from html import escape

from confusion_atlas.exporters.graph_files import xml_text
from confusion_atlas.figures.drawing import LETTER_WIDTH, Arrow, Drawing, Label, Node, Point
from confusion_atlas.figures.marks import INK, KEY, MARKS, MUTED, PAPER
from confusion_atlas.figures.style import shortened

# In pixels, but for the entry's length in letters.
PADDING = 14
LINE = 17
TEXT_SIZE = 11.5
LEAST_WIDTH = 480
LONGEST_ENTRY = 72
PNG_SCALE = 2
MOST_PIXELS_ACROSS = 6000


def svg_bytes(drawing: Drawing, caption: str) -> bytes:
    """The caption, the graph, the legend and the key, one under the other."""
    theme = drawing.theme
    width = max(drawing.width, LEAST_WIDTH)
    heading, top = _paragraph(caption, width, PADDING, f'font-weight="600" fill="{INK[theme]}"')
    legend, below = _legend(drawing, width, top + drawing.height)
    footer, bottom = _paragraph(f"{drawing.note}. {KEY}", width, below, f'fill="{MUTED[theme]}"')
    hulls = "".join(f'<polygon points="{_points(*hull.corners)}" fill="{hull.colour}"/>' for hull in drawing.hulls)
    height = bottom + PADDING
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width:.0f} {height:.0f}" width="{width:.0f}" '
        f'height="{height:.0f}" font-family="{MARKS.font}" font-size="{TEXT_SIZE}" fill="{INK[theme]}">',
        f'<title>{_text(caption)}</title><rect width="100%" height="100%" fill="{PAPER[theme]}"/>',
        f'<g id="caption">{heading}</g>',
        f'<svg x="{(width - drawing.width) / 2:.0f}" y="{top}" width="{drawing.width:.0f}" '
        f'height="{drawing.height:.0f}">',
        f'<g id="communities" fill-opacity="{MARKS.hull_opacity}">{hulls}</g>',
        f'<g id="edges">{"".join(map(_arrow, drawing.arrows[::-1]))}</g>',
        f'<g id="nodes">{"".join(_node(node, theme) for node in drawing.nodes)}</g>',
        f'<g id="labels" font-size="{MARKS.font_size}" text-anchor="middle" stroke="{PAPER[theme]}" stroke-width="3" '
        f'stroke-linejoin="round" paint-order="stroke">{"".join(map(_label, drawing.labels))}</g></svg>',
        f'<g id="legend">{legend}{footer}</g></svg>\n',
    ]
    return "\n".join(parts).encode()


def png_bytes(drawing: Drawing, caption: str) -> bytes:
    """The same picture as ``svg_bytes``."""
    from vl_convert import svg_to_png  # it brings its own font, so it needs neither a browser nor a desktop

    scale = min(PNG_SCALE, MOST_PIXELS_ACROSS / max(drawing.width, drawing.height))
    return svg_to_png(svg_bytes(drawing, caption).decode(), scale)


def _text(text: str) -> str:
    return escape(xml_text(text))


def _points(*points: Point) -> str:
    return " ".join(f"{x:.1f},{y:.1f}" for x, y in points)


def _paragraph(text: str, width: float, top: float, look: str) -> tuple[str, float]:
    """The wrapped text, and where it ends."""
    lines = textwrap.wrap(text, int((width - 2 * PADDING) / (LETTER_WIDTH * TEXT_SIZE)))
    placed = (
        f'<text x="{PADDING}" y="{top + LINE * row + TEXT_SIZE:.0f}" {look}>{_text(line)}</text>'
        for row, line in enumerate(lines)
    )
    return "".join(placed), top + LINE * len(lines)


def _legend(drawing: Drawing, width: float, top: float) -> tuple[str, float]:
    """The entries in rows, and where they end."""
    parts = []
    x = float(PADDING)
    y = top + LINE / 2
    for entry in drawing.legend:
        name = shortened(entry.name, LONGEST_ENTRY)
        room = 26 + LETTER_WIDTH * TEXT_SIZE * len(name)
        if x + room > width:
            x = PADDING
            y += LINE
        swatch = Node(name=name, x=x + 5, y=y, radius=5, colour=entry.colour, shape=entry.shape)
        parts.append(
            f'<{_outline(swatch, 5)} fill="{entry.colour}"/><text x="{x + 14}" y="{y + 4}">{_text(name)}</text>'
        )
        x += room
    return "".join(parts), y + LINE * 0.7


def _arrow(arrow: Arrow) -> str:
    path = f"M{_points(arrow.start)}Q{_points(arrow.control, arrow.base)}"
    return (
        f'<g opacity="{arrow.opacity:.3f}"><path d="{path}" fill="none" stroke="{arrow.colour}" '
        f'stroke-width="{arrow.width:.2f}"/><polygon points="{_points(*arrow.head)}" fill="{arrow.colour}"/></g>'
    )


def _outline(node: Node, radius: float) -> str:
    """The node's shape, as a tag without its brackets and colours."""
    if node.shape == "ellipse":
        return f'circle cx="{node.x:.1f}" cy="{node.y:.1f}" r="{radius:.2f}"'
    # As complex numbers, of which a product with 1j is a quarter turn.
    corner = radius * (MARKS.diamond if node.shape == "diamond" else MARKS.square * (1 + 1j))
    corners = (complex(node.x, node.y) + corner * 1j**turn for turn in range(4))
    return f'polygon points="{_points(*((point.real, point.imag) for point in corners))}"'


def _node(node: Node, theme: str) -> str:
    ring = f'stroke="{INK[theme]}" stroke-width="{MARKS.ring}" fill="none"'
    return (
        f'<g opacity="{node.opacity:.2f}"><title>{_text(node.name)}</title>'
        f'<{_outline(node, node.radius)} fill="{node.colour}"/>'
        + (f'<{_outline(node, node.radius * (1 - MARKS.rim))} fill="{PAPER[theme]}"/>' if node.hollow else "")
        + (f"<{_outline(node, node.radius + MARKS.ring)} {ring}/>" if node.ringed else "")
        + "</g>"
    )


def _label(label: Label) -> str:
    look = f'opacity="{label.opacity:.2f}" font-weight="{600 if label.strong else 400}"'
    return f'<text x="{label.x:.1f}" y="{label.y + 0.35 * MARKS.font_size:.1f}" {look}>{_text(label.text)}</text>'
