"""The evidence for one confusion."""

from typing import Any

import numpy as np
from dash import html

from confusion_atlas.figures.timelines import course
from confusion_atlas.graphs.significance import LEVEL, edge_tests, wilson
from confusion_atlas.values.frames import Confusions, FrameKey
from confusion_atlas.views.samples import ONLY_TOTALS, Filter, has_content, has_samples
from confusion_atlas.views.viewed_run import ViewedRun
from confusion_atlas_app.components import bar, heading, link, plot, remark, term
from confusion_atlas_app.library import Library
from confusion_atlas_app.panel import Context, Panel
from confusion_atlas_app.panels import causes, experiment, images
from confusion_atlas_app.panels.samples import gallery
from confusion_atlas_app.state import FRAME

MISTAKES_SHOWN = 12
CORRECT_SHOWN = 4


def _render(context: Context) -> list[Any]:
    run = context.sliced
    key = context.key
    true, predicted = context.selection
    cells = run.confusions(key)
    reverse_rate = cells.cell(predicted, true) / max(cells.support[predicted], 1e-9)
    return [
        heading(f"{run.labels[true]} → {run.labels[predicted]}", run.name_of(key)),
        *causes.section(context, true, predicted),
        *_numbers(cells, true, predicted),
        bar(
            link(f"Reverse: {reverse_rate:.1%}", {"edge": [predicted, true]}, className="chip"),
            *(link(run.labels[index], {"node": index}, className="chip") for index in (true, predicted)),
        ),
        *_evidence(context.library, run, key, true, predicted),
        *over_training(context, "Over training, by layer", true, predicted),
        *experiment.section(context, true, predicted),
    ]


def over_training(context: Context, title: str, true: int, predicted: int | None) -> list[Any]:
    run = context.sliced
    if len(run.headers) < 2:
        return []
    return [html.H2(title), plot(course(run, context.key, context.lam, true, predicted, context.theme), "120px")]


def _numbers(cells: Confusions, true: int, predicted: int) -> list[html.P]:
    count = cells.cell(true, predicted)
    samples = cells.support[true]
    if not samples:
        return [remark("The class has no samples in this split.")]
    if not cells.counted:
        return [html.P(f"{count / samples:.1%} of the class. Without counts, there is no interval or test.")]
    low, high = wilson(count, samples)
    lines = [
        html.P(
            [
                html.B(f"{count:.0f} of {samples:.0f} ({count / samples:.1%})"),
                f", 95% interval {low:.1%} to {high:.1%}.",
            ]
        )
    ]
    tests = edge_tests(cells)
    for at in np.flatnonzero((cells.true == true) & (cells.predicted == predicted) & cells.errors):
        verdict = "significantly more" if tests.q[at] <= LEVEL else "not significantly more"
        q = "q < 0.001" if tests.q[at] < 0.001 else f"q = {tests.q[at]:.2g}"
        sentence = f"That is {verdict} than the {tests.expected[at]:.1f} expected from the classes' totals ("
        lines.append(remark(sentence, term(q, "q"), ")."))
    return lines


def _evidence(library: Library, run: ViewedRun, key: FrameKey, true: int, predicted: int) -> list[Any]:
    if not has_samples(run.default, key):
        return [remark(ONLY_TOTALS)]
    parts = gallery(run, key, "The mistakes", Filter(true, predicted), MISTAKES_SHOWN, "mistakes")
    if has_content(run, key.split):
        for index in (true, predicted):
            parts += gallery(run, key, f"Correct: {run.labels[index]}", Filter(index, index), CORRECT_SHOWN, "correct")
    elif run.has_own_ids(key.split) and not images.is_offered(library, run):
        where = "RUN" if library.read_only else run.path
        parts.append(remark("If these are images: ", html.Code(f"confusion-atlas attach {where} --data FOLDER")))
    return parts


PANEL = Panel(
    when={"edge": "set"},
    inputs=(*FRAME, "edge", "change", "experiment", "edited", "theme"),
    news=("revision", "finished"),
    render=_render,
)
