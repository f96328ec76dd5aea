"""Every finder's results as one list, the weightiest first."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import partial
from typing import get_args

from pydantic import TypeAdapter

from confusion_atlas.analyses.registry import ANALYSES
from confusion_atlas.causes.results import TESTED_CAUSES
from confusion_atlas.findings import classes, communities, dataset, pairs, samples, training
from confusion_atlas.graphs.significance import LEVEL
from confusion_atlas.runs import fingerprints
from confusion_atlas.runs.caches import derived, recall
from confusion_atlas.runs.damage import DamagedFile
from confusion_atlas.slices.findings import failing_slices
from confusion_atlas.values.errors import AtlasError
from confusion_atlas.views.finder import Cost, Finder, Finding, Survey
from confusion_atlas.views.viewed_run import ViewedRun

FINDERS = [
    dataset.embedding_accuracy,
    dataset.unusable_files,
    dataset.small_classes,
    classes.failing_classes,
    classes.imprecise_classes,
    failing_slices,
    pairs.pairs,
    training.late_confusions,
    samples.raters,
    training.hubs,
    communities.unexpected_company,
    communities.changes_of_community,
    training.separability,
    communities.structure,
]
"""Those that read only the frames and the samples. Each analysis declares its own. Remarks keep this order."""

_CACHED = TypeAdapter(tuple[list[Finding], list[str]])
"""A finder's findings, and the reason why it could not run."""


@dataclass(frozen=True)
class Findings:
    """``pending`` holds the costs whose findings nobody has computed yet.

    ``obstacle`` says why the run can have no findings at all, and ``unable`` why it can have none of some kind.
    """

    found: list[Finding]
    pending: list[Cost]
    obstacle: str | None = None
    unable: list[str] = field(default_factory=list)


def all_finders() -> list[Finder]:
    """Those of the frames, and then those of the analyses."""
    return [*FINDERS, *(finder for analysis in ANALYSES for finder in analysis.finders)]


def findings(run: ViewedRun, level: float = LEVEL, computing: Collection[Cost] = get_args(Cost)) -> Findings:
    """The findings on all samples, under the default communities.

    Those of other costs than ``computing`` are included only where they are cached.
    """
    run = run.default
    if not run.records:
        return Findings([], [], "The run has no frames yet.")
    survey = Survey(run, level)
    if not run.confusions(survey.main).counted:
        return Findings([], [], "Findings need counts, and this run holds fractions. Import the counts.")
    found: list[Finding] = []
    pending: list[Cost] = []
    unable: list[str] = []
    for finder in all_finders():
        if run.has_few_classes and finder.cost == "resampling":
            continue
        key = ["finder", finder.find.__name__, finder.version, level, fingerprints.of_run(run), finder.reads(run)]
        cached = derived(key, partial(_run_finder, finder, survey)) if finder.cost in computing else recall(key)
        if cached is None:
            pending.append(finder.cost)
            continue
        of_finder, reasons = _CACHED.validate_json(cached)
        found += of_finder
        unable += reasons
    for analysis in ANALYSES:
        if analysis.amend_findings:
            found = analysis.amend_findings(run, _weightiest_first(found))
    return Findings(_weightiest_first(found), list(dict.fromkeys(pending)), unable=unable)


def _weightiest_first(found: list[Finding]) -> list[Finding]:
    return sorted(found, key=lambda finding: -finding.score)


def _run_finder(finder: Finder, survey: Survey) -> str:
    """The weightiest few of each kind, as the cache holds them."""
    try:
        ranked = _weightiest_first(list(finder.find(survey)))
    except DamagedFile:
        raise  # once repaired, the file has the same digest, so this is not to be cached
    except AtlasError as error:
        return _CACHED.dump_json(([], [str(error)])).decode()
    kept = []
    count_of_kind = Counter[str]()
    for finding in ranked:
        count_of_kind[finding.kind] += 1
        if count_of_kind[finding.kind] <= finder.most:
            kept.append(finding)
    return _CACHED.dump_json((kept, [])).decode()


def title_of(finding: Finding) -> str:
    """The heading above a finding: its cause where a test found one, and else its kind."""
    for cause, title in TESTED_CAUSES.items():
        if cause == finding.cause:
            return title
    return next(finder.titles[finding.kind] for finder in all_finders() if finding.kind in finder.titles)
