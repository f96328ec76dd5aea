"""What to do next. It uses only plain elements, so that the exported page can write the same ones out."""

from collections.abc import Callable
from typing import Any
from urllib.parse import quote

from dash import html

from confusion_atlas.jobs.analyses import jobs_of
from confusion_atlas.plan.pictures import curve_svg
from confusion_atlas.plan.ranking import metric_of, plan_of
from confusion_atlas.plan.results import METRIC_NAMES, Curve, Plan, Step
from confusion_atlas.plan.stored import CHECKS, has_model
from confusion_atlas.plan.tables import NOT_YET
from confusion_atlas.views.stakes import Metric
from confusion_atlas.views.viewed_run import ViewedRun
from confusion_atlas_app.components import link, remark, warning
from confusion_atlas_app.links import view_of
from confusion_atlas_app.panel import Context

SWITCH: dict[Metric, str] = {"accuracy": "Accuracy", "balanced_accuracy": "Balanced"}


def section(context: Context) -> list[Any]:
    """The top of the findings' panel."""
    run = context.plain_run
    if not run.records or not has_model(run):
        return []
    metric = context.state.rank_by or metric_of(run)
    parts = [plan_block(run, metric, lambda step: link(step.link, view_of(step), className="link"))]
    if CHECKS.is_due(run) and CHECKS.latest(run) is None:
        is_queued = any(job.active for job in jobs_of(run))
        checking = html.P("Checking the labels and the slices, which may add steps…", className="muted pending")
        parts.append(checking if is_queued else remark(NOT_YET))
    return parts


def plan_block(run: ViewedRun, metric: Metric, way_to_samples: Callable[[Step], Any]) -> html.Div:
    """The plan by that metric. ``way_to_samples`` gives the element that leads to a step's samples."""
    plan = plan_of(run, metric)
    switch = [
        link(title, {"rank_by": choice}, className="chip", title=f"Rank by {METRIC_NAMES[choice]}", **pressed)
        for choice, title in SWITCH.items()
        for pressed in [{"aria-pressed": "true" if choice == metric else "false"}]
    ]
    scale = max((step.gain.high for step in plan.steps), default=0) or 1
    steps = [_step(run, step, scale, way_to_samples(step), is_open=step is plan.steps[0]) for step in plan.steps]
    return html.Div(
        [
            html.Div([html.H2("What to do next"), html.Span(switch)], className="plan-head"),
            *map(warning, plan.caveats),
            html.Div(steps, className="plan-steps"),
            *_remainder(plan),
        ],
        className="plan",
        **{"data-metric": metric},
    )


def _remainder(plan: Plan) -> list[Any]:
    """Why other actions are not listed. Without any step, the first reason stands in the open."""
    reasons = [*plan.dismissed, *plan.lacks]
    parts = []
    if not plan.steps and reasons:
        parts.append(remark(*reasons[:1]))
        reasons = reasons[1:]
    if reasons:
        title = "Why nothing else is advised" if plan.steps else "Why nothing is advised"
        parts.append(html.Details([html.Summary(title), *map(remark, reasons)], className="plan-rest"))
    return parts


def _step(run: ViewedRun, step: Step, scale: float, way_to_samples: Any, is_open: bool) -> html.Details:
    gain = step.gain
    figure, reach = gain.in_words()
    low = max(gain.low, 0)
    interval = html.I(style={"left": f"{low / scale:.1%}", "width": f"{(gain.high - low) / scale:.1%}"})
    mark = html.U(style={"left": f"{gain.value / scale:.1%}"})
    gauge = html.Span([interval, mark] if gain.has_interval else [interval], className="gauge")
    summary = html.Summary([html.B(step.title), gauge, html.Strong(figure), html.Small(reach)])
    picture = _curve(run, step.curve) if step.curve else _bars(step)
    return html.Details(
        [summary, picture, html.P(step.text), way_to_samples],
        open=is_open,
        className="plan-step",
        **{"data-action": step.action},
    )


def _curve(run: ViewedRun, curve: Curve) -> html.Div:
    start = f"{run.time_axis} {curve.epochs[0]}"
    course = f"Held out, from {curve.held_out[0]:.0%} in {start} to {curve.held_out[-1]:.0%}"
    ends = [html.Small(f"{curve.training[-1]:.0%} in training")] if curve.training else []
    ends.append(html.Small(f"{curve.held_out[-1]:.0%} held out", className="held-out"))
    return html.Div(
        [
            html.Img(src=f"data:image/svg+xml,{quote(curve_svg(curve))}", alt=course),
            html.Span(ends, className="ends"),
            html.Span(
                [html.Small(f"{start}: {curve.held_out[0]:.0%}"), html.Small(curve.epochs[-1])], className="axis"
            ),
        ],
        className="plan-curve",
    )


def _bars(step: Step) -> html.Div:
    cells = [html.Small(step.measure, className="measure")]
    for name, share in step.bars.items():
        bar = html.Span(html.I(style={"width": f"{share:.1%}"}), className="gauge")
        cells += [html.Small(name, title=name), bar, html.Small(f"{share:.1%}")]
    return html.Div(cells, className="plan-bars")
