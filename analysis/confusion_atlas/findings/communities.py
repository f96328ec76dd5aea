"""Findings about communities, which rest on resampling."""

from collections.abc import Iterator

from confusion_atlas.findings.within_frame import misfits, movers
from confusion_atlas.views.finder import Finding, Survey, finder
from confusion_atlas.views.statistics import chances, stabilities


def _is_real(survey: Survey) -> bool:
    structure = chances(survey.run, survey.main).structure
    return structure is not None and structure.is_real(survey.level / 2)


@finder(structure="Structure", no_structure="No structure", cost="resampling")
def structure(survey: Survey) -> Iterator[Finding]:
    view, found = survey.run.views[survey.main], chances(survey.run, survey.main).structure
    if found is None:
        return
    scores = f"modularity is {view.metrics['modularity']:.2f}, and shuffled errors give {found.chance.mean:.2f}"
    if _is_real(survey):
        text = f"The errors form {len(view.communities)} communities beyond chance: {scores}."
        yield Finding("structure", survey.main, 0.05, text)
    else:
        yield Finding("no_structure", survey.main, 1, f"The communities are no better than chance: {scores}.")


@finder(misfit="Unexpected company", cost="resampling")
def unexpected_company(survey: Survey) -> Iterator[Finding]:
    run, main, groupings = survey.run, survey.main, survey.run.manifest.groupings
    if groupings and _is_real(survey):
        view = run.views[main]
        closest = max(groupings.items(), key=lambda item: view.metrics.get(f"ami_{item[0]}") or 0)
        yield from misfits(main, run.confusions(main), view.community, stabilities(run, main), closest, run.labels)


@finder(moves="Changes community", cost="resampling")
def changes_of_community(survey: Survey) -> Iterator[Finding]:
    run, probed = survey.run, survey.probed
    if len(probed) > 1 and _is_real(survey):
        early, late = probed[(len(probed) - 1) // 2], probed[-1]
        yield from movers(
            (early, late),
            (run.confusions(early), run.confusions(late)),
            (run.views[early].community, run.views[late].community),
            (stabilities(run, early), stabilities(run, late)),
            run.labels,
        )
