"""Testing what a confusion rests on, by changing the images."""

from typing import Any

from dash import html

from confusion_atlas.results.evidence import samples_in
from confusion_atlas.results.experiments import Outcome, outcome_of
from confusion_atlas.results.viewed_run import ViewedRun
from confusion_atlas.values.specs import Experiment
from confusion_atlas_app.components import bar, choice, command, remark
from confusion_atlas_app.library import Library
from confusion_atlas_app.panel import Context
from confusion_atlas_app.panels.jobs import why_not_more
from confusion_atlas_app.panels.samples import image

CHANGES = {
    **{f"hue {degrees}": f"Shift the hue by {degrees:+}°" for degrees in (30, 60, 120, 180, -60)},
    "greyscale": "Greyscale",
    "blur": "Blur",
    "centre": "Keep only the centre",
    "border": "Keep only the border",
}


def section(context: Context, true: int, predicted: int) -> list[Any]:
    library, run, key, state = context.library, context.plain_run, context.key, context.state
    title, source = html.H2("Test a hypothesis"), run.manifest.source
    if reason := why_not_more(library, run):
        return [title, remark(reason)]
    if not source.get("preprocessing") or source.get("target") or run.outcome(key.epoch).lam is not None:
        return [title, remark("This needs a model that predicts the run's classes from images.")]
    change, _, degrees = (chosen := state.change if state.change in CHANGES else "greyscale").partition(" ")
    given = {"job": "experiment", "epoch": key.epoch, "true": true, "predicted": predicted}
    parts = [
        title,
        bar(
            choice(CHANGES, chosen, "change", "Change"),
            command(
                "Run",
                "work",
                {**given, "change": change, "degrees": degrees},
                className="primary",
                id="try-change",
            ),
        ),
    ]
    for samples in samples_in(run, key._replace(split="val", seed=0), [(true, predicted, 1)]) or ():
        for sample in samples:
            upload = command(
                "upload your edited copy",
                "upload",
                {**given, "change": "upload", "sample": sample.row},
                className="link",
                id="upload-edit",
            )
            parts.append(remark(f"Or edit {sample.id} by hand, and ", upload, "."))
    if state.experiment:
        experiment = Experiment.model_validate_json(state.experiment)
        outcome = outcome_of(run, experiment)
        parts += _result(run, experiment, outcome) if outcome else [_status(library, experiment)]
    return parts


def _status(library: Library, experiment: Experiment) -> html.P:
    own = [job for job in library.jobs() if getattr(job.spec, "experiment", None) == experiment]
    if own and own[-1].state in ("failed", "cancelled"):
        return html.P(own[-1].message, className="warning")
    return remark("The worker is running the model…" if own and own[-1].active else "Run it again to see the result.")


def _result(run: ViewedRun, experiment: Experiment, outcome: Outcome) -> list[Any]:
    name = CHANGES.get(f"{experiment.change} {experiment.degrees}", CHANGES.get(experiment.change, "Your edit"))
    effects = [
        html.P(
            [
                f"{run.labels[effect.true]} → {run.labels[effect.predicted]}: ",
                html.B(f"{effect.before:.0%} before, {effect.after:.0%} after"),
                f". The change is between {100 * effect.low:+.0f} and {100 * effect.high:+.0f} points "
                f"(95%, {effect.samples} images).",
            ],
            className="effect",
        )
        for effect in outcome.effects
    ]
    figures = [
        html.Figure(
            [
                image(shown.jpeg),
                html.Figcaption(f"{when}: {run.labels[shown.predicted]} {shown.confidence:.0%}"),
            ]
        )
        for pair in outcome.pairs
        for when, shown in zip(("before", "after"), pair, strict=True)
    ]
    scope = remark(f"{name}, on the model's own output in epoch {experiment.epoch}.")
    return [scope, *effects, html.Div(figures, className="samples large")]
