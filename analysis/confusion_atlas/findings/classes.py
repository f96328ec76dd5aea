"""The finders of classes with a low recall or precision. The test in ``failing_classes.py`` picks them."""

from collections.abc import Iterator

import numpy as np

from confusion_atlas.findings.failing_classes import MIN_RECALL_GAP, failing, usual_size
from confusion_atlas.values.frames import Confusions
from confusion_atlas.views.finder import Finding, Survey, finder
from confusion_atlas.views.viewed_run import ViewedRun

MAX_DESCRIBED = 3
"""So many classes get a finding each. The others share one, so that they do not crowd out the other kinds."""
MAX_NAMED = 8
"""The shared finding names so many, to stay one sentence."""
MAX_SOURCES = 3
"""So many classes are named as the sources of false alarms, for the same reason."""


@finder(failing_class="Failing class", failing_classes="More failing classes", most=MAX_DESCRIBED, version=2)
def failing_classes(survey: Survey) -> Iterator[Finding]:
    """A finding for each of the worst classes, and one for all the others that fail."""
    run, key = survey.run, survey.main
    cells = run.confusions(key)
    accuracy_of_rest = failing(cells, survey.level)
    recall = {index: cells.correct[index] / cells.support[index] for index in accuracy_of_rest}
    class_weights = survey.weights * cells.support
    score = {index: float((rest - recall[index]) * class_weights[index]) for index, rest in accuracy_of_rest.items()}
    worst_first = sorted(score, key=lambda index: -score[index])

    for index in worst_first[:MAX_DESCRIBED]:
        text = _description(run, cells, index, accuracy_of_rest[index])
        yield Finding("failing_class", key, score[index], text, true=index)

    others = worst_first[MAX_DESCRIBED:]
    if others:
        names = ", ".join(f"{run.labels[index]} {recall[index]:.0%}" for index in others[:MAX_NAMED])
        if len(others) > MAX_NAMED:
            names += f" and {len(others) - MAX_NAMED:,} more"
        text = f"Recall is also {100 * MIN_RECALL_GAP:.0f} points or more below the rest for {names}."
        yield Finding("failing_classes", key, score[others[0]], text, view={"tab": "classes"})


@finder(low_precision="False alarms", most=MAX_DESCRIBED)
def imprecise_classes(survey: Survey) -> Iterator[Finding]:
    """A finding for each class whose precision is far below that of the other predictions."""
    run, key = survey.run, survey.main
    cells = run.confusions(key)
    by_prediction = Confusions.of(cells.classes, cells.predicted, cells.true, cells.count)
    for index, precision_of_rest in failing(by_prediction, survey.level).items():
        predictions = int(by_prediction.support[index])
        precision = cells.correct[index] / predictions
        false_alarms = np.flatnonzero(cells.errors & (cells.predicted == index))
        commonest = false_alarms[np.argsort(-cells.count[false_alarms], kind="stable")][:MAX_SOURCES]
        sources = ", ".join(f"{run.labels[cells.true[cell]]} ({cells.count[cell]:,})" for cell in commonest)
        mostly = "most often " if len(false_alarms) > len(commonest) else ""
        text = (
            f"Only {cells.correct[index]:,} of the {predictions:,} predictions of {run.labels[index]} are right: a "
            f"precision of {precision:.0%}, against {precision_of_rest:.0%} for the rest. The false alarms come "
            f"{mostly}from {sources}."
        )
        of_all_false_alarms = survey.weights[cells.true[false_alarms]] @ cells.count[false_alarms]
        excess_share = (precision_of_rest - precision) / (1 - precision)
        yield Finding("low_precision", key, float(excess_share * of_all_false_alarms), text, predicted=index)


def _description(run: ViewedRun, cells: Confusions, index: int, accuracy_of_rest: float) -> str:
    """Sentences on how often a class is missed, what it is taken for, and whether it is small in training."""
    samples = int(cells.support[index])
    correct = cells.correct[index]
    text = (
        f"The model misses {samples - correct:,} of {samples:,} {run.labels[index]} samples: "
        f"a recall of {correct / samples:.0%}, against {accuracy_of_rest:.0%} for the rest."
    )
    if len(run.classes) > 2:
        rates = cells.adjacency[index].toarray().ravel()
        count = round(rates.max() * samples)
        verb = "is" if count == 1 else "are"
        text += f" {count:,} of them {verb} taken for {run.labels[rates.argmax()]}."
    if run.train_counts is not None:
        usual = usual_size(run.train_counts, index)
        if usual is not None:
            text += f" It is also small in training: {run.train_counts[index]:,} samples, where {usual:,.0f} are usual."
    return text
