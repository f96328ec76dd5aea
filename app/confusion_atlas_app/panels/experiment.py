"""Testing what a confusion rests on, by changing the images."""

from typing import Any

from dash import html

from confusion_atlas.experiments.results import CHANGES, Outcome
from confusion_atlas.experiments.stored import outcomes_of
from confusion_atlas.values.frames import OUTPUT, FrameKey
from confusion_atlas.values.specs import Experiment
from confusion_atlas.views.cell_samples import samples_in
from confusion_atlas.views.viewed_run import ViewedRun
from confusion_atlas_app.components import bar, choice, command, link, remark, warning
from confusion_atlas_app.library import Library
from confusion_atlas_app.panel import Context
from confusion_atlas_app.panels.jobs import why_not_more
from confusion_atlas_app.panels.samples import image

MOST_OFFERED = 12


def section(context: Context, true: int, predicted: int) -> list[Any]:
    run, asked = context.plain_run, context.state.experiment
    outcomes, wanted = outcomes_of(run, true, predicted), Experiment.model_validate_json(asked) if asked else None
    outcomes.sort(key=lambda outcome: outcome.experiment != wanted)
    awaited = wanted is not None and wanted not in [outcome.experiment for outcome in outcomes]
    return [
        html.H2("Test a hypothesis"),
        *_controls(context, true, predicted),
        *([_status(context.library, wanted)] if wanted and awaited else []),
        *(_result(run, outcome, first=not at and not awaited) for at, outcome in enumerate(outcomes)),
    ]


def _controls(context: Context, true: int, predicted: int) -> list[Any]:
    library, run, key, state = context.library, context.plain_run, context.key, context.state
    source, header = run.manifest.source, run.headers[key.epoch]
    if source.get("kind of input") == "model" and (source.get("target") or run.find(key.epoch).lam is not None):
        return [remark("This needs a model that predicts the run's classes.")]
    if reason := why_not_more(library, run):
        if not header.checkpoint or header.checkpoint.origin != "recorder":
            return [remark(reason)]
        call = f"record.test_hypothesis({run.classes[true]!r}, {run.classes[predicted]!r}, 'greyscale')"
        return [remark("Ask the Recorder that has the live model, and the result appears here: ", html.Code(call))]
    if not source.get("preprocessing") or not run.split_file(key.split, "thumbnails").exists():
        return [remark("This needs a model that predicts the run's classes from images.")]
    change, _, degrees = (chosen := state.change if state.change in CHANGES else "greyscale").partition(" ")
    given = {"job": "experiment", "epoch": key.epoch, "split": key.split, "true": true, "predicted": predicted}
    start = command(
        "Run", "work", {**given, "change": change, "degrees": degrees}, className="primary", id="try-change"
    )
    return [bar(choice(CHANGES, chosen, "change", "Change"), start), *_by_hand(context, given)]


def _by_hand(context: Context, given: dict[str, Any]) -> list[Any]:
    """The choice of one of the mistakes, and the ways to and from an image editor."""
    cell = given["true"], given["predicted"], MOST_OFFERED
    offered = [own for found in samples_in(context.plain_run, context.key, [cell]) or () for own in found if own.jpeg]
    if not offered:
        return []
    chosen = next((own for own in offered if own.row == context.state.edited), offered[0])
    choices = [
        link(image(own.jpeg or "", own.id), {"edited": own.row}, **{"aria-pressed": str(own is chosen).lower()})
        for own in offered
    ]
    fetch, edit = {"what": "image", "format": "png"}, {**given, "change": "upload"}
    return [
        remark("Or choose a mistake, and edit it by hand."),
        html.Div(choices, className="samples to-edit"),
        bar(
            command("Download it", "export", {**fetch, "sample": chosen.row}, id="download-original"),
            command("Upload your edit", "upload", {**edit, "sample": chosen.row}, id="upload-edit"),
        ),
    ]


def _status(library: Library, experiment: Experiment) -> html.P:
    own = [job for job in library.jobs() if getattr(job.spec, "experiment", None) == experiment]
    if own and own[-1].state in ("failed", "cancelled"):
        return warning(own[-1].message)
    return remark("The worker is running the model…" if own and own[-1].active else "Run it again to see the result.")


def _result(run: ViewedRun, outcome: Outcome, first: bool) -> html.Details:
    pictured = [pair for pair in outcome.pairs if pair[0].jpeg]
    effects = [
        html.P(
            [
                f"{run.labels[effect.true]} → {run.labels[effect.predicted]}: ",
                html.B(f"{effect.before:.0%} before, {effect.after:.0%} after"),
                f". The change is between {100 * effect.low:+.0f} and {100 * effect.high:+.0f} points "
                f"(95%, {effect.samples:,} {'images' if pictured else 'samples'}).",
            ],
            className="effect",
        )
        for effect in outcome.effects
    ]
    figures = [
        html.Figure(
            [image(shown.jpeg or ""), html.Figcaption(f"{when}: {run.labels[shown.predicted]} {shown.confidence:.0%}")]
        )
        for pair in pictured
        for when, shown in zip(("before", "after"), pair, strict=True)
    ]
    frame = run.name_of(FrameKey(outcome.experiment.epoch, OUTPUT, None, outcome.experiment.split))
    title = html.Summary([outcome.title, html.Small(frame, className="frame")])
    parts = [title, *effects, html.Div(figures, className="samples large")]
    return html.Details(parts, open=first, className="outcome", key=f"{outcome.time} {first}")
