"""The row of small timelines under the sliders."""

from html import unescape
from typing import Any

from dash import html

from confusion_atlas.figures.style import Figure
from confusion_atlas.figures.timelines import timeline
from confusion_atlas.taxonomy.adequacy_figure import adequacy_timeline
from confusion_atlas.taxonomy.stored import stored_taxonomies
from confusion_atlas_app.components import choice, plot
from confusion_atlas_app.panel import Context, Panel
from confusion_atlas_app.state import DETECTION

# assets/styles/panel-timelines.css lays the cursor's area out with the same margins.
MARGIN = {"l": 34, "r": 10, "t": 2, "b": 18}


def _render(context: Context) -> list[Any]:
    run, state = context.run, context.state
    if len(run.headers) < 2:
        return []
    key, groupings = context.key_at(None), run.manifest.groupings

    def course(name: str) -> Figure:
        return timeline(run, key, run.lambda_beside(key, state.lam), run.metrics[name], context.theme)

    accuracy = "accuracy" if run.confusions(key).counted else "balanced_accuracy"
    names = (accuracy, "macro_f1") if run.has_few_classes else (accuracy, "modularity", "sparsity")
    shown: list[tuple[Any, Figure]] = [(run.metrics[name].title, course(name)) for name in names]
    if groupings:
        grouping = state.grouping if state.grouping in groupings else next(iter(groupings))
        chooser = choice(list(groupings), grouping, "grouping", "Grouping", variant="unstyled", comboboxProps={})
        shown.insert(2, (["Assortativity", chooser], course(f"assortativity_{grouping}")))
    keyed, taxonomies = list(shown[1][1]["data"]), stored_taxonomies(run)
    keyed += [trace for trace in shown[0][1]["data"] if trace.get("name") not in [own.get("name") for own in keyed]]
    own = [each for each in taxonomies if (each.request, each.source) == (taxonomies[0].request, taxonomies[0].source)]
    if len(own) > 1:
        shown.append(("Taxonomy", adequacy_timeline(own, "cosine", "average", context.theme)))
        keyed += shown[-1][1]["data"][::2]
    epochs = list(run.headers)
    return [html.Div([_small(title, figure, epochs[0], epochs[-1]) for title, figure in shown]), _line_key(keyed)]


def _small(title: Any, figure: Figure, first: int, last: int) -> html.Div:
    pad = (last - first) / 50 or 0.5
    span = [first - pad, last + pad]
    layout = figure["layout"]
    layout |= {"title": None, "showlegend": False, "margin": MARGIN, "dragmode": False}
    layout["xaxis"] |= {
        "range": span,
        "title": None,
        "automargin": False,
        "showgrid": False,
        **({"dtick": 1} if last - first < 7 else {}),
    }
    layout["yaxis"] |= {"automargin": False, "nticks": 4}
    area = html.Div(
        html.Div(className="cursor"),
        className="plot-area",
        style={"--low": str(span[0]), "--high": str(span[1])},
    )
    return html.Div([html.Div(title), plot(figure, "calc(100% - 22px)"), area], className="timeline")


def _line_key(traces: list[dict[str, Any]]) -> html.Div:
    def entry(trace: dict[str, Any]) -> html.Span:
        kind = {"dash": "dashed", "dot": "dotted"}.get(trace["line"].get("dash", ""), "solid")
        return html.Span([html.I(style={"borderTop": f"2px {kind} {trace['line']['color']}"}), unescape(trace["name"])])

    return html.Div([entry(trace) for trace in traces if "name" in trace], className="line-key")


PANEL = Panel(
    inputs=("run", "layer", "lam", "split", "slice", *DETECTION, "grouping", "theme"),
    news=("revision", "chances"),
    render=_render,
)
