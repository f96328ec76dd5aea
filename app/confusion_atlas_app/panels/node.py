"""The evidence for one class."""

from typing import Any

import numpy as np
from dash import html

from confusion_atlas.taxonomy.stored import coactivation_of
from confusion_atlas.values.frames import OUTPUT, Confusions, FrameKey
from confusion_atlas.views.samples import Filter, has_samples
from confusion_atlas.views.statistics import stabilities
from confusion_atlas.views.viewed_run import ViewedRun
from confusion_atlas_app.components import bar, grid, heading, link, remark
from confusion_atlas_app.panel import Context, Panel
from confusion_atlas_app.panels.edge import over_training
from confusion_atlas_app.panels.samples import gallery
from confusion_atlas_app.state import DETECTION, FRAME, SELECTION

MOST_LISTED = 5
SAMPLES_SHOWN = 8
HUB_RATIO = 2
NEURONS_PER_LAYER = 3


def _render(context: Context) -> list[Any]:
    run, key, state, (index,) = context.run, context.key, context.state, context.selection
    cells = run.confusions(key)
    made, drawn = cells.errors & (cells.true == index), cells.errors & (cells.predicted == index)
    sides = [
        [
            html.H2("It is taken for"),
            _shares(run, cells, made, cells.predicted, "taken-for"),
            *_examples(run, key, "Its mistakes", Filter(index, None, "wrong"), made.any(), "mistakes"),
        ],
        [
            html.H2("Taken for it"),
            _shares(run, cells, drawn, cells.true, "taken-for-it"),
            *_examples(run, key, "The errors that it draws", Filter(None, index, "wrong"), drawn.any(), "drawn"),
        ],
    ]
    if cells.count[drawn].sum() > HUB_RATIO * cells.count[made].sum():
        sides.reverse()
    sides.append(_examples(run, key, "Correct", Filter(index, index), bool(cells.correct[index]), "correct"))
    only = sorted(set(state.only) ^ {index})
    return [
        heading(run.classes[index], run.name_of(key)),
        html.P(_summary(run, key, index)),
        bar(
            link(
                "Neighbourhood alone",
                {"around": None if state.around == index else index},
                className="chip",
                id="alone",
                **{"aria-pressed": str(state.around == index).lower()},
            ),
            link(
                "Unpick" if index in state.only else "Pick",
                {"only": only},
                className="chip",
                title="View only the picked classes",
            ),
        ),
        *(part for side in sides for part in side),
        *over_training(context, "Error rate over training", index, None),
        *_neurons(run, key.epoch, index),
    ]


def _examples(run: ViewedRun, key: FrameKey, title: str, wanted: Filter, exist: Any, name: str) -> list[Any]:
    return gallery(run, key, title, wanted, SAMPLES_SHOWN, name) if exist and has_samples(run.default, key) else []


def _summary(run: ViewedRun, key: FrameKey, index: int) -> str:
    cells, view = run.confusions(key), run.views.partition(key)
    samples = cells.support[index]
    of = f" of {samples:.0f} samples" if cells.counted else ""
    parts = [f"{cells.correct[index] / samples:.0%}{of} correct." if samples else "It has no samples in this split."]
    if run.train_counts is not None:
        parts.append(f"{run.train_counts[index]:,} in training.")
    for community in (
        found for found in view.communities if found.id == view.community[index] and not run.has_few_classes
    ):
        shares = stabilities(run, key, wait=False)
        firm = "" if shares is None or np.isnan(shares[index]) else f", in {shares[index]:.0%} of resamples"
        parts.append(f"Community: {run.community_name(community)}{firm}.")
    return " ".join(
        parts + [f"{name}: {groups[index]}." for name, groups in run.manifest.groupings.items() if groups[index]][:1]
    )


def _shares(run: ViewedRun, cells: Confusions, chosen: np.ndarray, other: np.ndarray, name: str) -> html.Div:
    rates, found = cells.count / cells.support[cells.true], np.flatnonzero(chosen)
    found = found[np.argsort(-rates[found], kind="stable")]
    rows: list[Any] = [
        link(
            [
                html.Span(run.labels[other[at]]),
                html.Small((f"{cells.count[at]} · " if cells.counted else "") + f"{rates[at]:.0%}"),
            ],
            {"edge": [int(cells.true[at]), int(cells.predicted[at])]},
            className="share",
            style={"--share": f"{rates[at] / max(rates[found[0]], 0.2):.0%}"},
        )
        for at in found[:MOST_LISTED]
    ]
    if len(rest := found[MOST_LISTED:]):
        rows.append(remark(f"and {len(rest)} more" + f", {cells.count[rest].sum()}× in all" * cells.counted))
    return html.Div(rows or remark("Nothing."), className=name)


def _neurons(run: ViewedRun, epoch: int, index: int) -> list[Any]:
    coactivation = coactivation_of(run, epoch)
    if coactivation is None:
        return []
    row, rows = coactivation.row(coactivation.outputs[index]), []
    for layer, own in zip(
        coactivation.layers, np.split(row, np.cumsum(list(coactivation.layers.values()))), strict=False
    ):
        best = [at for at in np.argsort(-own, kind="stable")[:NEURONS_PER_LAYER] if own[at]]
        rows.append(
            [
                layer,
                ", ".join(f"{run.labels[at] if layer == OUTPUT else f'#{at}'} ({own[at]:.2f})" for at in best)
                or "none",
            ]
        )
    return [
        html.H2("Most co-activated neurons"),
        html.Div(grid(["Layer", "Channel (Spearman's ρ)"], rows), className="neurons"),
    ]


PANEL = Panel(
    when={"node": "set"},
    inputs=(*FRAME, *DETECTION, *SELECTION, "around", "only", "theme"),
    news=("revision", "measured"),
    render=_render,
)
