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


def text(name: str) -> str:
    """Plotly reads some tags in labels, and ``%{…}`` in templates. A user's name is neither."""
    return html.escape(name, quote=False).replace("%{", "%&#123;")


def clipped(name: str, most: int = 22) -> str:
    return text(name if len(name) <= most else name[: most - 1] + "…")


def go_to(key: FrameKey | None = None, **more: Any) -> str:
    """The change of view that opens ``key``, as the app's state names its fields."""
    frame = {} if key is None else {"epoch": key.epoch, "layer": key.layer, "split": key.split}
    return json.dumps({**frame, **({"lam": key.lam} if key and key.lam is not None else {}), **more})


def layer_label(layer: str, layers: Sequence[str]) -> str:
    """For a legend: without the parent modules that all probed layers share. ``blocks.3`` keeps its word."""
    if layer == OUTPUT:
        return "model"
    paths = [name.split(".") for name in layers if name != OUTPUT]
    start = min(map(len, paths)) - 1
    while start and any(path[start].isdigit() or path[:start] != paths[0][:start] for path in paths):
        start -= 1
    return ".".join(layer.split(".")[start:])


def layer_colour(layer: str, layers: Sequence[str], theme: str) -> str:
    probed, ramp = [name for name in layers if name != OUTPUT], _DEPTHS[theme]
    if layer == OUTPUT:
        return INK[theme]
    place = (len(ramp) - 1) * (probed.index(layer) / (len(probed) - 1) if len(probed) > 1 else 1)
    low, high = (
        bytes.fromhex(ramp[int(place)][1:]),
        bytes.fromhex(ramp[min(int(place) + 1, len(ramp) - 1)][1:]),
    )
    return "#" + bytes(round(a + (b - a) * (place % 1)) for a, b in zip(low, high, strict=True)).hex()


def translucent(colour: str, opacity: float) -> str:
    return "rgba({},{},{},{})".format(*bytes.fromhex(colour[1:]), opacity)


def shades(theme: str) -> list[list[Any]]:
    stops = (
        ["#e3edf8", "#9cc3e6", "#2f74b5", "#1b2a66"]
        if theme == "light"
        else ["#1f2c42", "#24568c", "#4ba3e3", "#e4f3ff"]
    )
    return [[at / (len(stops) - 1), colour] for at, colour in enumerate(stops)]


def styled(data: list[dict[str, Any]], theme: str, title: str = "", **layout: Any) -> Figure:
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
