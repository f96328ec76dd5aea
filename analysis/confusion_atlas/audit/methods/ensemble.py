"""Each sample's class probabilities, without its own label, from up to four classifiers.

Their logits are added with the weights that make the labels likeliest, which also calibrates them.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from confusion_atlas.audit.methods.discriminant import Block, OutOfFoldDiscriminant, row_chunks, total_width
from confusion_atlas.audit.methods.neighbours import nearest, unit
from confusion_atlas.values.scores import Scores

VOTE_SMOOTHING = 0.02
"""Added to each class's share of the votes, so that a class without a vote is unlikely, and not impossible."""
LEAST_PROBABILITY = 1e-8
"""Below this, a float32 probability beside one near 1 is rounding error."""
SEARCHED_LOGITS = 128
"""The logits of more classes are projected at random to this many dimensions, which keeps distances about the same."""
FITTING_SAMPLES = 2000
"""Plenty for four weights. With many classes fewer are taken, to bound the memory."""

Classifier = Callable[[np.ndarray], np.ndarray]
"""From rows to their logits, shaped (rows, classes)."""


@dataclass(frozen=True, eq=False)
class Evidence:
    """What the samples' classes are predicted from. It takes ``blocks`` or ``outputs``.

    ``blocks`` of features give a linear discriminant, and a vote of the samples with the most similar logits.
    The model's ``outputs`` at some epochs are averaged. The ``neighbours`` in the features, (samples, a few) rows
    with the nearest first, vote with their labels.
    """

    classes: int
    labels: np.ndarray
    is_held_out: np.ndarray
    blocks: Sequence[Block] = ()
    outputs: Sequence[Scores] = ()
    neighbours: np.ndarray | None = None


def class_probabilities(evidence: Evidence) -> Scores:
    """The probabilities of each sample's true class, before its label is seen."""
    labels, classes = evidence.labels, evidence.classes
    blocks, outputs = evidence.blocks, evidence.outputs
    classifiers: list[Classifier] = []
    if blocks:
        discriminant = OutOfFoldDiscriminant(blocks, labels, classes)
        classifiers.append(discriminant.logits)
        classifiers.append(partial(_log_votes, labels[_neighbours_by_logits(discriminant)], classes))
    if outputs:
        floors = [_probability_floor(scores, classes) for scores in outputs]
        classifiers.append(partial(_mean_log_output, outputs, floors, labels, classes))
    if evidence.neighbours is not None:
        classifiers.append(partial(_log_votes, labels[evidence.neighbours], classes))

    def stacked_logits(rows: np.ndarray) -> np.ndarray:
        return np.stack([classifier(rows) for classifier in classifiers], axis=2)

    # Held-out labels are often the better checked, and the model has not been fitted to them.
    held_out_first = np.lexsort((np.random.default_rng(0).random(len(labels)), ~evidence.is_held_out))
    fitting_rows = next(row_chunks(held_out_first[:FITTING_SAMPLES], classes))
    weights = _likeliest_weights(stacked_logits(fitting_rows), labels[fitting_rows])
    parts = []
    for rows in row_chunks(np.arange(len(labels)), classes + total_width(blocks)):
        parts.append(Scores.of(stacked_logits(rows) @ weights, labels[rows], logits=True))
    return Scores.joined(parts)


def _neighbours_by_logits(discriminant: OutOfFoldDiscriminant) -> np.ndarray:
    """Each sample's neighbours in the directions that tell the classes apart, where little else sets samples apart."""
    classes = discriminant.classes
    gaussian = np.random.default_rng(0).normal(size=(classes, min(classes, SEARCHED_LOGITS)))
    projection = np.linalg.qr(gaussian).Q.astype(np.float32)
    projection -= projection.mean(0)  # what is added to all logits alike says nothing
    chunks_of_rows = row_chunks(np.arange(len(discriminant.fold)), classes + total_width(discriminant.blocks))
    points = np.vstack([discriminant.logits(rows) @ projection for rows in chunks_of_rows])
    return nearest(unit(points - points.mean(0)))


def _likeliest_weights(logits: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The classifiers' weights, from their ``logits``, shaped (samples, classes, classifiers).

    A share of the labels, which is fitted too, is taken to be random. Without it, wrong labels would flatten every
    probability.
    """
    samples, classes, classifiers = logits.shape
    rows = np.arange(samples)

    def loss_and_gradient(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        weights, random_share = parameters[:-1], parameters[-1]
        probabilities = softmax(logits @ weights.astype(np.float32), axis=1)
        of_label = probabilities[rows, labels].astype(float)
        likelihood = (1 - random_share) * of_label + random_share / classes
        expected_logits = np.einsum("sc,scm->sm", probabilities, logits)
        by_weights = ((1 - random_share) * of_label / likelihood) @ (logits[rows, labels] - expected_logits)
        by_share = np.sum((1 / classes - of_label) / likelihood)
        return -np.log(likelihood).mean(), -np.append(by_weights, by_share) / samples

    start = np.append(np.full(classifiers, 0.5 / classifiers), 0.1)
    bounds = [(0, 10)] * classifiers + [(1e-4, 0.9)]
    fit = minimize(loss_and_gradient, start, jac=True, bounds=bounds, options={"ftol": 1e-5})
    return fit.x[:-1].astype(np.float32)


def _probability_floor(scores: Scores, classes: int) -> float:
    """What a probability of zero is taken for. A forest's zeros only say that it is below the smallest step."""
    smallest_step = scores.probability[scores.probability > 0].min(initial=1)
    return max(min(smallest_step / 2, 0.1 / classes), LEAST_PROBABILITY)


def _mean_log_output(
    outputs: Sequence[Scores], floors: Sequence[float], labels: np.ndarray, classes: int, rows: np.ndarray
) -> np.ndarray:
    """The mean over the epochs of the log-probabilities. The classes beyond the stored top share what is left."""
    total = np.zeros((len(rows), classes), np.float32)
    for all_scores, floor in zip(outputs, floors, strict=True):
        scores = all_scores.take(rows)
        beyond_top = (1 - scores.probability.sum(1)) / max(classes - scores.top.shape[1], 1)
        probabilities = np.repeat(np.minimum(beyond_top, scores.probability[:, -1])[:, None], classes, axis=1)
        np.put_along_axis(probabilities, scores.top, scores.probability, axis=1)
        probabilities[np.arange(len(rows)), labels[rows]] = scores.own
        total += np.log(np.maximum(probabilities, floor))
    return total / len(outputs)


def _log_votes(neighbours_labels: np.ndarray, classes: int, rows: np.ndarray) -> np.ndarray:
    """The log of each class's share of the neighbours' votes. The k-th nearest has a vote of 1/k."""
    votes = 1 / np.arange(1, neighbours_labels.shape[1] + 1)
    shares = np.full((len(rows), classes), VOTE_SMOOTHING, np.float32)
    for voted, vote in zip(neighbours_labels[rows].T, votes / votes.sum(), strict=True):
        shares[np.arange(len(rows)), voted] += vote
    return np.log(shares)
