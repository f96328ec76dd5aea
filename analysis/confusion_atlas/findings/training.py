"""Findings about the course of training."""

from collections.abc import Iterator

from confusion_atlas.findings import trends
from confusion_atlas.values.frames import Confusions, FrameKey
from confusion_atlas.views.finder import Finding, Survey, finder


def _series(survey: Survey) -> dict[FrameKey, Confusions]:
    return {key: survey.run.confusions(key) for key in survey.run.keys_of(survey.main.series)}


@finder(hub="Hub")
def hubs(survey: Survey) -> Iterator[Finding]:
    return trends.hubs(_series(survey), survey.run.labels, survey.level, survey.run.time_axis)


@finder(late="Grows late")
def late_confusions(survey: Survey) -> Iterator[Finding]:
    return trends.late_confusions(_series(survey), survey.run.labels, survey.level, survey.run.time_axis)


@finder(separability_loss="Separability", enough_depth="Depth")
def separability(survey: Survey) -> Iterator[Finding]:
    run = survey.run
    by_layer = [run.keys_of(key._replace(lam=1.0).series) for key in survey.probed]
    accuracies = [{key: run.views.metrics(key)["accuracy"] or 0.0 for key in keys} for keys in by_layer if keys]
    return trends.separability(
        accuracies, float(run.confusions(survey.main).count.sum()), survey.level, survey.run.time_axis
    )
