"""The frame in view beside another, of this run or of any other."""

from typing import Any

import numpy as np
from dash import html

from confusion_atlas.figures.captions import caption
from confusion_atlas.figures.comparison import Shown, overlaid
from confusion_atlas.graphs.significance import LEVEL
from confusion_atlas.results.comparison import Comparison, compare, counterpart
from confusion_atlas.values.errors import AtlasError
from confusion_atlas_app.components import bar, choice, grid, link, plots
from confusion_atlas_app.library import Library
from confusion_atlas_app.panel import Context, Tab
from confusion_atlas_app.state import FRAME, State

MOST_LISTED = 15


def _frames(context: Context) -> tuple[Shown, Shown]:
    """By default a run is compared with its own middle epoch, and another run with its most similar frame."""
    run, key, view = context.plain_run, context.key, context.state
    other = context.library.open(view.vs_run or view.run)
    epochs = list(other.headers)
    epoch = (
        epochs[(len(epochs) - 1) // 2]
        if other is run
        else key.epoch
        if key.epoch < max(run.headers)
        else max(epochs, default=0)
    )
    wanted = key._replace(
        epoch=epoch if view.vs_epoch is None else view.vs_epoch,
        layer=view.vs_layer or key.layer,
        lam=key.lam if view.vs_lam is None else view.vs_lam,
    )
    return (run, key), (other, counterpart(other, wanted))


def comparison_of(context: Context) -> tuple[Comparison, Shown, Shown]:
    library, view = context.library, context.state
    ours, theirs = _frames(context)
    sides = (
        [
            first,
            *((run, counterpart(run, first[1])) for run in map(library.open, seeds) if run is not first[0]),
        ]
        for first, seeds in ((ours, view.seeds), (theirs, view.vs_seeds))
    )
    return compare(*sides), ours, theirs


def _render(context: Context) -> list[Any]:
    library, view = context.library, context.state
    controls = _controls(library, view, _frames(context)[1])
    try:
        comparison, ours, theirs = comparison_of(context)
    except AtlasError as error:
        return [*controls, html.P(str(error), className="warning")]
    found = comparison.changes
    significant = int((found.q <= LEVEL).sum())
    agreement = (
        "cannot be measured"
        if comparison.agreement is None
        else f"is {comparison.agreement:.2f} (AMI: 1 is identical, 0 is chance)"
    )
    was, now = (run.views[key].metrics["balanced_accuracy"] for run, key in (theirs, ours))
    overall = "" if was is None or now is None else f"Balanced accuracy goes from {was:.1%} to {now:.1%}. "
    scope = (
        "The tests use the spread between the training seeds."
        if found.uses_seeds
        else "Significance covers the sampling of images only, not the luck of one training."
    )
    rows = [
        [
            link(
                f"{comparison.classes[true]} → {comparison.classes[predicted]}",
                {"edge": comparison.ours[[true, predicted]].tolist(), "node": None},
                className="link",
            ),
            f"{before:.1%}",
            f"{after:.1%}",
            "no counts" if np.isnan(q) else f"{q:.2g}" + ("" if q <= LEVEL else " (not significant)"),
        ]
        for true, predicted, before, after, q in zip(
            *(part[:MOST_LISTED] for part in (found.true, found.predicted, found.before, found.after, found.q)),
            strict=True,
        )
        if before != after
    ]
    return [
        *controls,
        html.P(
            [
                html.B(f"Significant changes: {significant}"),
                f", among the single confusions of {len(comparison.classes)} shared classes. "
                f"{overall}The communities' agreement {agreement}. {scope}",
            ],
            id="comparison",
        ),
        grid(["Confusion", "Before", "After", "q"], rows),
        plots(*_figures(context), height=210),
    ]


def _controls(library: Library, view: State, theirs: Shown) -> list[Any]:
    (other, key), runs = theirs, list(library.paths())
    lambdas = sorted({own.lam for own in other.records if own.lam is not None})
    seeds = bar(
        "Further seeds of this frame",
        choice(runs, view.seeds, "seeds", "Seeds"),
        "and of the other",
        choice(runs, view.vs_seeds, "vs_seeds", "Seeds of the other"),
    )
    return [
        bar(
            "Compare with",
            choice(runs, view.vs_run or view.run, "vs_run", "Run"),
            choice({epoch: f"epoch {epoch}" for epoch in other.headers}, key.epoch, "vs_epoch", "Epoch"),
            choice(other.layers, key.layer, "vs_layer", "Layer"),
            *([choice({lam: f"λ={lam:g}" for lam in lambdas}, key.lam, "vs_lam", "λ")] if key.lam is not None else []),
            html.Details([html.Summary("Training seeds"), seeds], open=bool(view.seeds or view.vs_seeds)),
        )
    ]


def _figures(context: Context) -> list[Any]:
    return [overlaid(*_frames(context), metric, context.theme) for metric in ("balanced_accuracy", "modularity")]


TAB = Tab(
    name="compare",
    title="Compare",
    inputs=(*FRAME, "theme", "vs_run", "vs_epoch", "vs_layer", "vs_lam", "seeds", "vs_seeds"),
    news=("revision", "runs"),
    render=_render,
    figures=_figures,
    table=lambda context: comparison_of(context)[0].table(),
    caption=lambda context: " against ".join(caption(*side) for side in _frames(context)),
)
