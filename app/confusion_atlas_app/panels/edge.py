"""The evidence for one confusion."""

from typing import Any

import numpy as np
from dash import html

from confusion_atlas.figures.timelines import course
from confusion_atlas.graphs.significance import LEVEL, edge_tests, wilson
from confusion_atlas.results.evidence import samples_in
from confusion_atlas.results.viewed_run import ViewedRun
from confusion_atlas.values.frames import Confusions, FrameKey
from confusion_atlas_app.components import bar, heading, link, plot, remark
from confusion_atlas_app.library import Library
from confusion_atlas_app.panel import Context, Panel
from confusion_atlas_app.panels import experiment
from confusion_atlas_app.panels.samples import gallery
from confusion_atlas_app.state import FRAME

MISTAKES_SHOWN = 24
CORRECT_SHOWN = 6


def _render(context: Context) -> list[Any]:
    library, run, key, (true, predicted) = context.library, context.plain_run, context.key, context.selection
    cells, (first, second) = run.confusions(key), (run.labels[true], run.labels[predicted])
    back = cells.cell(predicted, true) / max(cells.support[predicted], 1e-9)
    return [
        heading(f"{first} → {second}", str(key)),
        *_numbers(cells, true, predicted),
        bar(
            link(f"Reverse: {back:.1%}", {"edge": [predicted, true]}, className="chip"),
            *(link(run.labels[index], {"node": index}, className="chip") for index in (true, predicted)),
        ),
        *_evidence(library, run, key, true, predicted),
        *over_training(context, "Over epochs and layers", true, predicted),
        *experiment.section(context, true, predicted),
    ]


def over_training(context: Context, title: str, true: int, predicted: int | None) -> list[Any]:
    run = context.plain_run
    if len(run.headers) < 2:
        return []
    return [html.H2(title), plot(course(run, context.key, context.lam, true, predicted, context.theme), "120px")]


def _numbers(cells: Confusions, true: int, predicted: int) -> list[html.P]:
    count, samples = cells.cell(true, predicted), cells.support[true]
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
        lines.append(
            remark(f"That is {verdict} than the {tests.expected[at]:.1f} expected from the classes' totals ({q}).")
        )
    return lines


def _evidence(library: Library, run: ViewedRun, key: FrameKey, true: int, predicted: int) -> list[Any]:
    found = samples_in(
        run,
        key,
        [
            (true, predicted, MISTAKES_SHOWN),
            (true, true, CORRECT_SHOWN),
            (predicted, predicted, CORRECT_SHOWN),
        ],
    )
    if found is None:
        return [remark("This run holds only totals, so there are no samples to show.")]
    order = ", most confident first" if found[0] and found[0][0].confidence is not None else ""
    parts: list[Any] = [html.H2(f"The mistakes{order}"), gallery(found[0], "mistakes")]
    if any(sample.jpeg or sample.text for samples in found for sample in samples):
        for index, samples in zip((true, predicted), found[1:], strict=True):
            parts += [html.H2(f"Correct: {run.labels[index]}"), gallery(samples, "correct")]
    else:
        where = "RUN" if library.read_only else run.path
        parts.append(remark("To see the images: ", html.Code(f"confusion-atlas attach {where} --data FOLDER")))
    return parts


PANEL = Panel(
    when={"edge": "set"},
    inputs=(*FRAME, "edge", "change", "experiment", "theme"),
    news=("revision", "finished"),
    render=_render,
)
