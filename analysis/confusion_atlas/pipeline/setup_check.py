"""The set-up check: would the model do much better with another preprocessing, or another order of the classes?

The held-out samples that it uses are cut in two. An alternative is chosen on one half and tested on the other, since
whatever is chosen from many does well on the samples that chose it. A right set-up is cleared on few samples; the
check spends more only once it has a suspect.
"""

import math
import time
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import linear_sum_assignment, minimize
from scipy.special import bdtrc, log_softmax
from scipy.stats import ttest_1samp

from confusion_atlas.datasets.splits import at_most
from confusion_atlas.pipeline.setup_alternatives import Alternatives
from confusion_atlas.pipeline.setup_trials import Trials
from confusion_atlas.pipeline.subject import Subject
from confusion_atlas.probing.capture import evaluating
from confusion_atlas.values.preprocessing import Preprocessing

LEAST_GAIN = 0.05
"""The accuracy that an alternative must add: half of the ten points that are to be caught, for the sampling error."""

SIGNIFICANCE = 0.01

HALF_SAMPLES = 300
"""The standard error of a gain is then under 3 points, where the two set-ups differ on a quarter of the samples."""

SCREENING_SAMPLES = 32
"""Of the first half. Every alternative is tried on these, and most go no further."""

LEAST_LOSS_GAIN = 0.05
"""In nats. Alternatives that are closer count as alike, and the search stays or takes the more usual one."""

FREE_SECONDS = 1.5
SHARE_OF_JOB = 1 / 40
"""Measuring the given set-up may take the larger of these two. It is about half of what the check costs."""

ORDER_SAMPLES_PER_CLASS = 30
"""The training samples that help to fit an order. It goes into a file, and so has to be right in every class."""

_INVERSE_TEMPERATURES = np.geomspace(1 / 4, 4, 9)


@dataclass(frozen=True)
class Comparison:
    """The accuracies of the given set-up and of an alternative, on ``samples`` that had no part in choosing it."""

    samples: int
    given: float
    alternative: float


@dataclass(frozen=True)
class WrongPreprocessing:
    comparison: Comparison
    given: Preprocessing
    better: Preprocessing


@dataclass(frozen=True)
class WrongOrder:
    """``classes`` are in the order that fits the model's outputs. The samples do not settle the ``uncertain`` ones."""

    comparison: Comparison
    classes: list[str]
    uncertain: list[str]


Mistake = WrongPreprocessing | WrongOrder


@dataclass(frozen=True)
class Verdict:
    """The given set-up's ``accuracy`` on so many held-out ``samples``, and the mistake if one was found."""

    accuracy: float
    samples: int
    mistake: Mistake | None


def can_check(subject: Subject) -> bool:
    """Whether the check is wanted and has something to judge. No option could mend what a user's own loader does."""
    has_two_halves = len(subject.data.val.ids) >= 2
    return subject.options.setup_check and subject.has_output and not subject.from_loaders and has_two_halves


def check_setup(subject: Subject, checkpoint_count: int, seed: int = 0) -> Verdict:
    """The verdict on the weights that the model holds now. ``checkpoint_count`` gives the size of the job."""
    trials = Trials(subject)
    halves = _halves(trials.labels, seed)
    with evaluating(subject.model.module):
        affordable = halves[:, : _affordable_half(trials, halves[0], checkpoint_count)]
        accuracy = float(trials.hits(affordable.ravel()).mean())
        mistake: Mistake | None = None
        if accuracy <= 1 - LEAST_GAIN:
            mistake = _wrong_preprocessing(trials, halves) or _wrong_order(trials, halves, affordable)
    return Verdict(accuracy, affordable.size, mistake)


def _halves(labels: np.ndarray, seed: int) -> np.ndarray:
    """Two random draws of rows, shaped (2, samples). The two in a column are of one class wherever that can be.

    With more classes than samples, an order that is fitted on one half would otherwise say nothing of the other.
    """
    random = np.random.default_rng(seed)
    shuffled = random.permutation(len(labels))
    by_class = shuffled[np.argsort(labels[shuffled], kind="stable")]
    pairs = by_class[: len(labels) // 2 * 2].reshape(-1, 2)
    return random.permutation(pairs)[:HALF_SAMPLES].T


def _affordable_half(trials: Trials, choosing: np.ndarray, checkpoint_count: int) -> int:
    """How many samples of each half the given set-up can be measured on, in the time that the check has."""
    screening = choosing[:SCREENING_SAMPLES]
    start = time.perf_counter()
    trials.log_probabilities(screening)
    sample_seconds = (time.perf_counter() - start) / len(screening)
    data = trials.subject.data
    job_samples = checkpoint_count * (len(data.train.ids) + len(data.val.ids))
    samples = max(FREE_SECONDS / sample_seconds, SHARE_OF_JOB * job_samples)
    return max(int(samples / 2), SCREENING_SAMPLES)


def _wrong_preprocessing(trials: Trials, halves: np.ndarray) -> WrongPreprocessing | None:
    given = trials.given
    if given is None:
        return None
    choosing, testing = halves
    alternatives = Alternatives(trials.subject)
    suspect = _search(trials, alternatives, given, choosing[:SCREENING_SAMPLES])
    if suspect == given:
        return None
    # The bar is lower than in the test, so that a true mistake is not lost to the sampling error twice.
    if trials.hits(choosing, suspect).mean() - trials.hits(choosing).mean() < LEAST_GAIN / 2:
        return None
    better = _search(trials, alternatives, suspect, choosing)
    better = _without_needless_resizing(trials, given, better, choosing)
    as_given = np.stack([trials.log_probabilities(half) for half in halves])
    as_better = np.stack([trials.log_probabilities(half, better) for half in halves])
    comparison = _test(as_given[1], as_better[1], trials.labels[testing])
    if comparison is None:
        return None
    if alternatives.is_backed_by_batch_norm(better) or _beats_recalibration(as_given, as_better, trials.labels[halves]):
        return WrongPreprocessing(comparison, given, better)
    return None


def _beats_recalibration(given: np.ndarray, alternative: np.ndarray, labels: np.ndarray) -> bool:
    """Whether the alternative has a significantly lower Brier score than the given set-up has once it is recalibrated.

    Early in a training the scale and the offsets of the outputs are far from fitted, and a shift of the inputs may
    happen to mend them. A true mistake loses more than a recalibration can bring back. The log-probabilities are
    shaped (2, samples, classes). Each half is recalibrated on the other, and the test is the paired t-test.
    """
    recalibrated = np.stack([_recalibrated(given[half], given[1 - half], labels[1 - half]) for half in (0, 1)])
    gains = _brier_scores(recalibrated, labels) - _brier_scores(alternative, labels)
    return bool(ttest_1samp(gains.ravel(), 0, alternative="greater").pvalue <= SIGNIFICANCE)


def _recalibrated(logits: np.ndarray, fitting_logits: np.ndarray, fitting_labels: np.ndarray) -> np.ndarray:
    """Log-probabilities at the temperature, and with the offset for each class, that suit the fitting samples best.

    The offsets have a standard normal prior, since a class may have one sample or none.
    """
    centre = fitting_logits.mean(0, dtype=float)
    spread = (fitting_logits - centre).std() or 1.0
    standardised = (fitting_logits - centre) / spread

    def loss_and_gradient(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        scale, offsets = parameters[0], parameters[1:]
        log_probabilities = log_softmax(scale * standardised + offsets, axis=1)
        residuals = _residuals(log_probabilities, fitting_labels)
        loss = offsets @ offsets / 2 - _of_true_class(log_probabilities, fitting_labels).sum()
        return loss, np.append((residuals * standardised).sum(), residuals.sum(0) + offsets)

    class_count = len(centre)
    bounds = [(0, None), *[(None, None)] * class_count]  # a negative scale would put the classes in another order
    fitted = minimize(loss_and_gradient, np.zeros(1 + class_count), jac=True, method="L-BFGS-B", bounds=bounds).x
    return log_softmax(fitted[0] * (logits - centre) / spread + fitted[1:], axis=1)


def _search(trials: Trials, alternatives: Alternatives, start: Preprocessing, rows: np.ndarray) -> Preprocessing:
    """The preprocessing at which a greedy descent of the loss on these rows ends."""
    current = start
    while True:
        losses = {
            candidate: _loss_under(trials, rows, candidate) for candidate in [current, *alternatives.near(current)]
        }
        good_enough = min(losses.values()) + LEAST_LOSS_GAIN
        best = next(candidate for candidate, loss in losses.items() if loss <= good_enough)
        if best == current:
            return current
        current = best


def _without_needless_resizing(
    trials: Trials, given: Preprocessing, better: Preprocessing, rows: np.ndarray
) -> Preprocessing:
    """The better one at the given size, if that is as good. The search may have passed through another on its way."""
    same_size = replace(better, size=given.size)
    is_as_good = _loss_under(trials, rows, same_size) <= _loss_under(trials, rows, better) + LEAST_LOSS_GAIN
    return same_size if is_as_good else better


def _loss_under(trials: Trials, rows: np.ndarray, preprocessing: Preprocessing) -> float:
    """The loss of the rows under that preprocessing, which is infinite if the model cannot take it."""
    try:
        log_probabilities = trials.log_probabilities(rows, preprocessing)
    except Exception:  # the model's own code may refuse another size in any way, or overflow on other values
        return math.inf
    return _tempered_loss(log_probabilities, trials.labels[rows])


def _tempered_loss(logits: np.ndarray, labels: np.ndarray) -> float:
    """The log loss at the best temperature, so that a model gains little by being only more or less confident."""
    losses = []
    for inverse_temperature in _INVERSE_TEMPERATURES:
        tempered = log_softmax(inverse_temperature * logits, axis=1)
        losses.append(-_of_true_class(tempered, labels).mean())
    return float(min(losses))


def _wrong_order(trials: Trials, halves: np.ndarray, affordable: np.ndarray) -> WrongOrder | None:
    if trials.subject.outputs.columns is not None:  # they were matched to the classes by name
        return None
    choosing, testing = affordable
    rough_order = fit_order(trials.log_probabilities(choosing), trials.labels[choosing])
    if not _contradicts_given_order(rough_order, trials.log_probabilities(testing), trials.labels[testing]):
        return None

    choosing, testing = halves
    data = trials.subject.data
    training = at_most(data.train.labels, ORDER_SAMPLES_PER_CLASS * len(data.classes))
    log_probabilities = np.concatenate(
        [trials.log_probabilities(choosing), trials.training_log_probabilities(training)]
    )
    labels = np.concatenate([trials.labels[choosing], data.train.labels[training]])
    order = fit_order(log_probabilities, labels)
    given = trials.log_probabilities(testing)
    comparison = _test(given, given[:, order], trials.labels[testing])
    if comparison is None or not _contradicts_given_order(order, given, trials.labels[testing]):
        return None
    classes = [data.classes[index] for index in np.argsort(order)]
    uncertain = [data.classes[index] for index in _uncertain_classes(log_probabilities, labels)]
    return WrongOrder(comparison, classes, uncertain)


def fit_order(log_probabilities: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Each class's output, in the most probable one-to-one assignment.

    Beforehand a class is taken to be about as likely to keep its place as to have any other, so that one with few
    samples stays where it is. What an output gives to all samples alike is no evidence, and is taken off.
    """
    class_count = log_probabilities.shape[1]
    evidence = math.log(class_count) * np.eye(class_count)
    np.add.at(evidence, labels, log_probabilities - log_probabilities.mean(0))
    _, outputs = linear_sum_assignment(evidence, maximize=True)
    return outputs


def _contradicts_given_order(order: np.ndarray, log_probabilities: np.ndarray, labels: np.ndarray) -> bool:
    """Whether the order moves enough samples to matter, and on average makes their labels twice as probable.

    The outputs of an untrained model follow the classes a little, so some order does lift its accuracy. But unlike a
    trained model it holds no opinion against the given order.
    """
    is_moved = order[labels] != labels
    if is_moved.mean() < LEAST_GAIN:
        return False
    gain = _of_true_class(log_probabilities[:, order], labels) - _of_true_class(log_probabilities, labels)
    return bool(gain[is_moved].mean() >= math.log(2))


def _uncertain_classes(log_probabilities: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The classes that get different outputs from two halves of the samples."""
    by_class = np.argsort(labels, kind="stable")
    first, second = (fit_order(log_probabilities[rows], labels[rows]) for rows in (by_class[::2], by_class[1::2]))
    return np.flatnonzero(first != second)


def _test(given: np.ndarray, alternative: np.ndarray, labels: np.ndarray) -> Comparison | None:
    """Both accuracies, if the alternative's log-probabilities are substantially and significantly better.

    Significance is by McNemar's exact test, one-sided. The alternative must also have a lower Brier score than the
    classes' frequencies: a model that has learnt nothing can gain accuracy by always naming a commoner class.
    """
    given_hits = given.argmax(1) == labels
    alternative_hits = alternative.argmax(1) == labels
    mended = int((alternative_hits & ~given_hits).sum())
    broken = int((given_hits & ~alternative_hits).sum())
    if (mended - broken) / len(labels) < LEAST_GAIN:
        return None
    p_value = bdtrc(mended - 1, mended + broken, 0.5)  # the binomial probability of at least that many
    brier_score_of_frequencies = 1 - np.square(np.bincount(labels) / len(labels)).sum()
    if p_value > SIGNIFICANCE or _brier_scores(alternative, labels).mean() >= brier_score_of_frequencies:
        return None
    return Comparison(len(labels), float(given_hits.mean()), float(alternative_hits.mean()))


def _brier_scores(log_probabilities: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return np.square(_residuals(log_probabilities, labels)).sum(-1)


def _residuals(log_probabilities: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The probabilities less the one-hot labels."""
    return np.exp(log_probabilities) - (labels[..., None] == np.arange(log_probabilities.shape[-1]))


def _of_true_class(log_probabilities: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return log_probabilities[np.arange(len(labels)), labels]
