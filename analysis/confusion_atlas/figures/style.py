"""What all figures share."""

import html
import json
from collections.abc import Sequence
from typing import Any

from confusion_atlas.figures.marks import INK, MUTED, PAPER
from confusion_atlas.values.frames import OUTPUT, FrameKey

Figure = dict[str, Any]

GRID = {"light": "#e9ecf1", "dark": "#262d3a"}
# Shallow to deep, changing in lightness as well as in hue.
_DEPTHS = {
    "light": ["#e0a526", "#4fae6d", "#238a9d", "#3b5bb5", "#5b2a86"],
    "dark": ["#8f7bf0", "#4f9df0", "#2fc4b2", "#9ad65a", "#f7d84a"],
}
_BLUES = {
    "light": ["#e3edf8", "#9cc3e6", "#2f74b5", "#1b2a66"],
    "dark": ["#1f2c42", "#24568c", "#4ba3e3", "#e4f3ff"],
}


def text(name: str) -> str:
    """A user's name, escaped: Plotly reads some tags in labels, and ``%{…}`` in templates."""
    return html.escape(name, quote=False).replace("%{", "%&#123;")


def shortened(name: str, longest: int) -> str:
    """The name in at most so many letters."""
    return name if len(name) <= longest else name[: longest - 1] + "…"


def clipped(name: str, most: int = 22) -> str:
    """The name, shortened and escaped for Plotly."""
    return text(shortened(name, most))


def go_to(key: FrameKey | None = None, **more: Any) -> str:
    """The change of view that opens ``key``, as JSON with the fields of the app's state."""
    frame: dict[str, Any] = {}
    if key is not None:
        frame = {"epoch": key.epoch, "layer": key.layer, "split": key.split}
        if key.lam is not None:
            frame["lam"] = key.lam
    return json.dumps(frame | more)


def layer_label(layer: str, layers: Sequence[str]) -> str:
    """The layer's name without the parent modules that all probed layers share. ``blocks.3`` keeps its word."""
    if layer == OUTPUT:
        return layer
    paths = [name.split(".") for name in layers if name != OUTPUT]
    start = min(map(len, paths)) - 1
    while start and any(path[start].isdigit() or path[:start] != paths[0][:start] for path in paths):
        start -= 1
    return ".".join(layer.split(".")[start:])


def layer_colour(layer: str, layers: Sequence[str], theme: str) -> str:
    """A probed layer's colour by its depth. The output has that of the text."""
    if layer == OUTPUT:
        return INK[theme]
    probed = [name for name in layers if name != OUTPUT]
    ramp = _DEPTHS[theme]
    depth = probed.index(layer) / (len(probed) - 1) if len(probed) > 1 else 1
    step, share = divmod((len(ramp) - 1) * depth, 1)
    lower = bytes.fromhex(ramp[int(step)][1:])
    upper = bytes.fromhex(ramp[min(int(step) + 1, len(ramp) - 1)][1:])
    return "#" + bytes(round(low + (high - low) * share) for low, high in zip(lower, upper, strict=True)).hex()


def translucent(colour: str, opacity: float) -> str:
    """A colour such as ``#0072b2`` with that opacity."""
    return "rgba({},{},{},{})".format(*bytes.fromhex(colour[1:]), opacity)


def shades(theme: str) -> list[list[Any]]:
    """A Plotly colour scale of blues, from the one nearest to the paper."""
    colours = _BLUES[theme]
    return [[step / (len(colours) - 1), colour] for step, colour in enumerate(colours)]


def styled(data: list[dict[str, Any]], theme: str, title: str = "", **layout: Any) -> Figure:
    """A figure of those traces in the page's look. ``layout`` overrides it, and adds to its axes."""
    axis = {
        "gridcolor": GRID[theme],
        "zeroline": False,
        "automargin": True,
        "tickfont": {"color": MUTED[theme], "size": 10},
    }
    return {
        "data": data,
        "layout": {
            "title": {"text": title, "x": 0.01, "font": {"size": 13}},
            "font": {"family": "Inter, system-ui, sans-serif", "size": 11, "color": INK[theme]},
            "paper_bgcolor": PAPER[theme],
            "plot_bgcolor": PAPER[theme],
            "margin": {"l": 44, "r": 12, "t": 36 if title else 8, "b": 34},
            "hoverlabel": {"bgcolor": PAPER[theme], "font": {"color": INK[theme]}, "namelength": -1},
            **layout,
            **{name: {**axis, **layout.get(name, {})} for name in ("xaxis", "yaxis")},
        },
    }
