"""How the probes were fitted, and how structure grows with accuracy."""

from typing import Any

from confusion_atlas.figures.style import Figure
from confusion_atlas.figures.timelines import modularity_accuracy, probe_losses
from confusion_atlas_app.components import plots, remark, warning
from confusion_atlas_app.panel import Context, Tab
from confusion_atlas_app.state import DETECTION, FRAME
from confusion_atlas_app.tabs.heatmap import lacks_a_course


def _figures(context: Context) -> list[Figure]:
    drawn = (draw(context.run, context.key, context.lam, context.theme) for draw in (modularity_accuracy, probe_losses))
    figures = [figure for figure in drawn if figure["data"]]
    for figure in figures:
        figure["layout"]["legend"] = {"orientation": "h", "yref": "container", "y": 0, "font": {"size": 10}}
    return figures


def _render(context: Context) -> list[Any]:
    records = context.run.records.items()
    probes = {(key.layer, key.lam): own.probe for key, own in records if key.epoch == context.key.epoch and own.probe}
    unfinished = [f"{layer} at λ = {lam:g}" for (layer, lam), probe in probes.items() if not probe.converged]
    if unfinished:
        verdict = warning(
            f"These probes of {context.run.time_axis} {context.key.epoch} did not converge: {', '.join(unfinished)}."
        )
    else:
        verdict = remark(
            f"All {len(probes)} probes of this {context.run.time_axis} converged."
            if probes
            else "No probe was fitted here."
        )
    return [verdict, plots(*_figures(context), height=320)]


TAB = Tab(
    name="probes",
    title="Probes",
    section="Training",
    inputs=(*FRAME, *DETECTION, "theme"),
    render=_render,
    lacks=lacks_a_course,
    figures=_figures,
    shows_all_layers=True,
)
