"""Why one class is taken for another, and how much of all the error each cause accounts for."""

from typing import Any

import numpy as np
from dash import html

from confusion_atlas.causes import stored as causes
from confusion_atlas.causes.colours import BY_CAUSE, CAUSE_COLOURS
from confusion_atlas.causes.figures import cause_chart
from confusion_atlas.causes.results import TITLES, Causes, Diagnosis, Explanation
from confusion_atlas.causes.stored import CAUSES
from confusion_atlas.figures.style import go_to
from confusion_atlas.jobs.analyses import jobs_of
from confusion_atlas.views import samples
from confusion_atlas.views.samples import Filter
from confusion_atlas.views.viewed_run import ViewedRun
from confusion_atlas_app.components import bar, command, link, plot, remark, term, warning
from confusion_atlas_app.panel import Context
from confusion_atlas_app.panels.samples import browsing, examples

EXAMPLES = 4


def section(context: Context, true: int, predicted: int) -> list[Any]:
    """The top of an edge's panel."""
    run = context.plain_run
    if reason := causes.obstacle(run):
        return [remark(reason)]
    found = CAUSES.latest(run)
    diagnosis = found.of(true, predicted) if found else None
    if found is None or diagnosis is None:
        return [html.Div(_offer(context, (true, predicted), "Find the cause"), className="cause")]
    first, *others = diagnosis.explanations
    parts = [_card(context, found, diagnosis, first)]
    for explanation in others:
        lead = "Also" if explanation.credited >= explanation.share / 2 else "The same errors also fit"
        title = html.Summary(f"{lead}: {TITLES[explanation.cause].lower()} ({explanation.share:.0%})")
        parts.append(html.Details([title, _card(context, found, diagnosis, explanation)], className="other-cause"))
    parts += map(remark, causes.untested_in_words(diagnosis))
    if found.key != context.key or context.state.slice:
        there = go_to(found.key, slice=None)
        parts.append(remark("That is of all samples in ", link(run.name_of(found.key), there, className="link"), "."))
    return parts + ([] if CAUSES.current(run) else _offer(context, (true, predicted), "Test again"))


def _offer(context: Context, edge: tuple[int, int] | None, title: str) -> list[Any]:
    run, library = context.plain_run, context.library
    if library.read_only:
        return [remark("No newer causes are stored for this, and a read-only server tests none.")]
    jobs = [job for job in jobs_of(run, CAUSES.name) if getattr(job.spec, "edge", None) in (None, edge)]
    if any(job.active for job in jobs):
        return [html.P("Testing the causes…", className="muted pending")]
    why = "The run has changed since." if title == "Test again" else "No cause has been tested for this yet."
    failed = [warning(jobs[-1].message)] if jobs and jobs[-1].state == "failed" else []
    return [*failed, bar(remark(why), command(title, "work", {"job": "causes", "edge": edge}, id="find-cause"))]


def _card(context: Context, found: Causes, diagnosis: Diagnosis, explanation: Explanation) -> html.Div:
    run, known = context.plain_run, explanation.cause != "unknown"
    share = html.Span(f"explains {explanation.share:.0%} of {diagnosis.errors:,} errors") if known else None
    parts = [
        html.Div([html.B(TITLES[explanation.cause]), share], className="verdict"),
        html.P(explanation.text, className="answer"),
    ]
    if explanation.inside and samples.has_content(run, found.key.split):
        parts.append(_beside(run, found, explanation))
    elif explanation.chart:
        figure = cause_chart(run, explanation.chart, explanation.cause, context.theme)
        parts += [html.Small(explanation.chart.title), plot(figure, f"{figure['layout']['height']}px")]
    if explanation.traits:
        parts.append(html.P(explanation.traits, className="traits"))
    if known:
        parts.append(html.P([html.B(explanation.advice), *_action(found, diagnosis, explanation)], className="advice"))
        tried = (
            [
                html.P(explanation.remedy.text, className="remedy"),
                remark(f"{explanation.remedy.scope} {causes.ESTIMATE}"),
            ]
            if explanation.remedy
            else []
        )
        q = "q < 0.001" if (explanation.q or 0) < 0.001 else f"q = {explanation.q:.2g}"
        parts += [
            *tried,
            html.Details([html.Summary(f"Evidence ({q})"), remark(explanation.evidence, " ", term("What is q?", "q"))]),
        ]
    return html.Div(
        parts,
        className="cause",
        style={"--cause": CAUSE_COLOURS[context.theme][explanation.cause]},
        **{"data-cause": explanation.cause},
    )


def _browse(found: Causes, diagnosis: Diagnosis, **more: Any) -> str:
    return go_to(found.key, **{**browsing(Filter(diagnosis.true)), "slice": None, **more})


def _beside(run: ViewedRun, found: Causes, explanation: Explanation) -> html.Div:
    sides = {"The subgroup": explanation.inside, "The rest": explanation.outside}
    columns = [
        html.Div([html.Small(title), examples(run, found.key, np.array(rows[:EXAMPLES]))])
        for title, rows in sides.items()
    ]
    return html.Div(columns, className="beside")


def _action(found: Causes, diagnosis: Diagnosis, explanation: Explanation) -> list[Any]:
    edge, look = [diagnosis.true, diagnosis.predicted], {"className": "link"}
    if explanation.cause == "same_class":
        wanted = {"what": "mapping", "format": "json"}
        return [" ", command("Save the mapping", "export", wanted, id="save-mapping", **look)]
    if explanation.suspects:
        review = {"tab": "review", "review": "labels", "review_pair": explanation.suspects}
        return [" ", link("Open the list", review, id="open-suspects", **look)]
    if explanation.slice:
        return [
            " ",
            link("Open its samples", _browse(found, diagnosis, slice=explanation.slice), id="open-slice", **look),
        ]
    if explanation.inside:
        there = _browse(found, diagnosis, subgroup=edge)
        return [" ", link(f"Open all {len(explanation.inside):,}", there, id="open-subgroup", **look)]
    return []


def any_is_known(run: ViewedRun) -> bool:
    """Whether a cause has been found for any confusion."""
    latest = CAUSES.latest(run)
    return latest is not None and any(cause != "unknown" for cause in latest.shares())


def summary(context: Context) -> list[Any]:
    """For the findings' panel."""
    run = context.plain_run
    if reason := causes.obstacle(run):
        return [remark(reason)]
    if (found := CAUSES.latest(run)) is None:
        return [html.H2("Why it errs"), *_offer(context, None, "Find the causes")]
    if not found.errors:
        return []
    shares, colours = found.shares(), CAUSE_COLOURS[context.theme]
    examined = sum(shares.values())
    colouring = link(
        "Colour the graph", go_to(found.key, tab="graph", colour=BY_CAUSE), className="link", id="by-cause"
    )
    strip = [
        html.I(style={"flex": share, "background": colours[cause]}, title=TITLES[cause])
        for cause, share in shares.items()
    ]
    rows = []
    for cause, share in sorted(shares.items(), key=lambda item: (item[0] == "unknown", -item[1])):
        leading = [each for each in found.diagnoses if each.cause == cause]
        among = [each for each in found.diagnoses if cause in (explanation.cause for explanation in each.explanations)]
        first = (leading or among or found.diagnoses)[0]
        key = [html.I(className="arrow", style={"background": colours[cause]}), html.Span(TITLES[cause])]
        there = go_to(found.key, edge=[first.true, first.predicted], slice=None)
        rows.append(
            link([*key, html.Small(f"{share:.1%}")], there, className="legend-row", title="Open the weightiest")
        )
    lacking = [each for each in found.diagnoses if each.untested]
    return [
        html.H2(["Why it errs", colouring], className="split"),
        html.Div([html.Div(strip, className="strip"), *rows], id="cause-summary"),
        remark(
            f"Shares of all {found.errors:,} errors in {run.name_of(found.key)}. "
            f"The {len(found.diagnoses)} confusions that were examined hold {examined:.0%} of them. "
            "The rest are not counted here, whatever their cause.",
            f" For {len(lacking)}, not every cause could be tested." * bool(lacking),
        ),
        *([] if CAUSES.current(run) else _offer(context, None, "Test again")),
    ]
