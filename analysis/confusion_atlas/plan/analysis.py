"""The plan, as the registry of analyses knows it."""

from confusion_atlas.audit.analysis import AUDIT_ANALYSIS
from confusion_atlas.causes.analysis import CAUSES_ANALYSIS
from confusion_atlas.plan import tables
from confusion_atlas.plan.ranking import check
from confusion_atlas.plan.stored import CHECKS
from confusion_atlas.views.declarations import AutomaticAnalysis

PLAN_ANALYSIS = AutomaticAnalysis(
    name=CHECKS.name,
    verb="Planning for",
    derived=CHECKS,
    compute=lambda work: check(work.run),
    summarise=lambda work, checks: f"The plan for {work.run.path.name} is ready.",
    needs=[AUDIT_ANALYSIS, CAUSES_ANALYSIS],
    tables={"plan": tables.plan},
)
