"""The account of all errors: what no tested cause explains is read as not fitted, or as not generalised.

It needs only the frames, so it is worked out when it is asked for, and is not stored.
"""

from functools import cached_property, lru_cache
from itertools import islice

import numpy as np

from confusion_atlas.causes.methods.fit import Fit, Scope
from confusion_atlas.causes.results import TITLES, Bar, Cause, Causes, Chart, Diagnosis, Explanation
from confusion_atlas.causes.stored import CAUSES, obstacle
from confusion_atlas.runs.folder import RunFolder
from confusion_atlas.runs.splits import is_trained_on
from confusion_atlas.values.frames import Confusions, FrameKey

EXAMPLES_SEARCHED = 20
"""A rarer confusion would make a poor example."""
NEEDS_TRAINING = "Record or import the predictions for some training samples too, as a split called train."
NEEDS_HELD_OUT = "Record or import the predictions for held-out samples too, as a split called val."
MAY_BE_OUT_OF_FOLD = (
    "The imported training predictions are not clearly better than the held-out ones, as if they were out-of-fold. "
    "Import the trained model's own, or if these are its own, an earlier epoch as well."
)
_TEXTS: dict[Cause, str] = {
    "not_fitted": "The model makes such errors on its training samples too.",
    "not_generalised": "The model has fitted its training samples, and that does not carry over to new ones.",
}
_ADVICE: dict[Cause, str] = {
    "not_fitted": "Train for longer, or train a larger model.",
    "not_generalised": "Add data, augmentation or regularisation.",
}


@lru_cache(maxsize=64)
def fit_of(run: RunFolder, key: FrameKey) -> Fit | None:
    """The frame beside the same model's predictions for its training samples, if the run has counts of both.

    One imported epoch without a gap gives ``None``: an underfitted model and out-of-fold predictions look the same.
    """
    fit = _counted_fit(run, key)
    is_ambiguous = fit is not None and run.kind_of_input == "predictions" and len(run.headers) == 1 and not fit.has_gap
    return None if is_ambiguous else fit


def _counted_fit(run: RunFolder, key: FrameKey) -> Fit | None:
    if is_trained_on(run.roles[key.split]):
        return None
    # A probe is trained on the fitting rows alone.
    roles = ("fitting",) if key.lam is not None else ("fitting", "training")
    keys = [key._replace(split=split) for split, role in run.roles.items() if role in roles]
    parts = [run.frame(other).confusions for other in keys if other in run.records or other in run.fitting_records]
    held_out = run.frame(key).confusions
    if not parts or not all(cells.counted for cells in (held_out, *parts)):
        return None
    columns = (np.concatenate([getattr(cells, name) for cells in parts]) for name in ("true", "predicted", "count"))
    training = Confusions.of(held_out.classes, *columns)
    return Fit(training, held_out) if (training.support * held_out.support).any() else None


def lack_for_a_reading(run: RunFolder, key: FrameKey) -> str:
    """What to record, where ``fit_of`` has nothing."""
    if is_trained_on(run.roles[key.split]):
        return NEEDS_HELD_OUT
    return MAY_BE_OUT_OF_FOLD if _counted_fit(run, key) else NEEDS_TRAINING


class Account:
    """Every confusion of the frame ``key``, with the tested causes that stand for it and the readings of its rest."""

    def __init__(self, run: RunFolder, tested: Causes | None) -> None:
        self.run = run
        self.key = tested.key if tested else run.find()
        self.fit = fit_of(run, self.key)
        self._tested = tested.diagnoses if tested else []
        self._cells = run.frame(self.key).confusions
        self.errors = int(self._cells.count[self._cells.errors].sum())

    @cached_property
    def examined(self) -> list[Diagnosis]:
        """The confusions for which the causes were tested, the weightiest first."""
        return self._with_readings(self._tested)

    def of(self, true: int, predicted: int) -> Diagnosis:
        """The diagnosis of one confusion."""
        for diagnosis in self.examined:
            if (diagnosis.true, diagnosis.predicted) == (true, predicted):
                return diagnosis
        return self._with_readings([self._unexamined(true, predicted, self._cells.cell(true, predicted))])[0]

    def diagnoses(self) -> list[Diagnosis]:
        """The examined confusions, and then all others by their number of errors."""
        others = zip(*self._other_cells, strict=True)
        return [*self.examined, *self._with_readings([self._unexamined(*cell) for cell in others])]

    @cached_property
    def shares(self) -> dict[Cause, float]:
        """The part of all errors that each cause is credited with. They add up to 1."""
        errors_by_cause = dict.fromkeys(TITLES, 0.0)
        for diagnosis in self.examined:
            for explanation in diagnosis.explanations:
                errors_by_cause[explanation.cause] += diagnosis.errors * explanation.credited
        true, predicted, count = self._other_cells
        is_readable = np.zeros(len(true), bool)
        if self.fit is not None and len(true):
            is_readable = self.fit.training.support[true] > 0
            unfitted, _ = self.fit.unfitted_shares(true, predicted, count)
            errors_by_cause["not_fitted"] += float(count[is_readable] @ unfitted[is_readable])
            errors_by_cause["not_generalised"] += float(count[is_readable] @ (1 - unfitted[is_readable]))
        errors_by_cause["unknown"] += float(count[~is_readable].sum())
        return {cause: errors / self.errors for cause, errors in errors_by_cause.items() if errors > 1e-9}

    def example_of(self, cause: Cause) -> tuple[int, int]:
        """The weightiest confusion that the cause leads, or else one that it has a part in, or else the commonest."""
        commonest = [
            self._unexamined(*cell) for cell in islice(zip(*self._other_cells, strict=True), EXAMPLES_SEARCHED)
        ]
        diagnoses = [*self.examined, *self._with_readings(commonest)]
        leading = [each for each in diagnoses if each.cause == cause]
        partly = [each for each in diagnoses if any(explanation.cause == cause for explanation in each.explanations)]
        example = (leading or partly or diagnoses)[0]
        return example.true, example.predicted

    @cached_property
    def _other_cells(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The true class, the predicted class and the count of the confusions that were not examined."""
        cells = self._cells
        examined = [diagnosis.true * cells.classes + diagnosis.predicted for diagnosis in self._tested]
        others = np.flatnonzero(cells.errors & ~np.isin(cells.true * cells.classes + cells.predicted, examined))
        others = others[np.argsort(-cells.count[others], kind="stable")]
        return cells.true[others], cells.predicted[others], cells.count[others]

    def _unexamined(self, true: int, predicted: int, errors: float) -> Diagnosis:
        samples = int(self._cells.support[true])
        return Diagnosis(true=int(true), predicted=int(predicted), errors=int(errors), samples=samples, examined=False)

    def _with_readings(self, diagnoses: list[Diagnosis]) -> list[Diagnosis]:
        """The diagnoses, with explanations for the share of their errors that no cause is credited with."""
        if self.fit is None or not diagnoses:
            lack = f"Whether the model has fitted this cannot be told. {lack_for_a_reading(self.run, self.key)}"
            return [
                _completed(diagnosis, [Explanation(cause="unknown", text=lack, share=1)]) for diagnosis in diagnoses
            ]
        true, predicted, errors = np.array([(each.true, each.predicted, each.errors) for each in diagnoses]).T
        training_errors = self.fit.training_errors(true, predicted)
        unfitted, scopes = self.fit.unfitted_shares(true, predicted, errors)
        return [
            _completed(diagnosis, _readings(self.fit, diagnosis, *figures, names=self.run.labels))
            for diagnosis, *figures in zip(diagnoses, training_errors, unfitted, scopes, strict=True)
        ]

    def chart(self, diagnosis: Diagnosis) -> Chart | None:
        """The confusion's rate in training and held out."""
        if self.fit is None or not self.fit.training.support[diagnosis.true]:
            return None
        in_training = self.fit.training.cell(diagnosis.true, diagnosis.predicted)
        bars = [
            Bar.counted("in training", in_training, self.fit.training.support[diagnosis.true]),
            Bar.counted("held out", diagnosis.errors, diagnosis.samples),
        ]
        return Chart(title=f"Taken for {self.run.labels[diagnosis.predicted]}", bars=bars)


def account_of(run: RunFolder) -> Account | None:
    """The run's account, or ``None`` where the causes are yet to be tested or there is nothing to test or read."""
    return _account(run, CAUSES.stamp(run))


@lru_cache(maxsize=4)
def _account(run: RunFolder, stamp: str | None) -> Account | None:
    if run.kind_of_input == "dataset":
        return None
    tested = CAUSES.latest(run)
    has_only_readings = bool(run.records and obstacle(run) and fit_of(run, run.find()))
    return Account(run, tested) if tested or has_only_readings else None


def _completed(diagnosis: Diagnosis, readings: list[Explanation]) -> Diagnosis:
    """The diagnosis with the ``readings``, whose shares are scaled to what its causes leave over."""
    rest = 1 - sum(explanation.credited for explanation in diagnosis.explanations)
    scaled = [
        reading.model_copy(update={"share": rest * reading.share, "credited": rest * reading.share})
        for reading in readings
        if rest * reading.share > 1e-9
    ]
    return diagnosis.model_copy(update={"explanations": [*diagnosis.explanations, *scaled]})


def _readings(
    fit: Fit, diagnosis: Diagnosis, training_errors: int, unfitted: float, scope: Scope, *, names: list[str]
) -> list[Explanation]:
    """The two readings of a confusion, the larger first."""
    true = diagnosis.true
    training_size = int(fit.training.support[true])
    if not training_size:
        lack = f"The run has no training sample of {names[true]}. Train on some, and record them."
        return [Explanation(cause="unknown", text=lack, share=1)]
    evidence = (
        f"{names[true]} is taken for {names[diagnosis.predicted]} in {training_errors:,} of {training_size:,} training "
        f"samples, and in {diagnosis.errors:,} of {diagnosis.samples:,} held-out ones.{_wider_rates(fit, true, scope)}"
    )
    shares: dict[Cause, float] = {"not_fitted": unfitted, "not_generalised": 1 - unfitted}
    return [
        Explanation(cause=cause, text=_TEXTS[cause], evidence=evidence, advice=_ADVICE[cause], share=share)
        for cause, share in sorted(shares.items(), key=lambda item: -item[1])
    ]


def _wider_rates(fit: Fit, true: int, scope: Scope) -> str:
    if scope == Scope.PAIR:
        return ""
    if scope == Scope.CLASS:
        training, held_out = (1 - cells.correct[true] / cells.support[true] for cells in (fit.training, fit.held_out))
        subject = "the class"
    else:
        training, held_out = fit.overall_rates
        subject = "all classes"
    return (
        f" Those counts leave it open, so the shares are those of {subject}: the model misses {training:.1%} in "
        f"training and {held_out:.1%} held out."
    )
