"""The frame in view beside another, of this run or of any other."""

from typing import Any

import numpy as np
from dash import html

from confusion_atlas.figures.comparison import Shown, overlaid, side_by_side
from confusion_atlas.graphs.significance import LEVEL
from confusion_atlas.results.comparison import Comparison, compare, counterpart
from confusion_atlas.values.errors import AtlasError
from confusion_atlas_app.library import Library
from confusion_atlas_app.panels.parts import bar, choice, command, grid, link, plots
from confusion_atlas_app.state import View

MOST_LISTED = 15


def _frames(library: Library, view: View) -> tuple[Shown, Shown]:
    """By default a run is compared with its own middle epoch, and another run with its most similar frame."""
    run, other = library.open(view.run), library.open(view.vs_run or view.run)
    key = view.key_in(run)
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


def comparison_of(library: Library, view: View) -> tuple[Comparison, Shown, Shown]:
    ours, theirs = _frames(library, view)
    sides = (
        [
            first,
            *((run, counterpart(run, first[1])) for run in map(library.open, seeds) if run is not first[0]),
        ]
        for first, seeds in ((ours, view.seeds), (theirs, view.vs_seeds))
    )
    return compare(*sides), ours, theirs


def panel(library: Library, view: View) -> list[Any]:
    controls = _controls(library, view, _frames(library, view)[1])
    try:
        comparison, ours, theirs = comparison_of(library, view)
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
    wanted = {
        "table": "changes",
        "format": "csv",
        **view.model_dump(include={"vs_run", "vs_epoch", "vs_layer", "vs_lam", "seeds", "vs_seeds"}),
    }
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
        plots(*side_by_side(comparison, ours, theirs, view.theme), height=270),
        grid(["Confusion", "Before", "After", "q"], rows),
        bar(command("All changes as CSV", "download", wanted, id="export-changes")),
        plots(
            *(overlaid(ours, theirs, metric, view.theme) for metric in ("balanced_accuracy", "modularity")),
            height=210,
        ),
    ]


def _controls(library: Library, view: View, theirs: Shown) -> list[Any]:
    (other, key), runs = theirs, list(library.paths())
    lambdas = sorted({own.lam for own in other.records if own.lam is not None})
    seeds = bar(
        "Further seeds of this frame",
        choice(runs, view.seeds, "seeds", multiple=True),
        "and of the other",
        choice(runs, view.vs_seeds, "vs_seeds", multiple=True),
    )
    return [
        bar(
            "Compare with",
            choice(runs, view.vs_run or view.run, "vs_run"),
            choice({epoch: f"epoch {epoch}" for epoch in other.headers}, key.epoch, "vs_epoch"),
            choice(other.layers, key.layer, "vs_layer"),
            *([choice({lam: f"λ={lam:g}" for lam in lambdas}, key.lam, "vs_lam")] if key.lam is not None else []),
            html.Details([html.Summary("Training seeds"), seeds], open=bool(view.seeds or view.vs_seeds)),
        )
    ]
