"""The audit, as the registry of analyses knows it."""

from confusion_atlas.audit import findings, tables
from confusion_atlas.audit.results import Audit
from confusion_atlas.audit.stored import AUDIT
from confusion_atlas.views.declarations import AutomaticAnalysis, Work


def _compute(work: Work) -> Audit:
    from confusion_atlas.audit.compute import audit_run  # slow to import, and only a job needs it

    audit = audit_run(work.run, work.reporter)
    for warning in audit.warnings:
        work.reporter.problem(warning)
    return audit


def _summarise(work: Work, audit: Audit) -> str:
    return f"Audited {audit.judged.sum():,} labels of {work.run.path.name}. Worth a look: {audit.queue_length:,}."


AUDIT_ANALYSIS = AutomaticAnalysis(
    name=AUDIT.name,
    verb="Auditing",
    derived=AUDIT,
    compute=_compute,
    summarise=_summarise,
    tables={
        "suspects": tables.suspects,
        "relabel": tables.relabel,
        "duplicates": tables.duplicates,
        "outliers": tables.outliers,
    },
    also_read_by=["samples"],
    finders=[
        findings.wrong_labels,
        findings.suspects_in_a_slice,
        findings.corrected_accuracy,
        findings.duplicates_and_outliers,
    ],
)
