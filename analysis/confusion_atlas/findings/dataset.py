"""The finders about the dataset itself: very small classes, and what an inspection adds."""

from collections.abc import Iterator

import numpy as np

from confusion_atlas.findings.failing_classes import SMALL_SHARE
from confusion_atlas.graphs.significance import wilson
from confusion_atlas.runs.unusable import read_unusable
from confusion_atlas.values.errors import listing
from confusion_atlas.views.finder import Finding, Survey, finder
from confusion_atlas.views.stakes import default_metric, sample_weights

FEW_SAMPLES = 10
"""What "very few" means. With fewer, the 95% interval of a recall near a half is over 50 points wide."""


@finder(small_classes="Very few samples")
def small_classes(survey: Survey) -> Iterator[Finding]:
    """The classes with very few samples to learn from or to test on, unless all are about as small."""
    run, main = survey.run, survey.main
    cells = run.confusions(main)
    tested = cells.support.astype(int)
    trained = np.zeros_like(tested) if run.train_counts is None else run.train_counts
    # A class without any sample is only an answer that the model can give.
    is_small = (_very_few(trained) | _very_few(tested)) & (trained + tested > 0)
    smallest_first = sorted(np.flatnonzero(is_small).tolist(), key=lambda index: trained[index] + tested[index])
    if not smallest_first:
        return

    def described(index: int) -> str:
        in_training = "" if run.train_counts is None else f"{trained[index]:,} in training, "
        return f"{run.labels[index]} ({in_training}{tested[index]:,} in {main.split})"

    text = f"There are too few samples to learn or to test {listing(map(described, smallest_first))}."
    share = (tested * sample_weights(cells, default_metric(cells)))[is_small].sum()
    yield Finding("small_classes", main, float(share), text, true=smallest_first[0])


def _very_few(counts: np.ndarray) -> np.ndarray:
    """Which classes have very few samples, and are small beside the largest."""
    return (counts < FEW_SAMPLES) & (counts < SMALL_SHARE * counts.max())


@finder(reads=lambda run: run.kind_of_input, embedding="Pretrained model")
def embedding_accuracy(survey: Survey) -> Iterator[Finding]:
    """An inspection's accuracy, on which the other findings rest. All the errors are at stake."""
    run, main = survey.run, survey.main
    if run.kind_of_input != "dataset":
        return
    cells = run.confusions(main)
    samples = int(cells.support.sum())
    correct = cells.correct.sum()
    low, high = wilson(correct, samples)
    which = f"{samples:,} samples" if len(run.manifest.splits) == 1 else f"{samples:,} {main.split} samples"
    text = (
        f"A linear classifier on the pretrained model's embeddings agrees with the labels of {correct / samples:.1%} "
        f"of the {which}, each unseen by it (95% interval {low:.1%} to {high:.1%}). Always naming the largest class "
        f"gives {cells.support.max() / samples:.1%}. The other findings are only as good as that."
    )
    yield Finding("embedding", main, float(1 - correct / samples), text)


@finder(reads=lambda run: str(read_unusable(run.path)), unusable="Unusable files")
def unusable_files(survey: Survey) -> Iterator[Finding]:
    """How many files an inspection could not read, and how many were of one colour."""
    run = survey.run
    problems = [file.problem for file in read_unusable(run.path) or ()]
    if not problems:
        return
    text = (
        f"Files that cannot be read, and were left out: {problems.count('unreadable'):,}. "
        f"Images of one plain colour: {problems.count('blank'):,}. The table unusable names them."
    )
    samples = sum(len(run.samples(split) or ()) for split in run.listed_splits)
    yield Finding("unusable", survey.main, len(problems) / (samples + problems.count("unreadable")), text)
