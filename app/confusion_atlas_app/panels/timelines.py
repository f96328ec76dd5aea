"""The row of small timelines under the sliders."""

from html import unescape
from typing import Any

from dash import html

from confusion_atlas.figures.style import Figure
from confusion_atlas.figures.timelines import timeline
from confusion_atlas.taxonomy.adequacy_figure import adequacy_timeline
from confusion_atlas.taxonomy.stored import stored_taxonomies
from confusion_atlas_app.components import choice, plot, term
from confusion_atlas_app.panel import Context, Panel
from confusion_atlas_app.state import DETECTION

# assets/styles/panel-timelines.css lays the cursor's area out with the same margins.
MARGIN = {"l": 34, "r": 10, "t": 2, "b": 18}
HEADINGS = {
    "accuracy": ("Accuracy", "share that is right"),
    "balanced_accuracy": ("Balanced accuracy", "mean recall"),
    "macro_f1": ("Macro-F1", "all classes count alike"),
    "modularity": ("Modularity", "how errors cluster"),
    "assortativity": ("Assortativity", "errors within"),
    "sparsity": ("Sparsity", "pairs never confused"),
    "taxonomy": ("Taxonomy", "match to a hierarchy"),
}
"""Each timeline's term, and its plain label."""
PERCENTAGES = ("accuracy", "balanced_accuracy", "macro_f1", "sparsity")
TERM_OF_LINE = {
    "chance": "chance",
    "shuffled labels": "shuffled labels",
    "direct F": "direct_f",
    "transitive F": "transitive_f",
}


def _render(context: Context) -> list[Any]:
    run = context.run
    state = context.state
    if len(run.headers) < 2:
        return []
    key = context.key_at(None)
    lam = run.lambda_beside(key, state.lam)
    groupings = list(run.manifest.groupings)
    grouping = state.grouping if state.grouping in groupings else next(iter(groupings), None)

    names = ["accuracy" if run.confusions(key).counted else "balanced_accuracy"]
    names += ["macro_f1"] if run.has_few_classes else ["modularity", "sparsity"]
    if groupings:
        names.insert(2, "assortativity")
    figures = {}
    for name in names:
        metric = run.metrics[f"{name}_{grouping}" if name == "assortativity" else name]
        figures[name] = _fitted_to_layers(timeline(run, key, lam, metric, context.theme))
    lines = [trace for figure in figures.values() for trace in figure["data"] if _is_in_range(trace, figure)]

    stored = stored_taxonomies(run)
    course = [
        taxonomy for taxonomy in stored if (taxonomy.request, taxonomy.source) == (stored[0].request, stored[0].source)
    ]
    if len(course) > 1:
        figures["taxonomy"] = adequacy_timeline(course, "cosine", "average", context.theme)
        lines += [trace for trace in figures["taxonomy"]["data"] if trace["name"] in TERM_OF_LINE]

    epochs = list(run.headers)
    chooser = choice(groupings, grouping, "grouping", "Grouping", variant="unstyled", comboboxProps={})
    small = [
        _small(name, figure, epochs[0], epochs[-1], chooser if name == "assortativity" else None)
        for name, figure in figures.items()
    ]
    return [html.Div(small), _line_key(lines)]


def _values(trace: dict[str, Any]) -> list[float]:
    return [value for value in trace["y"] if value is not None]


def _fitted_to_layers(figure: Figure) -> Figure:
    """The figure with an axis that spans the layers' lines. Zero or a far chance level would flatten them."""
    values = [value for trace in figure["data"] if trace.get("name") not in TERM_OF_LINE for value in _values(trace)]
    if values:
        margin = 0.08 * (max(values) - min(values)) or 0.01
        figure["layout"]["yaxis"]["range"] = [min(values) - margin, max(values) + margin]
    return figure


def _is_in_range(trace: dict[str, Any], figure: Figure) -> bool:
    low, high = figure["layout"]["yaxis"].get("range", (0, 1))
    return "name" in trace and any(low <= value <= high for value in _values(trace))


def _small(name: str, figure: Figure, first: int, last: int, chooser: html.Div | None) -> html.Div:
    padding = (last - first) / 50 or 0.5
    low = first - padding
    high = last + padding
    layout = figure["layout"]
    layout |= {"title": None, "showlegend": False, "margin": MARGIN, "dragmode": False}
    layout["xaxis"] |= {"range": [low, high], "title": None, "automargin": False, "showgrid": False}
    if last - first < 7:
        layout["xaxis"]["dtick"] = 1
    layout["yaxis"] |= {"automargin": False, "nticks": 5}
    if name in PERCENTAGES:
        layout["yaxis"]["tickformat"] = ".1~%"
    title, label = HEADINGS[name]
    heading = html.Div([term(title, name), html.Small([label, chooser])], className="timeline-heading")
    area = html.Div(html.Div(className="cursor"), className="plot-area", style={"--low": str(low), "--high": str(high)})
    return html.Div([heading, plot(figure, "calc(100% - var(--heading))"), area], className="timeline")


def _line_key(traces: list[dict[str, Any]]) -> html.Div:
    entries = []
    for name, line in {unescape(trace["name"]): trace["line"] for trace in traces}.items():
        dash = {"dash": "dashed", "dot": "dotted"}.get(line.get("dash", ""), "solid")
        swatch = html.I(style={"borderTop": f"2px {dash} {line['color']}"})
        entries.append(html.Span([swatch, term(name, TERM_OF_LINE[name]) if name in TERM_OF_LINE else name]))
    return html.Div(entries, className="line-key")


PANEL = Panel(
    inputs=("run", "layer", "lam", "split", "slice", *DETECTION, "grouping", "theme"),
    news=("revision", "chances"),
    render=_render,
)
