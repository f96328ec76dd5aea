"""Communities splitting and merging."""

from typing import Any

from confusion_atlas.figures.flow import flow, flow_keys
from confusion_atlas.figures.style import Figure
from confusion_atlas.values.frames import FrameKey
from confusion_atlas_app.components import bar, choice, plots, remark
from confusion_atlas_app.panel import Context, Tab
from confusion_atlas_app.state import DETECTION, FRAME
from confusion_atlas_app.tabs.heatmap import lacks_a_course

WAYS = {"epochs": "Over training", "layers": "Through the layers"}


def _ways(context: Context) -> dict[str, list[FrameKey]]:
    """Those with more than one frame, the chosen one first."""
    chosen_first = sorted(WAYS, key=lambda way: way != context.state.across)
    found = {way: flow_keys(context.run, context.key, context.lam, way) for way in chosen_first}
    return {way: keys for way, keys in found.items() if len(keys) > 1}


def _figures(context: Context) -> list[Figure]:
    keys = next(iter(_ways(context).values()), [context.key])
    return [flow(context.run, context.key, keys, context.followed, context.theme)]


def _render(context: Context) -> list[Any]:
    ways = _ways(context)
    switch = choice(WAYS, next(iter(ways)), "across", "Flow") if len(ways) > 1 else None
    return [
        bar(switch, remark("A band is the classes that pass from one community to the next.")),
        plots(*_figures(context)),
    ]


TAB = Tab(
    name="flow",
    title="Flow of communities",
    section="Training",
    inputs=(*FRAME, *DETECTION, "across", "community", "followed", "theme"),
    render=_render,
    lacks=lacks_a_course,
    figures=_figures,
    shows_all_layers=True,
)
