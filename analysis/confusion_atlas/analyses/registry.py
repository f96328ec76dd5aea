"""Every derived analysis. A new one is a package and a line here: docs/architecture.md shows how."""

from typing import Any

from confusion_atlas.audit.analysis import AUDIT_ANALYSIS
from confusion_atlas.causes.analysis import CAUSES_ANALYSIS
from confusion_atlas.plan.analysis import PLAN_ANALYSIS
from confusion_atlas.taxonomy.analysis import TAXONOMY_ANALYSIS
from confusion_atlas.views.declarations import Analysis, AutomaticAnalysis

ANALYSES: list[Analysis] = [
    AUDIT_ANALYSIS,
    CAUSES_ANALYSIS,
    PLAN_ANALYSIS,
    TAXONOMY_ANALYSIS,
]


def automatic_analyses() -> list[AutomaticAnalysis[Any]]:
    """Those that run by themselves, each after the ones that it needs."""
    return [analysis for analysis in ANALYSES if isinstance(analysis, AutomaticAnalysis)]
