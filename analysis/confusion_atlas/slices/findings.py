"""The finder of slices in which the model does worse."""

from collections.abc import Iterator

from confusion_atlas.slices.frames import failing_slices_of
from confusion_atlas.views.finder import Finding, Survey, finder


@finder(slice="Failing slice", most=6, cost="search", version=2)
def failing_slices(survey: Survey) -> Iterator[Finding]:
    """A finding for each failing slice. It opens the slice's mistakes."""
    for failing in failing_slices_of(survey.run, survey.main):
        where = failing.slice
        subject = "The model" if failing.label is None else survey.run.labels[failing.label]
        elsewhere = "for the same classes elsewhere" if failing.label is None else "elsewhere"
        text = (
            f"{subject} scores {failing.accuracy:.0%} where {where.column} is {where.value} ({failing.samples:,} "
            f"samples), and {failing.accuracy_elsewhere:.0%} {elsewhere}."
        )
        view = {"tab": "samples", "slice": str(where), "outcome": "wrong"}
        stake = max(float(failing.excess @ survey.weights), 0)
        yield Finding("slice", survey.main, stake, text, true=failing.label, view=view)
