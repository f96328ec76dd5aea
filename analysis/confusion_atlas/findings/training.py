"""The finders about the course of training: each picks a run's frames, and hands them to a test in ``trends.py``."""

from collections.abc import Iterator

from confusion_atlas.findings import trends
from confusion_atlas.values.frames import Confusions, FrameKey
from confusion_atlas.views.finder import Finding, Survey, as_remarks, finder


@finder(hub="Hub", version=2)
def hubs(survey: Survey) -> Iterator[Finding]:
    """Classes that draw a large part of the errors in the end. Their low precision has the points at stake."""
    yield from as_remarks(trends.hubs(_main_series(survey), survey.run.labels, survey.level, survey.run.time_axis))


@finder(late="Grows late", version=2)
def late_confusions(survey: Survey) -> Iterator[Finding]:
    """Confusions that grow in the second half of training."""
    run = survey.run
    return trends.late_confusions(_main_series(survey), run.labels, survey.weights, survey.level, run.time_axis)


@finder(separability_loss="Separability", enough_depth="Depth", version=2)
def separability(survey: Survey) -> Iterator[Finding]:
    """What the probes at λ=1, which measure linear separability, say about each layer."""
    run = survey.run
    layers = []
    for probe in survey.probed:
        keys = run.keys_of(probe._replace(lam=1.0).series)
        if keys:
            layers.append({key: run.views.metrics(key)["accuracy"] or 0.0 for key in keys})
    samples = float(run.confusions(survey.main).count.sum())
    yield from as_remarks(trends.separability_losses(layers, samples, survey.level, run.time_axis))
    yield from trends.enough_depth(layers)


def _main_series(survey: Survey) -> dict[FrameKey, Confusions]:
    """The main frame's confusions in every epoch, in order."""
    return {key: survey.run.confusions(key) for key in survey.run.keys_of(survey.main.series)}
