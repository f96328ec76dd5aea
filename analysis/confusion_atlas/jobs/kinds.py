"""Every kind of job. The queue, the workers and the page all read these. Nothing here imports torch."""

from collections.abc import Callable
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any

from confusion_atlas.analyses.registry import ANALYSES
from confusion_atlas.values.reporter import Reporter
from confusion_atlas.values.specs import AnalysisSpec, ExperimentSpec, FetchSpec, JobSpec, TrainingSpec


@dataclass(frozen=True)
class JobKind:
    """``carry_out`` takes the spec and a reporter, and returns a summary.

    ``verb`` stands before the run's name on the page. ``device`` gives the device that a spec asks for, and is
    ``None`` for work that needs no torch. ``completes`` says whether the automatic analyses are to follow.
    """

    spec: type[JobSpec]
    verb: str
    carry_out: Callable[[Any, Reporter], str]
    device: Callable[[Any], str] | None = None
    completes: Callable[[Any], bool] = lambda spec: False


@dataclass(frozen=True)
class Deferred:
    """A function that needs torch, and so is imported only when a job's own process calls it."""

    name: str

    def __call__(self, spec: JobSpec, reporter: Reporter) -> str:
        summary: str = resolve_name(self.name)(spec, reporter)
        return summary


_MEASURING_KINDS = {
    "analyze": JobKind(
        AnalysisSpec,
        "Probing",
        Deferred("confusion_atlas.pipeline.commands:run_analysis"),
        device=lambda spec: spec.options.device,
        completes=lambda spec: spec.complete,
    ),
    "train": JobKind(
        TrainingSpec,
        "Training",
        Deferred("confusion_atlas.pipeline.commands:run_training"),
        device=lambda spec: spec.options.device,
        completes=lambda spec: spec.run is not None,
    ),
    "fetch": JobKind(FetchSpec, "Fetching images for", Deferred("confusion_atlas.pipeline.cifar:fetch_images")),
    "experiment": JobKind(
        ExperimentSpec,
        "Testing a hypothesis on",
        Deferred("confusion_atlas.experiments.job:run_experiment"),
        device=lambda spec: spec.analysis.options.device,
    ),
}


def job_kinds() -> dict[str, JobKind]:
    """By name: those that read a model or images, and one for each derived analysis."""
    derived = {analysis.name: JobKind(analysis.spec, analysis.verb, analysis.carry_out) for analysis in ANALYSES}
    return _MEASURING_KINDS | derived
