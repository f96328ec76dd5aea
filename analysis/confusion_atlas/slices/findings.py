"""The finder of slices in which the model does worse."""

from collections.abc import Iterator

from confusion_atlas.slices.frames import search_frame
from confusion_atlas.slices.search import ALL_CLASSES
from confusion_atlas.views.finder import Finding, Survey, finder
from confusion_atlas.views.viewed_run import Slice


@finder(slice="Failing slice", most=6, cost="search")
def failing_slices(survey: Survey) -> Iterator[Finding]:
    """A finding for each significant slice that no other explains. It opens the slice's mistakes."""
    significant = search_frame(survey.run, survey.main).found
    for row in significant[significant["leading"]].to_dict("records"):
        where = Slice(row["column"], row["value"])
        accuracy, accuracy_elsewhere = row["accuracy"], row["accuracy_elsewhere"]
        if row["class"] == ALL_CLASSES:
            index = None
            subject = "The model"
            elsewhere = "for the same classes elsewhere"
        else:
            index = int(row["class"])
            subject = survey.run.labels[index]
            elsewhere = "elsewhere"
        text = (
            f"{subject} scores {accuracy:.0%} where {where.column} is {where.value} ({row['samples']:,} samples), "
            f"and {accuracy_elsewhere:.0%} {elsewhere}."
        )
        view = {"tab": "samples", "slice": str(where), "outcome": "wrong"}
        yield Finding("slice", survey.main, accuracy_elsewhere - accuracy, text, true=index, view=view)
