"""One sample, enlarged."""

from typing import Any

import numpy as np
from dash import html

from confusion_atlas.figures.samples import history_grid
from confusion_atlas.values.errors import AtlasError
from confusion_atlas.values.frames import FrameKey
from confusion_atlas.views import samples
from confusion_atlas.views.samples import OWN_COLUMNS
from confusion_atlas.views.viewed_run import Slice, ViewedRun
from confusion_atlas_app.components import grid, heading, link, plot, remark
from confusion_atlas_app.panel import Context, Panel
from confusion_atlas_app.panels.samples import image, preview, shown, sure
from confusion_atlas_app.state import FRAME

NEIGHBOURS = 8
LONGEST_TEXT = 4000


def _render(context: Context) -> list[Any]:
    run, (split, _, number) = context.plain_run, (context.state.sample or "").rpartition(":")
    key = context.key if split == context.key.split else samples.nearest_key(run, context.key, split)
    if key is None or not number.isdecimal() or int(number) >= len(samples.predictions(run, key).true):
        raise AtlasError("The run has no prediction for that sample in this frame. Press Escape.")
    row, said = int(number), samples.predictions(run, key)
    own, jpeg = _stored(run, key, row)
    true, predicted = int(said.true[row]), int(said.predicted[row])
    verdict = link(run.labels[predicted], {"edge": [true, predicted], "sample": None}, className="link wrong")
    return [
        heading(shown(own["sample"]), run.name_of(key), {"sample": None}),
        *([html.Div(image(jpeg), className="enlarged")] if jpeg else []),
        *([html.Blockquote(shown(own["text"], LONGEST_TEXT))] if "text" in own else []),
        html.P(
            [
                "Labelled ",
                link(run.labels[true], {"node": true, "sample": None}, className="link"),
                *([", and predicted so"] if true == predicted else [", and taken for ", verdict]),
                f" ({sure(own['confidence'])})." if sure(own["confidence"]) else ".",
            ]
        ),
        *_top_classes(run, key, row, true),
        *_history(context, key, row, true),
        *_columns(own),
        html.H2("Nearest training samples"),
        *_neighbours(run, key, row),
    ]


def _stored(run: ViewedRun, key: FrameKey, row: int) -> tuple[dict[str, Any], bytes | None]:
    rows = np.array([row])
    return samples.sample_rows(run, key, rows).to_dict("records")[0], samples.thumbnails(run, key.split, rows)[0]


def _top_classes(run: ViewedRun, key: FrameKey, row: int, true: int) -> list[Any]:
    """A probe keeps only its first choice, so these are the model's own."""
    output = samples.nearest_key(run, run.find(key.epoch), key.split)
    scored = next((own for own in (key, output) if own and samples.scores_of(run, own)), None)
    if scored is None or (scores := samples.scores_of(run, scored)) is None:
        return []
    shares = dict(zip(scores.top[row].tolist(), scores.probability[row].tolist(), strict=True)) | {
        true: scores.own[row]
    }
    bars = [
        html.Div(
            [
                html.Span(f"{run.labels[index]} (its label)" if index == true else run.labels[index]),
                html.Small(f"{share:.1%}"),
            ],
            className="share",
            style={"--share": f"{share:.0%}"},
        )
        for index, share in shares.items()
    ]
    title = "Top classes" if scored == key else "Top classes of the model's output"
    return [html.H2(title), html.Div(bars, id="top-classes")]


def _history(context: Context, key: FrameKey, row: int, true: int) -> list[Any]:
    run = context.plain_run
    predicted = samples.history(run, key, context.lam, row)
    if len(predicted) < 2:
        return []
    figure = history_grid(run, predicted, true, context.theme)
    return [html.H2(f"By layer and {run.time_axis}"), plot(figure, f"{figure['layout']['height']}px")]


def _columns(own: dict[str, Any]) -> list[Any]:
    def cell(name: str, value: Any) -> Any:
        if not isinstance(value, str | int) or not str(value).strip():
            return shown(value)
        view = {"slice": str(Slice(name, str(value).strip()))}
        return link(shown(value), view, className="link", title="Only the samples with this value")

    rows = [[name, cell(name, value)] for name, value in own.items() if name not in OWN_COLUMNS]
    return [html.H2("Metadata"), html.Div(grid([], rows), id="sample-metadata")] if rows else []


def _neighbours(run: ViewedRun, key: FrameKey, row: int) -> list[Any]:
    try:
        found = samples.nearest_training_samples(run, key.split, row, NEIGHBOURS)
    except AtlasError as error:
        return [remark(str(error))]
    items = []
    for split, other, similarity in found:
        if theirs := samples.nearest_key(run, run.find(), split):
            own, jpeg = _stored(run, theirs, other)
            label = run.labels[samples.predictions(run, theirs).true[other]]
            item = preview(split, other, own, jpeg, f"{label}, {similarity:.2f}")
            items.append(html.Figure([item, html.Figcaption(label)]) if jpeg else item)
    return [
        html.Div(items, className="samples large", id="neighbours"),
        remark(f"With their labels. By cosine similarity in the deepest features of the newest {run.time_axis}."),
    ]


PANEL = Panel(when={"sample": "set"}, inputs=(*FRAME, "sample", "theme"), render=_render)
