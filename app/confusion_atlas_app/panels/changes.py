"""Beside a comparison: what got worse, its rules and reports, or the broken and fixed samples of the selected row."""

from typing import Any

import numpy as np
from dash import html

from confusion_atlas.comparing import tables
from confusion_atlas.comparing.changes import Changes
from confusion_atlas.comparing.check import Rule
from confusion_atlas.comparing.concerns import REGRESSION, Concern
from confusion_atlas.comparing.flips import Flip, broken_and_fixed, flips
from confusion_atlas.comparing.policy import Tolerance
from confusion_atlas.comparing.reports import FORMATS
from confusion_atlas.comparing.text_report import all_notes
from confusion_atlas.comparing.verdict import Verdict
from confusion_atlas.comparing.wording import figures, row_name
from confusion_atlas.graphs.metrics import agreement
from confusion_atlas.slices.search import ALL_CLASSES
from confusion_atlas.values.digests import digest
from confusion_atlas.values.errors import AtlasError
from confusion_atlas_app.compared import COMPARED, before_of, classes_in_view, row_of, selected, selecting, verdict_of
from confusion_atlas_app.components import bar, choice, command, link, remark
from confusion_atlas_app.panel import Context, Panel
from confusion_atlas_app.panels.samples import enlarging, image, shown
from confusion_atlas_app.state import SELECTION

MAX_CONCERNS = 12
PAGE_SIZE = 10
TOLERANCES = {
    "0": "none",
    "1%,5%": "1 point, 5 in a part",
    "2%,10%": "2 points, 10 in a part",
    "5%,20%": "5 points, 20 in a part",
}
_KIND_NAMES = {"classes": "Class", "slices": "Slice", "confusions": "Confusion"}
_REPORT_NAMES = {"html": "HTML", "md": "Markdown", "json": "JSON"}


def _render(context: Context) -> list[Any]:
    try:
        verdict = verdict_of(context)
    except AtlasError:
        return [html.H2("What changed"), remark("This needs two sides that can be compared.")]
    selection = selected(context, verdict.changes)
    return _overview(context, verdict) if selection is None else _selected_row(context, verdict.changes, *selection)


def _overview(context: Context, verdict: Verdict) -> list[Any]:
    changes = verdict.changes
    parts = [html.H2("Worse in"), *_concerns(context, verdict), html.H2("Overall")]
    parts += map(html.P, verdict.details + _agreement(context, changes))
    if changes.aligned.paired:
        parts.append(link("Show all broken and fixed samples", {"vs_row": ["overall"]}, className="link"))
    parts += [html.H2("Report"), *_reports()]
    parts += [html.H2("Rules"), _tolerance(context, changes), html.Ul(list(map(_rule, verdict.rules)), id="rules")]
    return [*parts, html.H2("Method"), *map(remark, all_notes(changes))]


def _concerns(context: Context, verdict: Verdict) -> list[Any]:
    changes, concerns = verdict.changes, verdict.concerns
    if classes := classes_in_view(context, changes):
        in_view = {*classes, ALL_CLASSES}
        concerns = [concern for concern in concerns if tables.class_of(concern.kind, concern.row) in in_view]
    parts = [_concern(changes, concern) for concern in concerns[:MAX_CONCERNS]]
    if len(concerns) > MAX_CONCERNS:
        parts.append(remark(f"And {len(concerns) - MAX_CONCERNS:,} more, in the tables."))
    if not concerns and changes.aligned.counted:
        parts.append(remark("No single class in view is clearly worse."))
    return parts


def _concern(changes: Changes, concern: Concern) -> html.Button:
    kind = html.Small(f"{_KIND_NAMES[concern.kind]} · {concern.status}")
    tone = "bad" if concern.status == REGRESSION else "wary"
    parts = [kind, html.B(concern.name), html.Span(figures(concern.row))]
    return link(parts, selecting(changes, concern.kind, concern.row), className=f"finding concern {tone}")


def _agreement(context: Context, changes: Changes) -> list[str]:
    """A sentence on how alike the two sides' communities are, where they have any."""
    if context.run.has_few_classes:
        return []
    aligned = changes.aligned
    run, key = before_of(context) or (context.plain_run, context.key)
    before, after = np.full((2, len(aligned.classes)), -1)
    before[aligned.before[0].common_class] = run.under(context.state.detection).views.partition(key).community
    after[aligned.after[0].common_class] = context.run.views.partition(context.key).community
    score = agreement(after, before)
    return [] if score is None else [f"The communities agree to {score:.2f} (AMI: 1 is identical, 0 is chance)."]


def _tolerance(context: Context, changes: Changes) -> html.Div:
    offered = (text for text in TOLERANCES if Tolerance.of(text) == changes.policy.tolerance)
    chosen = next(offered, context.state.tolerance)
    return bar("Tolerance", choice({chosen: str(chosen)} | TOLERANCES, chosen, "tolerance", "Tolerance"))


def _rule(rule: Rule) -> html.Li:
    parts = [html.B(rule.result), html.Div([rule.requirement, html.Span(rule.finding)])]
    return html.Li(parts, className="plain" if rule.passed else "bad")


def _reports() -> list[Any]:
    def button(title: str, name: str, file_format: str, extras: tuple[str, ...] = ()) -> html.Button:
        return command(
            title, "export", {"what": "report", "format": file_format, "extras": extras}, id=f"report-{name}"
        )

    return [
        bar(*(button(title, file_format, file_format) for file_format, title in _REPORT_NAMES.items())),
        remark("These hold counts and the names of classes and slices, and nothing of any single sample."),
        bar(button("HTML with samples", "samples", "html", FORMATS[".html"])),
        remark("This also holds the ids, texts and images of broken and fixed samples."),
    ]


def _selected_row(context: Context, changes: Changes, kind: str, keys: dict[str, Any]) -> list[Any]:
    title = "All classes" if kind == "overall" else row_name(kind, keys, changes.aligned.labels)
    row = dict(changes.overall) if kind == "overall" else row_of(getattr(changes, kind), keys)
    close = link("×", {"node": None, "edge": None, "vs_row": []}, className="quiet", title="Back to the overview")
    parts = [html.Div([html.H3(title), close], className="heading")]
    if row is None:
        return [*parts, remark("This comparison has no such row.")]
    q = "" if np.isnan(row["q"]) else f"; q = {row['q']:.2g}"
    parts.append(html.P(figures(row) + q, id="row-figures"))
    if not changes.aligned.paired:
        return [*parts, remark("The samples are not paired, so none can be called broken or fixed.")]

    broken, fixed = broken_and_fixed(changes, keys)
    parts.append(remark(f"{len(broken):,} broken, {len(fixed):,} fixed"))
    headings = ("Newly taken for it", "No longer taken for it") if kind == "confusions" else ("Broken", "Fixed")
    subject = digest(title, broken, fixed)[:6]
    starts = _page_starts(context.state.vs_page, subject)
    for name, heading, pairs in zip(("broken", "fixed"), headings, (broken, fixed), strict=True):
        parts.append(html.H2(f"{heading}: {len(pairs):,}"))
        if len(pairs) > PAGE_SIZE:
            parts.append(_pager(starts, name, len(pairs), subject))
        page = pairs[starts[name] : starts[name] + PAGE_SIZE]
        parts.append(html.Div(_samples(context, changes, page), id=name))
    return parts


def _page_starts(vs_page: str, subject: str) -> dict[str, int]:
    """The first broken and the first fixed sample to show. A page that was turned on another row does not count."""
    *numbers, paged_subject = vs_page.split(" ")
    if paged_subject != subject or len(numbers) != 2 or not all(number.isdecimal() for number in numbers):
        return {"broken": 0, "fixed": 0}
    return {"broken": int(numbers[0]), "fixed": int(numbers[1])}


def _pager(starts: dict[str, int], name: str, total: int, subject: str) -> html.Div:
    def button(text: str, start: int) -> html.Button:
        turned = starts | {name: start}
        change = {"vs_page": f"{turned['broken']} {turned['fixed']} {subject}"}
        return link(text, change, disabled=not 0 <= start < total)

    start = starts[name]
    position = f"{start + 1:,} to {min(start + PAGE_SIZE, total):,}"
    return bar(button("Previous", start - PAGE_SIZE), position, button("Next", start + PAGE_SIZE))


def _samples(context: Context, changes: Changes, pairs: np.ndarray) -> list[html.Button]:
    rows = changes.aligned.after[0].rows[pairs].tolist()
    return [
        link(_sample(flip), enlarging(context.key.split, row), title=flip.id, className="flip")
        for flip, row in zip(flips(changes, pairs), rows, strict=True)
    ]


def _sample(flip: Flip) -> Any:
    definitions = []
    for term, text in (("Label", flip.true), ("Before", flip.before), ("After", flip.after)):
        definitions += [html.Dt(term), html.Dd(text)]
    if flip.jpeg:
        return [image(flip.jpeg), html.Dl(definitions)]
    return html.Div([html.P(shown(flip.text or flip.id)), html.Dl(definitions)])


PANEL = Panel(
    inputs=(*COMPARED, *SELECTION, "vs_row", "vs_page"),
    render=_render,
    news=("revision", "runs"),
    when={"tab": ["compare"]},
)
