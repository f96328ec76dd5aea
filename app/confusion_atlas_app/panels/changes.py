"""Beside a comparison: what got worse, or the samples that were broken and fixed in the selected row."""

from typing import Any

import numpy as np
from dash import html

from confusion_atlas.comparing import tables
from confusion_atlas.comparing.changes import Changes, Tolerance
from confusion_atlas.comparing.verdict import Concern, Verdict, check_in_words, figures, row_name
from confusion_atlas.graphs.metrics import agreement
from confusion_atlas.values.digests import digest
from confusion_atlas.values.errors import AtlasError
from confusion_atlas_app.compared import COMPARED, before_of, classes_in_view, compared, row_of, selected, selecting
from confusion_atlas_app.components import bar, choice, link, remark
from confusion_atlas_app.panel import Context, Panel
from confusion_atlas_app.panels.samples import enlarging, image, shown
from confusion_atlas_app.state import SELECTION

MOST_CONCERNS = 12
PAGE = 10
TOLERANCES = {
    "0": "none",
    "1%,5%": "1 point, 5 in a part",
    "2%,10%": "2 points, 10 in a part",
    "5%,20%": "5 points, 20 in a part",
}
_KINDS = {"classes": "Class", "slices": "Slice", "confusions": "Confusion"}


def _render(context: Context) -> list[Any]:
    try:
        found, verdict = compared(context)
    except AtlasError:
        return [html.H2("What changed"), remark("This needs two sides that can be compared.")]
    chosen = selected(context, found)
    return _overview(context, found, verdict) if chosen is None else _row(context, found, *chosen)


def _overview(context: Context, found: Changes, verdict: Verdict) -> list[Any]:
    classes = set(classes_in_view(context, found))
    concerns = [
        each for each in verdict.concerns if not classes or tables.class_of(each.kind, each.row) in {*classes, -1}
    ]
    rest, tolerance = len(concerns) - MOST_CONCERNS, context.state.tolerance
    given = next((text for text in TOLERANCES if Tolerance.of(text) == found.tolerance), tolerance)
    parts = [
        html.H2("Worse in"),
        *(_concern(found, each) for each in concerns[:MOST_CONCERNS]),
        rest > 0 and remark(f"And {rest:,} more, in the tables."),
        not concerns and found.aligned.counted and remark("Nothing in view is clearly worse."),
        html.H2("Overall"),
        *map(html.P, verdict.details + _agreement(context, found)),
        found.aligned.paired and link("Show all broken and fixed samples", {"vs_row": ["overall"]}, className="link"),
        found.aligned.counted and html.P(check_in_words(found)),
        bar("Tolerance", choice({given: str(given)} | TOLERANCES, given, "tolerance", "Tolerance")),
        html.H2("Method"),
        *map(remark, found.notes),
    ]
    return [part for part in parts if part is not False]


def _agreement(context: Context, found: Changes) -> list[str]:
    other, key = before_of(context) or (context.plain_run, context.key)
    partitions = other.under(context.state.detection).views.partition(key), context.run.views.partition(context.key)
    before, after = np.full((2, len(found.aligned.classes)), -1)
    before[found.aligned.before[0].index], after[found.aligned.after[0].index] = (own.community for own in partitions)
    score = None if context.run.has_few_classes else agreement(after, before)
    return [] if score is None else [f"The communities agree to {score:.2f} (AMI: 1 is identical, 0 is chance)."]


def _concern(found: Changes, concern: Concern) -> html.Button:
    regression = concern.row["regression"]
    kind = _KINDS[concern.kind] + (" · regression" if regression else " · within the tolerance")
    parts = [html.Small(kind), html.B(concern.name), html.Span(figures(concern.row))]
    look = f"finding concern {'bad' if regression else 'wary'}"
    return link(parts, selecting(found, concern.kind, concern.row), className=look)


def _row(context: Context, found: Changes, kind: str, keys: dict[str, Any]) -> list[Any]:
    whole = kind == "overall"
    row = dict(found.overall) if whole else row_of(getattr(found, kind), keys)
    close = link("×", {"node": None, "edge": None, "vs_row": []}, className="quiet", title="Back to the overview")
    title = "All classes" if whole else row_name(kind, keys, found.aligned.labels)
    parts = [html.Div([html.H3(title), close], className="heading")]
    if row is None:
        return [*parts, remark("This comparison has no such row.")]
    parts.append(html.P(figures(row) + ("" if np.isnan(row["q"]) else f"; q = {row['q']:.2g}"), id="row-figures"))
    if not found.aligned.paired:
        return [*parts, remark("The samples are not paired, so none can be called broken or fixed.")]
    pairs = found.flipped() if whole else tables.flipped_in(found, kind, keys)
    parts.append(remark(f"{len(pairs[0]):,} broken, {len(pairs[1]):,} fixed"))
    titles = ("Newly taken for it", "No longer taken for it") if kind == "confusions" else ("Broken", "Fixed")
    subject = digest(title, *pairs)[:6]
    *starts, paged = context.state.vs_page.split(" ")
    firsts = [int(text) for text in starts if text.isdecimal()] if paged == subject else []
    firsts = firsts if len(firsts) == 2 else [0, 0]
    for at, (name, own) in enumerate(zip(titles, pairs, strict=True)):
        page = own[firsts[at] : firsts[at] + PAGE]
        enlarged = (enlarging(context.key.split, row) for row in np.asarray(found.aligned.after[0].rows)[page].tolist())
        listed = html.Div(list(map(_flip, tables.flips(found, page), enlarged)), id=("broken", "fixed")[at])
        parts += [html.H2(f"{name}: {len(own):,}"), *_pager(firsts, at, len(own), subject), listed]
    return parts


def _pager(firsts: list[int], at: int, total: int, subject: str) -> list[html.Div]:
    def button(text: str, first: int) -> html.Button:
        starts = [first if place == at else other for place, other in enumerate(firsts)]
        return link(text, {"vs_page": f"{starts[0]} {starts[1]} {subject}"}, disabled=not 0 <= first < total)

    first = firsts[at]
    where = f"{first + 1:,} to {min(first + PAGE, total):,}"
    return [bar(button("Previous", first - PAGE), where, button("Next", first + PAGE))] * (total > PAGE)


def _flip(flip: tables.Flip, enlarged: dict[str, str]) -> html.Button:
    lines = {"Label": flip.true, "Before": flip.before, "After": flip.after}
    told = html.Dl([part for word, text in lines.items() for part in (html.Dt(word), html.Dd(text))])
    parts = [image(flip.jpeg), told] if flip.jpeg else html.Div([html.P(shown(flip.text or flip.id)), told])
    return link(parts, enlarged, title=flip.id, className="flip")


PANEL = Panel(
    inputs=(*COMPARED, *SELECTION, "vs_row", "vs_page"),
    render=_render,
    news=("revision", "runs"),
    when={"tab": ["compare"]},
)
