"""Whether the frame in view is better or worse than another, of this run or of any other."""

from typing import Any

import pandas as pd
from dash import dcc, html

from confusion_atlas.comparing import tables
from confusion_atlas.comparing.changes import Changes
from confusion_atlas.comparing.figures import RunFrame, difference_edges, timelines
from confusion_atlas.comparing.reports import report_bytes
from confusion_atlas.comparing.verdict import Verdict
from confusion_atlas.figures.style import Figure
from confusion_atlas.values.errors import AtlasError
from confusion_atlas.values.frames import OUTPUT
from confusion_atlas.values.sharing import Extra
from confusion_atlas_app.compared import COMPARED, before_of, verdict_of
from confusion_atlas_app.components import bar, choice, command, link, plots, remark, warning
from confusion_atlas_app.panel import Context, Tab
from confusion_atlas_app.panels.change_tables import changes_table, rows_in_view, runs_table

VIEWS = ("graph", "classes", "slices", "confusions", "timelines", "mapping", "runs")
TIMELINES = ("balanced_accuracy", "modularity")


def _render(context: Context) -> list[Any]:
    before = before_of(context)
    try:
        verdict = verdict_of(context)
    except AtlasError as error:
        changes = None
        banner = _nothing_compared(context, str(error))
    else:
        changes = verdict.changes
        banner = _verdict(context, verdict)
    header = [banner, _choice_of_before(context, before), _choice_of_view(context, changes)]
    try:
        return header + _view(context, changes, before)
    except AtlasError as error:
        return [*header, warning(str(error))]


def _view(context: Context, changes: Changes | None, before: RunFrame | None) -> list[Any]:
    view = context.state.vs_view
    if view == "runs":
        return runs_table(context, None if before is None else context.state.vs_run or context.state.run)
    if view == "mapping":
        return _mapping_editor(context, changes)
    if changes is None or view == "graph":
        return []
    if view == "timelines":
        return [plots(*_figures(context), height=170)]
    return changes_table(context, changes, view)


def _nothing_compared(context: Context, reason: str) -> html.Div:
    if len(context.library.paths()) > 1:
        advice = link("Pick two from the table of runs", {"vs_view": "runs"}, className="link")
    else:
        advice = html.Span(
            ["To compare two runs, serve the folder that holds both: ", html.Code("confusion-atlas serve runs")]
        )
    return html.Div([html.H3("Nothing is compared"), html.P(reason), html.P(advice)], id="comparison", className="wary")


def _verdict(context: Context, verdict: Verdict) -> html.Div:
    headline = html.H3([verdict.title, " ", html.Small(verdict.tolerance)])
    parts = [headline, html.P(verdict.brief), *map(remark, verdict.caveats)]
    if context.key.layer != OUTPUT and OUTPUT in context.plain_run.layers:
        outputs = link("Compare the outputs", {"layer": OUTPUT, "vs_layer": None}, className="link", id="to-outputs")
        parts.append(
            remark(f"This is about a probe on {context.key.layer}, not the model's own predictions. ", outputs)
        )
    return html.Div(parts, id="comparison", className=verdict.tone)


def _choice_of_before(context: Context, before: RunFrame | None) -> html.Div:
    state, runs = context.state, list(context.library.paths())
    name = state.vs_run or state.run
    run, key = before or (context.plain_run, context.key)
    controls = ["Before", choice(runs, name, "vs_run", "Run before")]
    if len(run.headers) > 1:
        epochs = {epoch: f"{run.time_axis} {epoch}" for epoch in run.headers}
        controls.append(choice(epochs, key.epoch, "vs_epoch", "Epoch"))
    if len(run.layers) > 1:
        controls.append(choice(run.layers, key.layer, "vs_layer", "Layer"))
    if key.lam is not None and len(run.lambdas()) > 1:
        controls.append(choice({lam: f"λ={lam:g}" for lam in run.lambdas()}, key.lam, "vs_lam", "λ"))
    if before is not None:
        after = context.key
        swapped: dict[str, Any] = {"run": name, "split": key.split}
        swapped |= {"epoch": key.epoch, "layer": key.layer, "lam": key.lam}
        swapped |= {"vs_run": state.run, "vs_epoch": after.epoch, "vs_layer": after.layer, "vs_lam": after.lam}
        swapped |= {"seeds": state.vs_seeds, "vs_seeds": state.seeds, "vs_view": state.vs_view}
        controls.append(link("Swap", swapped, id="swap", title="Exchange before and after"))
    if len(runs) > 2:
        seeds = bar(
            "Further seeds before",
            choice(runs, state.vs_seeds, "vs_seeds", "Seeds before", miw=120),
            "and after",
            choice(runs, state.seeds, "seeds", "Seeds after", miw=120),
        )
        controls.append(html.Details([html.Summary("Seeds"), seeds], open=bool(state.seeds or state.vs_seeds)))
    return bar(*controls)


def _choice_of_view(context: Context, changes: Changes | None) -> html.Div:
    def chip(field: str, value: str) -> html.Button:
        pressed = {"aria-pressed": str(getattr(context.state, field) == value).lower()}
        return link(value.capitalize(), {field: value}, className="chip", id=f"{field}-{value}", **pressed)

    views = [chip("vs_view", view) for view in VIEWS]
    shows_graph = changes is not None and context.state.vs_view == "graph"
    graphs = [chip("vs_graph", graph) for graph in ("before", "after", "change")] if shows_graph else []
    return html.Div([html.Div(views), html.Div(graphs)], className="views")


def _mapping_editor(context: Context, changes: Changes | None) -> list[Any]:
    text = context.state.mapping
    if text is not None:
        origin = "This mapping is yours."
    elif changes is not None and changes.aligned.mapping:
        origin = "This mapping was inferred from the labels."
        text = tables.table(changes, "mapping").to_csv(index=False, lineterminator="\n")
    else:
        origin = "The classes go by their names."
        text = "class,scored_as,side\n"
    explanation = remark(
        f"{origin} Each line scores a class as another, such as ",
        html.Code("cat,pet"),
        ". A side, before or after, confines it to that one. The link to this page keeps it.",
    )
    buttons = bar(
        command("Apply", "apply", {"field": "mapping"}, className="primary", id="apply-mapping"),
        link("Infer it", {"mapping": None}, disabled=context.state.mapping is None, id="infer-mapping"),
    )
    editor = dcc.Textarea(value=text, id="mapping", spellCheck=False)
    return [explanation, html.Div([editor, buttons], className="form mapping")]


def _figures(context: Context) -> list[Figure]:
    run, key = before_of(context) or (context.plain_run, context.key)
    before = run.within(context.state.slice).under(context.state.detection), key
    return [timelines(before, (context.run, context.key), metric, context.theme) for metric in TIMELINES]


def _overlay(context: Context) -> dict[str, Any]:
    try:
        return difference_edges(verdict_of(context).changes, context.state.vs_graph, context.theme)
    except AtlasError:
        return {"note": "Nothing is compared. These are the confusions of the frame in view"}


def _table(context: Context) -> pd.DataFrame:
    changes, view = verdict_of(context).changes, context.state.vs_view
    if view == "mapping":
        return tables.table(changes, view)
    kind = view if view in tables.KEYS else "confusions"
    return tables.table(changes, kind).loc[rows_in_view(context, changes, kind).index]


def _report(context: Context, suffix: str, extras: frozenset[Extra]) -> bytes:
    return report_bytes(verdict_of(context), suffix, extras)


def _caption(context: Context) -> str:
    aligned = verdict_of(context).changes.aligned
    return f"From {aligned.before[0].side.name} to {aligned.after[0].side.name}"


TAB = Tab(
    name="compare",
    title="Compare",
    inputs=(*COMPARED, "vs_view", "vs_graph", "theme", "prune", "top", "share", "weight"),
    news=("revision", "runs"),
    render=_render,
    figures=_figures,
    table=_table,
    report=_report,
    caption=_caption,
    stage={"vs_view": ["graph"]},
    overlay=_overlay,
)
