"""The finders about communities. They rest on resampling, so they wait for a worker."""

from collections.abc import Iterator

from confusion_atlas.findings.within_frame import Membership, misfits, movers
from confusion_atlas.values.frames import FrameKey
from confusion_atlas.views.finder import Finding, Survey, as_remarks, finder
from confusion_atlas.views.statistics import chances, stabilities
from confusion_atlas.views.viewed_run import ViewedRun


@finder(structure="Structure", no_structure="No structure", cost="resampling", version=2)
def structure(survey: Survey) -> Iterator[Finding]:
    """Whether the communities are better than chance."""
    test = chances(survey.run, survey.main).structure
    if test is None:
        return
    view = survey.run.views[survey.main]
    figures = f"modularity is {view.metrics['modularity']:.2f}, and shuffled errors give {test.chance.mean:.2f}"
    if _has_structure(survey):
        text = f"The errors form {len(view.communities)} communities beyond chance: {figures}."
        yield Finding("structure", survey.main, score=0, text=text)
    else:
        text = f"The communities are no better than chance: {figures}."
        yield Finding("no_structure", survey.main, score=0, text=text)


@finder(misfit="Unexpected company", cost="resampling", version=2)
def unexpected_company(survey: Survey) -> Iterator[Finding]:
    """Classes that sit apart from their group, in the grouping that agrees best with the communities."""
    run = survey.run
    groupings = run.manifest.groupings
    if not groupings or not _has_structure(survey):
        return
    metrics = run.views[survey.main].metrics
    closest = max(groupings, key=lambda name: metrics.get(f"ami_{name}") or 0)
    yield from as_remarks(misfits(_membership(run, survey.main), closest, groupings[closest], run.labels))


@finder(moves="Changes community", cost="resampling", version=2)
def changes_of_community(survey: Survey) -> Iterator[Finding]:
    """Classes that change community between the middle probed layer and the deepest."""
    run, probed = survey.run, survey.probed
    if len(probed) < 2 or not _has_structure(survey):
        return
    middle = probed[(len(probed) - 1) // 2]
    yield from as_remarks(movers(_membership(run, middle), _membership(run, probed[-1]), run.labels))


def _has_structure(survey: Survey) -> bool:
    """Whether the main frame's communities beat chance. The tests of pairs have the other half of the level."""
    test = chances(survey.run, survey.main).structure
    return test is not None and test.is_real(survey.level / 2)


def _membership(run: ViewedRun, key: FrameKey) -> Membership:
    return Membership(key, run.confusions(key), run.views[key].community, stabilities(run, key))
