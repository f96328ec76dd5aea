"""Findings about single classes."""

from collections.abc import Iterator

from confusion_atlas.findings.failing_classes import failing, usual_size
from confusion_atlas.views.finder import Finding, Survey, finder

MOST_DESCRIBED = 3
MOST_NAMED = 8


@finder(failing_class="Failing class", failing_classes="More failing classes", most=MOST_DESCRIBED)
def failing_classes(survey: Survey) -> Iterator[Finding]:
    run, main = survey.run, survey.main
    cells = run.confusions(main)
    found = failing(cells, survey.level)
    recall = {index: cells.correct[index] / cells.support[index] for index in found}
    scores = {index: float((others - recall[index]) ** 2 / others) for index, others in found.items()}
    ranked = sorted(found, key=lambda index: -scores[index])
    for index in ranked[:MOST_DESCRIBED]:
        samples, row = int(cells.support[index]), cells.adjacency[index].toarray().ravel()
        missed, taken = samples - cells.correct[index], round(row.max() * samples)
        text = (
            f"The model misses {missed:,} of {samples:,} {run.labels[index]} samples: a recall of {recall[index]:.0%}, "
            f"against {found[index]:.0%} for the rest."
        )
        if len(run.classes) > 2:
            text += f" {taken:,} of them {'is' if taken == 1 else 'are'} taken for {run.labels[row.argmax()]}."
        if run.train_counts is not None and (usual := usual_size(run.train_counts, index)):
            text += f" It is also small in training: {run.train_counts[index]:,} samples, where {usual:,.0f} are usual."
        yield Finding("failing_class", main, scores[index], text, index)
    if rest := ranked[MOST_DESCRIBED:]:
        names = ", ".join(f"{run.labels[index]} {recall[index]:.0%}" for index in rest[:MOST_NAMED])
        more = f" and {len(rest) - MOST_NAMED:,} more" * (len(rest) > MOST_NAMED)
        text = f"Recall is also 20 points or more below the rest for {names}{more}."
        yield Finding("failing_classes", main, scores[rest[0]], text, view={"tab": "classes"})
