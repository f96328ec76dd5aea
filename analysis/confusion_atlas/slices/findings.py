"""Findings about slices of the samples."""

from collections.abc import Iterator

from confusion_atlas.slices.frames import search_frame
from confusion_atlas.slices.search import ALL_CLASSES
from confusion_atlas.views.finder import Finding, Survey, finder
from confusion_atlas.views.viewed_run import Slice


@finder(slice="Failing slice", most=6, cost="search")
def failing_slices(survey: Survey) -> Iterator[Finding]:
    run, found = survey.run, search_frame(survey.run, survey.main).found
    for row in found[found["leading"]].to_dict("records"):
        index, part = None if row["class"] == ALL_CLASSES else int(row["class"]), Slice(row["column"], row["value"])
        subject, peers = ("The model", "for the same classes ") if index is None else (run.labels[index], "")
        text = (
            f"{subject} scores {row['accuracy']:.0%} where {part.column} is {part.value} ({row['samples']:,} "
            f"samples), and {row['accuracy_elsewhere']:.0%} {peers}elsewhere."
        )
        view = {"tab": "samples", "slice": str(part), "outcome": "wrong"}
        yield Finding("slice", survey.main, row["accuracy_elsewhere"] - row["accuracy"], text, index, view=view)
