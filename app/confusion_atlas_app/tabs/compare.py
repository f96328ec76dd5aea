"""Whether the frame in view is better or worse than another, of this run or of any other."""

from typing import Any

import pandas as pd
from dash import dcc, html

from confusion_atlas.comparing import tables
from confusion_atlas.comparing.changes import Changes
from confusion_atlas.comparing.figures import Shown, difference_edges, overlaid
from confusion_atlas.comparing.verdict import Verdict
from confusion_atlas.figures.style import Figure
from confusion_atlas.values.errors import AtlasError
from confusion_atlas.values.frames import OUTPUT
from confusion_atlas_app.compared import COMPARED, before_of, compared
from confusion_atlas_app.components import bar, choice, command, link, plots, remark, warning
from confusion_atlas_app.panel import Context, Tab
from confusion_atlas_app.panels.change_tables import changes_table, rows_in_view, runs_table

VIEWS = ("graph", "classes", "slices", "confusions", "timelines", "mapping", "runs")
TIMELINES = ("balanced_accuracy", "modularity")


def _render(context: Context) -> list[Any]:
    view, before = context.state.vs_view, before_of(context)
    try:
        found, top = compared(context)[0], _verdict(context, compared(context)[1])
    except AtlasError as error:
        found, top = None, _obstacle(context, str(error))
    parts = [top, _before(context, before), _views(context, found)]
    try:
        if view == "runs":
            return parts + runs_table(context, before and (context.state.vs_run or context.state.run))
        if view == "mapping":
            return parts + _mapping(context, found)
        if found is None or view == "graph":
            return parts
        if view == "timelines":
            return [*parts, plots(*_figures(context), height=170)]
        return parts + changes_table(context, found, view)
    except AtlasError as error:
        return [*parts, warning(str(error))]


def _obstacle(context: Context, reason: str) -> html.Div:
    if len(context.library.paths()) > 1:
        advice = link("Pick two from the table of runs", {"vs_view": "runs"}, className="link")
    else:
        advice = html.Span(
            ["To compare two runs, serve the folder that holds both: ", html.Code("confusion-atlas serve runs")]
        )
    return html.Div([html.H3("Nothing is compared"), html.P(reason), html.P(advice)], id="comparison", className="wary")


def _verdict(context: Context, verdict: Verdict) -> html.Div:
    parts = [html.H3(verdict.headline), html.P(verdict.brief), *map(remark, verdict.caveats)]
    if context.key.layer != OUTPUT and OUTPUT in context.plain_run.layers:
        outputs = link("Compare the outputs", {"layer": OUTPUT, "vs_layer": None}, className="link", id="to-outputs")
        parts.append(
            remark(f"This is about a probe on {context.key.layer}, not the model's own predictions. ", outputs)
        )
    return html.Div(parts, id="comparison", className=verdict.tone)


def _before(context: Context, before: Shown | None) -> html.Div:
    state, runs = context.state, list(context.library.paths())
    name = state.vs_run or state.run
    other, key = before or (context.plain_run, context.key)
    epochs = {epoch: f"{other.time_axis} {epoch}" for epoch in other.headers}
    lambdas = {lam: f"λ={lam:g}" for lam in other.lambdas() if key.lam is not None}
    frame = [
        (epochs, key.epoch, "vs_epoch", "Epoch"),
        (other.layers, key.layer, "vs_layer", "Layer"),
        (lambdas, key.lam, "vs_lam", "λ"),
    ]
    own = context.key
    swapped = {
        **{"run": name, "epoch": key.epoch, "layer": key.layer, "lam": key.lam, "split": key.split},
        **{"vs_run": state.run, "vs_epoch": own.epoch, "vs_layer": own.layer, "vs_lam": own.lam},
        **{"seeds": state.vs_seeds, "vs_seeds": state.seeds, "vs_view": state.vs_view},
    }
    seeds = bar(
        "Further seeds before",
        choice(runs, state.vs_seeds, "vs_seeds", "Seeds before", miw=120),
        "and after",
        choice(runs, state.seeds, "seeds", "Seeds after", miw=120),
    )
    return bar(
        "Before",
        choice(runs, name, "vs_run", "Run before"),
        *(choice(*each) for each in frame if len(each[0]) > 1),
        *[link("Swap", swapped, id="swap", title="Exchange before and after")] * (before is not None),
        *[html.Details([html.Summary("Seeds"), seeds], open=bool(state.seeds or state.vs_seeds))] * (len(runs) > 2),
    )


def _views(context: Context, found: Changes | None) -> html.Div:
    def chips(field: str, names: tuple[str, ...]) -> list[html.Button]:
        chosen = getattr(context.state, field)
        return [
            link(
                name.capitalize(),
                {field: name},
                className="chip",
                id=f"{field}-{name}",
                **{"aria-pressed": str(name == chosen).lower()},
            )
            for name in names
        ]

    switch = chips("vs_graph", ("before", "after", "change")) if found and context.state.vs_view == "graph" else []
    return html.Div([html.Div(chips("vs_view", VIEWS)), html.Div(switch)], className="views")


def _mapping(context: Context, found: Changes | None) -> list[Any]:
    given = context.state.mapping
    inferred = (
        "class,scored_as,side\n"
        if found is None
        else tables.table(found, "mapping").to_csv(index=False, lineterminator="\n")
    )
    source = (
        "This mapping was inferred from the labels."
        if found and found.aligned.rules
        else "The classes go by their names."
    )
    buttons = [
        command("Apply", "apply", {"field": "mapping"}, className="primary", id="apply-mapping"),
        link("Infer it", {"mapping": None}, disabled=given is None, id="infer-mapping"),
    ]
    editor = dcc.Textarea(value=inferred if given is None else given, id="mapping", spellCheck=False)
    return [
        remark(
            f"{source if given is None else 'This mapping is yours.'} Each line scores a class as another, such as ",
            html.Code("cat,pet"),
            ". A side, before or after, confines it to that one. The link to this page keeps it.",
        ),
        html.Div([editor, bar(*buttons)], className="form mapping"),
    ]


def _figures(context: Context) -> list[Figure]:
    other, key = before_of(context) or (context.plain_run, context.key)
    before = other.within(context.state.slice).under(context.state.detection), key
    return [overlaid((context.run, context.key), before, name, context.theme) for name in TIMELINES]


def _overlay(context: Context) -> dict[str, Any]:
    try:
        return difference_edges(compared(context)[0], context.state.vs_graph, context.theme)
    except AtlasError:
        return {"note": "Nothing is compared. These are the confusions of the frame in view"}


def _table(context: Context) -> pd.DataFrame:
    found, view = compared(context)[0], context.state.vs_view
    if view == "mapping":
        return tables.table(found, view)
    kind = view if view in tables.KEYS else "confusions"
    return tables.table(found, kind).loc[rows_in_view(context, found, kind).index]


def _caption(context: Context) -> str:
    aligned = compared(context)[0].aligned
    return f"From {aligned.before[0].side.name} to {aligned.after[0].side.name}"


TAB = Tab(
    name="compare",
    title="Compare",
    inputs=(*COMPARED, "vs_view", "vs_graph", "theme", "prune", "top", "share", "weight"),
    news=("revision", "runs"),
    render=_render,
    figures=_figures,
    table=_table,
    caption=_caption,
    stage={"vs_view": ["graph"]},
    overlay=_overlay,
)
