"""Every kind of job, declared once. The queue, the workers and the page all read these. Nothing here imports torch."""

from collections.abc import Callable
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any

from confusion_atlas.values.reporter import Reporter
from confusion_atlas.values.specs import (
    AnalysisSpec,
    AuditSpec,
    CausesSpec,
    ExperimentSpec,
    FetchSpec,
    JobSpec,
    TaxonomySpec,
    TrainingSpec,
)


@dataclass(frozen=True)
class JobKind:
    """``function`` takes the spec and a reporter, and returns a summary. Only the job's own process imports it.

    ``verb`` stands before the run's name on the page. ``device`` gives the device that a spec asks for, and is
    ``None`` for work that needs no torch. ``completes`` says whether a run is complete, and due its audit, after it.
    """

    spec: type[JobSpec]
    verb: str
    function: str
    device: Callable[[Any], str] | None = None
    completes: Callable[[Any], bool] = lambda spec: False

    def carry_out(self, spec: JobSpec, reporter: Reporter) -> str:
        summary: str = resolve_name(f"confusion_atlas.pipeline.{self.function}")(spec, reporter)
        return summary


JOB_KINDS: dict[str, JobKind] = {
    kind.spec.model_fields["kind"].default: kind
    for kind in (
        JobKind(
            AnalysisSpec, "Probe", "commands:run_analysis", lambda spec: spec.options.device, lambda spec: spec.complete
        ),
        JobKind(
            TrainingSpec,
            "Train",
            "commands:run_training",
            lambda spec: spec.options.device,
            lambda spec: bool(spec.run),
        ),
        JobKind(AuditSpec, "Audit", "audits:run_audit"),
        JobKind(FetchSpec, "Images for", "cifar:fetch_images"),
        JobKind(CausesSpec, "Causes in", "causes:run_causes"),
        JobKind(TaxonomySpec, "Taxonomy of", "taxonomies:extract_taxonomies"),
        JobKind(
            ExperimentSpec, "Experiment on", "experiments:run_experiment", lambda spec: spec.analysis.options.device
        ),
    )
}
