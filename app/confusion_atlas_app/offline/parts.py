"""The exported page's markup. It has no React, so these use the browser's own widgets."""

import base64
import json
from html import escape
from typing import Any

import pandas as pd

from confusion_atlas.findings.ranking import title_of
from confusion_atlas.values.sharing import Extra
from confusion_atlas.views import samples
from confusion_atlas.views.finder import Finding
from confusion_atlas.views.samples import Filter
from confusion_atlas.views.viewed_run import ViewedRun
from confusion_atlas_app.components import as_text
from confusion_atlas_app.controls import Control
from confusion_atlas_app.panel import Context
from confusion_atlas_app.panels.findings import view_of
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


def finding(run: ViewedRun, found: Finding, extras: frozenset[Extra]) -> str:
    view = json.loads(view_of(found)) | {"tab": "graph"}
    del view["slice"]  # the page's frames are of one slice, or of none
    return (
        f'<button class="finding" data-go="{escape(json.dumps(view))}"><small>{title_of(found)}</small>'
        f"{escape(found.text)}</button>{_evidence(run.default.within(found.view.get('slice')), found, extras)}"
    )


def _evidence(run: ViewedRun, found: Finding, extras: frozenset[Extra]) -> str:
    """The finding's surest mistakes, with only what was asked for of each. Nothing if that is nothing."""
    key = found.key
    about_samples = run.slice or (found.true, found.predicted) != (None, None)
    if not about_samples or not samples.has_samples(run.default, key):
        return ""
    rows = samples.matching(run, key, Filter(found.true, found.predicted, "wrong"))
    first = rows[:MOST_SAMPLES]
    jpegs = samples.thumbnails(run, key.split, first) if "images" in extras else [None] * len(first)
    records = samples.sample_rows(run, key, first).to_dict("records")
    items = "".join(_sample(record, jpeg, extras) for record, jpeg in zip(records, jpegs, strict=True))
    title = f"The {len(first)} surest of {len(rows):,} mistakes" if len(rows) > len(first) else "The mistakes"
    return f'<details class="evidence"><summary>{title}</summary>{items}</details>' if items else ""


def _sample(record: dict[str, Any], jpeg: bytes | None, extras: frozenset[Extra]) -> str:
    text = shown(record.get("text")) if "texts" in extras else ""
    id_ = shown(record["sample"]) if "ids" in extras else ""
    name = escape(text or id_)
    mistake = escape(f"{record['true']} → {record['predicted']}")
    if jpeg:
        return f'<img src="{address(jpeg, "image/jpeg")}" alt="{name or mistake}" title="{name} {mistake}" />'
    return f"<p>{name} <small>{mistake}</small></p>" if name else ""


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
