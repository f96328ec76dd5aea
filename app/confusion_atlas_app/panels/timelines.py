"""The row of small timelines under the sliders."""

from html import unescape
from typing import Any

from dash import html

from confusion_atlas.figures.adequacy import adequacy_timeline
from confusion_atlas.figures.style import Figure
from confusion_atlas.figures.timelines import timeline, title_of
from confusion_atlas.store.taxonomies import stored_taxonomies
from confusion_atlas_app.library import Library
from confusion_atlas_app.panels.parts import choice, plot
from confusion_atlas_app.state import View

# assets/panels.css lays the cursor's area out with the same margins.
MARGIN = {"l": 34, "r": 10, "t": 2, "b": 18}


def panel(library: Library, view: View) -> list[Any]:
    run = library.open(view.run)
    key, groupings = view.key_in(run), list(run.manifest.groupings)
    accuracy = "accuracy" if run.confusions(key).counted else "balanced_accuracy"
    shown: list[tuple[Any, Figure]] = [
        (title_of(metric), timeline(run, key, metric, view.theme)) for metric in (accuracy, "modularity", "sparsity")
    ]
    if groupings:
        grouping = view.grouping if view.grouping in groupings else groupings[0]
        title = ["Assortativity", choice(groupings, grouping, "grouping")]
        shown.insert(2, (title, timeline(run, key, f"assortativity_{grouping}", view.theme)))
    if taxonomies := stored_taxonomies(run):
        own = [
            found
            for found in taxonomies
            if (found.request, found.source) == (taxonomies[0].request, taxonomies[0].source)
        ]
        shown.append(("Taxonomy", adequacy_timeline(own, "cosine", "average", view.theme)))
    epochs = list(run.headers)
    return [
        *(_small(title, figure, epochs[0], epochs[-1]) for title, figure in shown),
        _line_key([*shown[1][1]["data"], *(shown[-1][1]["data"][::2] if taxonomies else ())]),
    ]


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
