"""A cautious probability that each label is wrong, and how many labels are worth a person's time."""

from dataclasses import dataclass

import numpy as np

from confusion_atlas.audit.methods.blame import LEAST_BLAME, Blame, Disagreement, blame_on_labels
from confusion_atlas.audit.methods.label_noise import true_class_posterior
from confusion_atlas.values.scores import Scores

TRAINING = -1
"""The source of all training labels. Each held-out split has a number of its own, from 0."""
WORTH_A_LOOK = 0.25
"""The queue is as long as the list of labels that may be wrong with this probability, under the most blame possible."""
QUEUED_DISAGREEMENTS = 0.385
"""The shortest queue, as a share of the labels that differ from the prediction.

A few wrong labels cannot be told from the model's own errors, so ``p_wrong`` stays low for them. In the published
predictions for CIFAR-10 and IMDB, this share holds four fifths of the errors that a crowd confirmed.
"""


@dataclass(frozen=True, eq=False)
class Verdicts:
    """``suggested`` is each sample's likeliest other class, and ``confidence`` the part of ``p_wrong`` that is its.

    ``support`` is the probability of the given label before it is seen.
    """

    p_wrong: np.ndarray
    suggested: np.ndarray
    confidence: np.ndarray
    support: np.ndarray
    queue_length: int


def audit_labels(
    scores: Scores, labels: np.ndarray, classes: int, sources: np.ndarray, in_failing_slice: np.ndarray
) -> Verdicts:
    """The posterior that each label is wrong, times the share of the disagreement that is blamed on the labels.

    ``scores`` must not have seen the samples' own labels. Each of the ``sources`` may have been labelled in another
    way, so it has its own noise. So has the part of it that lies ``in_failing_slice``.
    """
    p_wrong = np.empty(len(labels))
    p_wrong_at_most = np.empty(len(labels))
    confidence = np.empty(len(labels))
    suggested = np.empty_like(labels)
    for rows, blame in _groups_with_blame(scores, labels, sources, in_failing_slice):
        # The counted pairs hold the model's own confusions too, so they weigh less where those are the larger part.
        pair_weight = 0.25 + blame.least / 2
        posterior = true_class_posterior(scores.take(rows), labels[rows], classes, pair_weight)
        p_wrong[rows] = blame.least * (1 - posterior.of_label)
        p_wrong_at_most[rows] = blame.most * (1 - posterior.of_label)
        confidence[rows] = blame.least * posterior.of_rival
        suggested[rows] = posterior.rival
    disagreements = np.count_nonzero(scores.top[:, 0] != labels)
    worth_a_look = np.count_nonzero(p_wrong_at_most > WORTH_A_LOOK)
    queue_length = max(worth_a_look, np.ceil(QUEUED_DISAGREEMENTS * disagreements))
    return Verdicts(p_wrong, suggested, confidence, scores.own, int(queue_length))


def _groups_with_blame(
    scores: Scores, labels: np.ndarray, sources: np.ndarray, in_failing_slice: np.ndarray
) -> list[tuple[np.ndarray, Blame]]:
    """The rows of each source, and of its failing slices, with the share that is blamed on their labels."""
    sound_rows = {source: np.flatnonzero((sources == source) & ~in_failing_slice) for source in np.unique(sources)}
    sound_rows = {source: rows for source, rows in sound_rows.items() if len(rows)}
    rates = {source: Disagreement.of(scores.take(rows), labels[rows]) for source, rows in sound_rows.items()}
    blames = _blame_of_sources(rates)
    groups = [(sound_rows[source], blame) for source, blame in blames.items()]

    for source in np.unique(sources[in_failing_slice]):
        rows = np.flatnonzero((sources == source) & in_failing_slice)
        inside = Disagreement.of(scores.take(rows), labels[rows]).overall
        # What the slice disagrees by beyond the rest may all be the model's failure.
        outside = rates[source].overall if source in rates else 0
        as_elsewhere = outside / inside if inside > outside else 1
        groups.append((rows, blames.get(source, Blame(0, 0)).times(as_elsewhere)))
    return groups


def _blame_of_sources(rates: dict[int, Disagreement]) -> dict[int, Blame]:
    """For each source, the highest blame that any source has shown, unless its own surest samples rule that out."""
    bounds = {}
    for source, rate in rates.items():
        # A model errs no more on its training samples than on held-out ones, whose labels may be cleaner.
        cleanest = min(rates.values(), key=lambda other: other.overall_high) if source == TRAINING else rate
        bounds[source] = blame_on_labels(rate, cleanest.overall, cleanest.overall_high)
    shown = max((blame.least for blame in bounds.values()), default=LEAST_BLAME)
    return {source: Blame(min(shown, blame.most), blame.most) for source, blame in bounds.items()}
