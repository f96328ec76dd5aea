"""The exported page's markup. It has no React, so these use the browser's own widgets."""

import base64
import json
from html import escape
from typing import Any

import pandas as pd
from dash import html
from dash.development.base_component import Component

from confusion_atlas.plan.ranking import metric_of
from confusion_atlas.plan.results import METRIC_NAMES, Step
from confusion_atlas.plan.stored import CHECKS, has_model
from confusion_atlas.plan.tables import NOT_YET
from confusion_atlas.values.sharing import Extra
from confusion_atlas.views import samples
from confusion_atlas.views.finder import Finding
from confusion_atlas.views.samples import Filter
from confusion_atlas.views.viewed_run import ViewedRun
from confusion_atlas_app.components import as_text, link, remark
from confusion_atlas_app.controls import Control
from confusion_atlas_app.links import view_of
from confusion_atlas_app.panel import Context
from confusion_atlas_app.panels.findings import heading_of
from confusion_atlas_app.panels.plan import plan_block
from confusion_atlas_app.panels.samples import shown
from confusion_atlas_app.tabs import taxonomy
from confusion_atlas_app.tabs.classes import COLUMNS, class_rows, rows_in_view
from confusion_atlas_app.terms import EXPLANATIONS, HEADER_SCORES

MOST_SAMPLES = 12
_FORMS = {"count": "{:,}", "share": "{:.1%}", "text": "{}"}


def address(content: bytes, kind: str) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


def control(declared: Control) -> str:
    if declared.span:
        widget = '<input type="range" min="{}" max="{}" step="{}" />'.format(*declared.span)
    else:
        options = (
            f'<option value="{escape(as_text(value))}"{" disabled" if value in declared.disabled else ""}>'
            f"{escape(text)}</option>"
            for value, text in declared.options.items()
        )
        widget = f"<select>{''.join(options)}</select>"
    marks = (
        f'data-choice="{declared.field}" data-when="{escape(json.dumps(declared.when))}" data-label="{declared.label}"'
    )
    label = '<span class="control-label"></span>'
    if declared.term:
        label = term(label, declared.term)
    return f'<label class="control" {marks}><span>{label}</span>{widget}</label>'


def term(markup: str, name: str) -> str:
    """A technical term. assets/styles/offline.css shows its explanation on hover and on focus."""
    return f'<span class="term" tabindex="0" data-explanation="{escape(EXPLANATIONS[name])}">{markup}</span>'


def scores() -> str:
    """The same elements as the served page has above its tabs."""
    predictor = term('<b id="predictor"></b>', "frame")
    figures = "".join(
        f'<span id="score-{name}" class="score" hidden>{term(f"{label} <b></b>", name)}</span>'
        for name, label in HEADER_SCORES.items()
    )
    return (
        f'<div class="where">{predictor}<span id="frame-name"></span><span id="slice-in-view"></span></div>'
        f'<div class="figures">{figures}<span id="by-chance"></span></div>'
    )


def trees(context: Context) -> str:
    """The chosen taxonomy's scores, and the element in which the scripts build its trees."""
    head = "".join(f"<th>{term(title, name)}</th>" for name, title in taxonomy.SCORES.items())
    rows = ""
    for source, cells in taxonomy.scores_by_source(context).items():
        values = "".join(f"<td><b>{value}</b>{rest}</td>" for value, rest in cells)
        rows += f"<tr><td>{source}</td>{values}</tr>"
    return (
        f'<p class="muted">{escape(taxonomy.TAB.caption(context))}</p>'
        f'<table id="taxonomy-scores"><tr><td></td>{head}</tr>{rows}</table>'
        f'<div class="trees" data-tree="{escape(taxonomy.trees_as_json(context))}"></div>'
        f'<p class="muted">{taxonomy.KEY}</p>'
    )


def markup(element: Any) -> str:
    """Plain elements of ``dash.html``, or a list of them, as HTML. Texts are escaped."""
    if isinstance(element, list):
        return "".join(map(markup, element))
    if not isinstance(element, Component):
        return "" if element is None else escape(str(element))
    description = element.to_plotly_json()
    tag = description["type"].lower()
    attributes = ""
    for name, value in description["props"].items():
        if name == "style":
            value = ";".join(f"{rule}:{setting}" for rule, setting in value.items())
        if name != "children" and value is not False:
            attributes += f' {"class" if name == "className" else name}="{escape(str(value))}"'
    return f"<{tag}{attributes}>" + ("" if tag == "img" else f"{markup(description['props'].get('children'))}</{tag}>")


def plan(run: ViewedRun, extras: frozenset[Extra]) -> str:
    """The plan by each metric. The script shows the chosen one."""
    run = run.default

    def way_to_samples(step: Step) -> html.Div:
        show = link("Show it in the graph", _view_in_graph(step), className="link")
        return html.Div([show, _evidence(run, step, extras)])

    blocks = [plan_block(run, metric, way_to_samples) for metric in METRIC_NAMES if has_model(run)]
    unfinished = [remark(NOT_YET)] if CHECKS.is_due(run) else []
    return markup(html.Div([*blocks, *unfinished], id="plans", **{"data-default": metric_of(run)}))


def finding(run: ViewedRun, found: Finding, extras: frozenset[Extra]) -> str:
    button = link([*heading_of(found), found.text], _view_in_graph(found), className="finding")
    about_samples = "slice" in found.view or (found.true, found.predicted) != (None, None)
    return markup([button, _evidence(run, found, extras) if about_samples else None])


def _view_in_graph(claim: Finding | Step) -> dict[str, Any]:
    view: dict[str, Any] = json.loads(view_of(claim)) | {"tab": "graph"}
    del view["slice"]  # the page's frames are of one slice, or of none
    return view


def _evidence(run: ViewedRun, claim: Finding | Step, extras: frozenset[Extra]) -> html.Details | None:
    """The claim's surest mistakes, with only what was asked for of each. Nothing if that is nothing."""
    key = claim.key
    if not extras or not samples.has_samples(run.default, key):
        return None
    run = run.default.within(claim.view.get("slice"))
    rows = samples.matching(run, key, Filter(claim.true, claim.predicted, "wrong"))
    first = rows[:MOST_SAMPLES]
    jpegs = samples.thumbnails(run, key.split, first) if "images" in extras else [None] * len(first)
    records = samples.sample_rows(run, key, first).to_dict("records")
    items = [_sample(record, jpeg, extras) for record, jpeg in zip(records, jpegs, strict=True)]
    if all(item is None for item in items):
        return None
    title = f"The {len(first)} surest of {len(rows):,} mistakes" if len(rows) > len(first) else "The mistakes"
    return html.Details([html.Summary(title), *items], className="evidence")


def _sample(record: dict[str, Any], jpeg: bytes | None, extras: frozenset[Extra]) -> Component | None:
    text = shown(record.get("text")) if "texts" in extras else ""
    id_ = shown(record["sample"]) if "ids" in extras else ""
    name = text or id_
    mistake = f"{record['true']} → {record['predicted']}"
    if jpeg:
        return html.Img(src=address(jpeg, "image/jpeg"), alt=name or mistake, title=f"{name} {mistake}")
    return html.P([f"{name} ", html.Small(mistake)]) if name else None


def class_table(context: Context) -> str:
    rows = rows_in_view(context, class_rows(context.run, context.key))
    columns = [each for each in COLUMNS if each["field"] in rows and rows[each["field"]].notna().any()]

    def cell(row: dict[str, Any], column: dict[str, Any]) -> str:
        value, note, kind = (
            row[column["field"]],
            row.get(f"{column['field']}_note"),
            column["cellRendererParams"]["kind"],
        )
        if pd.isna(value):
            return "<td></td>"
        number = "" if kind == "text" else f' data-number="{round(value, 6)}"'
        return (
            f"<td{number}>{escape(_FORMS[kind].format(value))}{'' if pd.isna(note) else f' <small>{note}</small>'}</td>"
        )

    head = "".join(f"<th><button>{each['headerName']}</button></th>" for each in columns)
    body = "".join(f"<tr>{''.join(cell(row, each) for each in columns)}</tr>" for row in rows.to_dict("records"))
    return f'<table id="class-table"><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>'
