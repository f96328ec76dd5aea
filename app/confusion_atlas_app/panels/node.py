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
"""A class that draws this many times the errors that it makes shows those that it draws first."""
NEURONS_PER_LAYER = 3


def _render(context: Context) -> list[Any]:
    run = context.run
    key = context.key
    state = context.state
    [index] = context.selection
    cells = run.confusions(key)
    made = cells.errors & (cells.true == index)
    drawn = cells.errors & (cells.predicted == index)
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
    """The class's recall, size, community and first group, in sentences."""
    cells = run.confusions(key)
    partition = run.views.partition(key)
    samples = cells.support[index]
    of = f" of {samples:.0f} samples" if cells.counted else ""
    parts = [f"{cells.correct[index] / samples:.0%}{of} correct." if samples else "It has no samples in this split."]
    if run.train_counts is not None:
        parts.append(f"{run.train_counts[index]:,} in training.")
    community = partition.successor([index])
    if community is not None and not run.has_few_classes:
        stability = stabilities(run, key, wait=False)
        share = np.nan if stability is None else stability[index]
        resamples = "" if np.isnan(share) else f", in {share:.0%} of resamples"
        parts.append(f"Community: {run.community_name(community)}{resamples}.")
    groups = [f"{name}: {grouping[index]}." for name, grouping in run.manifest.groupings.items() if grouping[index]]
    return " ".join(parts + groups[:1])


def _shares(run: ViewedRun, cells: Confusions, chosen: np.ndarray, other: np.ndarray, name: str) -> html.Div:
    """A bar for each of the commonest ``chosen`` cells, named after its ``other`` class."""
    rates = cells.count / cells.support[cells.true]
    ranked = np.flatnonzero(chosen)
    ranked = ranked[np.argsort(-rates[ranked], kind="stable")]
    rows: list[Any] = []
    for cell in ranked[:MOST_LISTED]:
        count = f"{cells.count[cell]} · " if cells.counted else ""
        words = [html.Span(run.labels[other[cell]]), html.Small(f"{count}{rates[cell]:.0%}")]
        edge = [int(cells.true[cell]), int(cells.predicted[cell])]
        length = rates[cell] / max(rates[ranked[0]], 0.2)
        rows.append(link(words, {"edge": edge}, className="share", style={"--share": f"{length:.0%}"}))
    rest = ranked[MOST_LISTED:]
    if len(rest):
        total = f", {cells.count[rest].sum()}× in all" if cells.counted else ""
        rows.append(remark(f"and {len(rest)} more{total}"))
    return html.Div(rows or remark("Nothing."), className=name)


def _neurons(run: ViewedRun, epoch: int, index: int) -> list[Any]:
    """For each layer, the neurons whose activity goes most with the class's output neuron."""
    coactivation = coactivation_of(run, epoch)
    if coactivation is None:
        return []
    layer_ends = np.cumsum(list(coactivation.layers.values()))
    by_layer = np.split(coactivation.row(coactivation.outputs[index]), layer_ends[:-1])
    rows = []
    for layer, correlations in zip(coactivation.layers, by_layer, strict=True):
        entries = []
        for neuron in np.argsort(-correlations, kind="stable")[:NEURONS_PER_LAYER]:
            if correlations[neuron]:
                name = run.labels[neuron] if layer == OUTPUT else f"#{neuron}"
                entries.append(f"{name} ({correlations[neuron]:.2f})")
        rows.append([layer, ", ".join(entries) or "none"])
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
