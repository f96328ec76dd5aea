"""Why one class is taken for another, and how much of all the error each cause accounts for."""

from typing import Any

import numpy as np
from dash import html

from confusion_atlas.causes import stored as causes
from confusion_atlas.causes.colours import BY_CAUSE, CAUSE_COLOURS
from confusion_atlas.causes.figures import cause_chart
from confusion_atlas.causes.readings import Account, account_of
from confusion_atlas.causes.results import TESTED_CAUSES, TITLES, Cause, Diagnosis, Explanation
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
MEANINGS: dict[Cause, str] = {
    "not_fitted": "Those not fitted happen in training too.",
    "unknown": "The unknown have no training samples to compare with.",
}


def section(context: Context, true: int, predicted: int) -> list[Any]:
    """The top of an edge's panel."""
    run = context.plain_run
    reason = causes.obstacle(run)
    account = account_of(run)
    diagnosis = account.of(true, predicted) if account else None
    offer = remark(reason) if reason else html.Div(_offer(context, (true, predicted), "Find the cause"))
    if account is None or diagnosis is None or not (diagnosis.examined or diagnosis.errors):
        return [offer]
    first, *others = diagnosis.explanations
    parts = [_card(context, account, diagnosis, first)]
    for explanation in others:
        lead = "Also" if explanation.credited >= explanation.share / 2 else "The same errors also fit"
        title = html.Summary(f"{lead}: {TITLES[explanation.cause].lower()} ({explanation.share:.0%})")
        parts.append(html.Details([title, _card(context, account, diagnosis, explanation)], className="other-cause"))
    if account.key != context.key or context.state.slice:
        there = go_to(account.key, slice=None)
        parts.append(remark("That is of all samples in ", link(run.name_of(account.key), there, className="link"), "."))
    if not diagnosis.examined:
        return [*parts, offer]
    if diagnosis.untested:
        title = html.Summary(f"{len(diagnosis.untested)} of the {len(TESTED_CAUSES)} causes could not be tested")
        parts.append(html.Details([title, *map(remark, causes.untested_in_words(diagnosis))], className="other-cause"))
    return parts + ([] if CAUSES.current(run) else _offer(context, (true, predicted), "Test again"))


def _offer(context: Context, edge: tuple[int, int] | None, title: str) -> list[Any]:
    run = context.plain_run
    if context.library.read_only:
        return [remark("No newer causes are stored for this, and a read-only server tests none.")]
    jobs = [job for job in jobs_of(run, CAUSES.name) if getattr(job.spec, "edge", None) in (None, edge)]
    if any(job.active for job in jobs):
        return [html.P("Testing the causes…", className="muted pending")]
    why = "The run has changed since." if title == "Test again" else "The six causes have not been tested here."
    failed = [warning(jobs[-1].message)] if jobs and jobs[-1].state == "failed" else []
    return [*failed, bar(remark(why), command(title, "work", {"job": "causes", "edge": edge}, id="find-cause"))]


def _card(context: Context, account: Account, diagnosis: Diagnosis, explanation: Explanation) -> html.Div:
    run = context.plain_run
    is_tested = explanation.cause in TESTED_CAUSES
    share = None if explanation.cause == "unknown" else html.Span(diagnosis.part_in_words(explanation.share))
    parts = [
        html.Div([html.B(TITLES[explanation.cause]), share], className="verdict"),
        html.P(explanation.text, className="answer"),
    ]
    chart = explanation.chart if is_tested else account.chart(diagnosis)
    if explanation.inside and samples.has_content(run, account.key.split):
        parts.append(_beside(run, account, explanation))
    elif chart:
        figure = cause_chart(run, chart, explanation.cause, context.theme)
        parts += [html.Small(chart.title), plot(figure, f"{figure['layout']['height']}px")]
    if explanation.traits:
        parts.append(html.P(explanation.traits, className="traits"))
    if explanation.advice:
        untried = "" if explanation.remedy else f" {causes.UNTRIED}"
        advice = [html.B(explanation.advice), untried, *_action(account, diagnosis, explanation)]
        parts.append(html.P(advice, className="advice"))
    if remedy := explanation.remedy:
        parts += [html.P(remedy.text, className="remedy"), remark(f"{remedy.scope} {causes.ESTIMATE}")]
    if explanation.q is not None:
        q = "q < 0.001" if explanation.q < 0.001 else f"q = {explanation.q:.2g}"
        evidence = remark(explanation.evidence, " ", term("What is q?", "q"))
        parts.append(html.Details([html.Summary(f"Evidence ({q})"), evidence]))
    elif explanation.evidence:
        parts.append(remark(explanation.evidence))
    return html.Div(
        parts,
        className="cause",
        style={"--cause": CAUSE_COLOURS[context.theme][explanation.cause]},
        **{"data-cause": explanation.cause},
    )


def _browse(account: Account, diagnosis: Diagnosis, **more: Any) -> str:
    return go_to(account.key, **{**browsing(Filter(diagnosis.true)), "slice": None, **more})


def _beside(run: ViewedRun, account: Account, explanation: Explanation) -> html.Div:
    sides = {"The subgroup": explanation.inside, "The rest": explanation.outside}
    columns = [
        html.Div([html.Small(title), examples(run, account.key, np.array(rows[:EXAMPLES]))])
        for title, rows in sides.items()
    ]
    return html.Div(columns, className="beside")


def _action(account: Account, diagnosis: Diagnosis, explanation: Explanation) -> list[Any]:
    edge = [diagnosis.true, diagnosis.predicted]
    if explanation.cause == "same_class":
        wanted = {"what": "mapping", "format": "json"}
        return [" ", command("Save the mapping", "export", wanted, id="save-mapping", className="link")]
    if explanation.suspects:
        review = {"tab": "review", "review": "labels", "review_pair": explanation.suspects}
        return [" ", link("Open the list", review, id="open-suspects", className="link")]
    if explanation.slice:
        return [
            " ",
            link(
                "Open its samples",
                _browse(account, diagnosis, slice=explanation.slice),
                id="open-slice",
                className="link",
            ),
        ]
    if explanation.inside:
        there = _browse(account, diagnosis, subgroup=edge)
        return [" ", link(f"Open all {len(explanation.inside):,}", there, id="open-subgroup", className="link")]
    return []


def summary(context: Context) -> list[Any]:
    """Each cause's share of all errors, for the findings' panel. It is left out where every one is unknown."""
    run = context.plain_run
    account = account_of(run)
    if account is None:
        return [] if causes.obstacle(run) else [html.H2("Why it errs"), *_offer(context, None, "Find the causes")]
    shares = account.shares
    if not shares.keys() - {"unknown"}:
        return []
    colours = CAUSE_COLOURS[context.theme]
    by_cause = go_to(account.key, tab="graph", colour=BY_CAUSE)
    colouring = link("Colour the graph", by_cause, className="link", id="by-cause") if account.examined else None
    strip = [
        html.I(style={"flex": share, "background": colours[cause]}, title=TITLES[cause])
        for cause, share in shares.items()
    ]
    rows = []
    for cause in sorted(shares, key=lambda cause: (cause == "unknown", -shares[cause])):
        key = [html.I(className="arrow", style={"background": colours[cause]}), html.Span(TITLES[cause])]
        there = go_to(account.key, edge=account.example_of(cause), slice=None)
        share = html.Small(f"{shares[cause]:.1%}")
        rows.append(link([*key, share], there, className="legend-row", title="Open the weightiest"))
    return [
        html.H2(["Why it errs", colouring], className="split"),
        html.Div([html.Div(strip, className="strip"), *rows], id="cause-summary"),
        remark(
            f"Shares of all {account.errors:,} errors.", *(f" {MEANINGS[each]}" for each in MEANINGS if each in shares)
        ),
        *(_offer(context, None, "Test again") if CAUSES.is_due(run) else []),
    ]
