"""The causes, as the registry of analyses knows them."""

from confusion_atlas.audit.analysis import AUDIT_ANALYSIS
from confusion_atlas.causes import findings, tables
from confusion_atlas.causes.results import Causes
from confusion_atlas.causes.stored import CAUSES
from confusion_atlas.views.declarations import AutomaticAnalysis, Work


def _compute(work: Work) -> Causes:
    from confusion_atlas.causes.compute import find_causes  # slow to import, and only a job needs it

    return find_causes(work.run, work.reporter, work.edge)


def _summarise(work: Work, causes: Causes) -> str:
    explained = sum(bool(diagnosis.explanations) for diagnosis in causes.diagnoses)
    return f"Examined {len(causes.diagnoses)} confusions of {work.run.path.name}, and found a cause for {explained}."


CAUSES_ANALYSIS = AutomaticAnalysis(
    name=CAUSES.name,
    verb="Finding causes in",
    derived=CAUSES,
    compute=_compute,
    summarise=_summarise,
    needs=[AUDIT_ANALYSIS],
    tables={"causes": tables.causes},
    amend_findings=findings.with_causes,
)
