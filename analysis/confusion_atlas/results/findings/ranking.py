"""Every finder's results as one list, the weightiest first."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import partial
from typing import get_args

from pydantic import TypeAdapter

from confusion_atlas.graphs.findings import Finding
from confusion_atlas.graphs.significance import LEVEL
from confusion_atlas.results.causes import stored_causes
from confusion_atlas.results.findings.causes import with_causes
from confusion_atlas.results.findings.finder import FINDERS, Cost, Finder, Survey
from confusion_atlas.results.viewed_run import ViewedRun
from confusion_atlas.store.caches import derived, recall
from confusion_atlas.store.damage import DamagedFile
from confusion_atlas.values.causes import TITLES
from confusion_atlas.values.digests import digest
from confusion_atlas.values.errors import AtlasError

_FINDINGS = TypeAdapter(tuple[list[Finding], list[str]])


@dataclass(frozen=True)
class Findings:
    """``pending`` holds the costs whose findings nobody has computed yet. ``obstacle`` says why there can be none,
    and ``unable`` why there can be none of some kind."""

    found: list[Finding]
    pending: list[Cost]
    obstacle: str | None = None
    unable: list[str] = field(default_factory=list)


def findings(run: ViewedRun, level: float = LEVEL, computing: Collection[Cost] = get_args(Cost)) -> Findings:
    """Those of other costs than ``computing`` are included only where they are cached. They use the default views."""
    run = run.default
    if not run.records:
        return Findings([], [], "The run has no frames yet.")
    survey = Survey(run, level)
    if not run.confusions(survey.main).counted:
        return Findings([], [], "Findings need counts, and this run holds fractions. Import the counts.")
    frames = [(*key, record.digest) for key, record in run.records.items()]
    inputs = digest(level, run.manifest.id, run.groupings_digest, frames, run.samples_digest)
    found, pending, unable = list[Finding](), list[Cost](), list[str]()
    for each in (each for each in FINDERS if not (run.has_few_classes and each.cost == "resampling")):
        key = ["finder", each.find.__name__, each.version, inputs, each.reads(run)]
        text = derived(key, partial(_best, each, survey)) if each.cost in computing else recall(key)
        if text is None:
            pending.append(each.cost)
        else:
            own, reasons = _FINDINGS.validate_json(text)
            found += own
            unable += reasons
    found.sort(key=lambda finding: -finding.score)
    if causes := stored_causes(run):
        found = with_causes(run, found, causes)
    return Findings(sorted(found, key=lambda finding: -finding.score), list(dict.fromkeys(pending)), unable=unable)


def _best(finder: Finder, survey: Survey) -> str:
    try:
        ranked = sorted(finder.find(survey), key=lambda found: -found.score)
    except DamagedFile:
        raise  # once repaired, the file has the same digest, so this is not to be cached
    except AtlasError as error:
        return _FINDINGS.dump_json(([], [str(error)])).decode()
    kept, kinds = [], Counter[str]()
    for found in ranked:
        kinds[found.kind] += 1
        if kinds[found.kind] <= finder.most:
            kept.append(found)
    return _FINDINGS.dump_json((kept, [])).decode()


def title_of(finding: Finding) -> str:
    if finding.cause not in (None, "unknown"):
        return TITLES[finding.cause]
    return next(each.titles[finding.kind] for each in FINDERS if finding.kind in each.titles)
