"""The step of training longer."""

import numpy as np

from confusion_atlas.causes.readings import fit_of
from confusion_atlas.plan import estimates
from confusion_atlas.plan.results import METRIC_NAMES, Curve, Gain, Plan, Step
from confusion_atlas.plan.subject import MISTAKES, Subject
from confusion_atlas.values.frames import FrameKey

MOST_EPOCHS = 24
"""At most so many frames are read for the curve, however long the run is."""
NEAR_HALF = (1 / 8, 3 / 4)
"""The rise is measured if some checkpoint lies in this part of the training. From further off it would be a guess."""
NEEDS_HALFWAY = "What training longer would gain cannot be told. Add a checkpoint from halfway through the training."


def train_longer(subject: Subject) -> Plan:
    """Twice the epochs: a ceiling from the curve and the training error, or with one of them a rank or a bound."""
    run, key, fit = subject.run, subject.key, subject.fit
    curve = _curve(subject)
    halfway = accuracy_halfway(curve.epochs, curve.held_out)
    lacks = [] if halfway is not None else [NEEDS_HALFWAY]
    if halfway is None and (fit is None or key.lam is not None):
        return Plan(lacks=lacks if key.lam is None else [])
    accuracy = 1 - subject.error
    sentences = []
    if halfway is not None:
        name = METRIC_NAMES[subject.metric]
        start = f"{halfway:.1%}" if halfway in curve.held_out else f"an estimated {halfway:.0%}"
        sentences.append(f"Held-out {name} went from {start} to {accuracy:.1%} in the second half of training.")
        if accuracy <= halfway:
            return Plan(dismissed=[f"Training longer is not advised. {sentences[0]}"])
    bars = {"held out": accuracy}
    if fit is None:
        gain = Gain(basis="rank", value=accuracy - (halfway or 0))
    else:
        training_error, _ = fit.error_rates(subject.weights)
        unfitted = estimates.unfitted_error(training_error, subject.error)
        bars = {"in training": 1 - training_error, **bars}
        sentences.append(f"The model still misses {training_error:.1%} of its training samples.")
        if halfway is None:
            gain = estimates.bound(min(training_error, subject.error), estimates.UNFITTED_GAINED * unfitted)
        else:
            room = estimates.room_to_train(unfitted, accuracy - halfway)
            gain = estimates.ceiling(estimates.TRAIN_LONGER(room, subject.error))
    if halfway is None:
        sentences.append("More training, or a larger model, may fit them.")
    else:
        sentences.append(f"Double the {run.time_axis}s, and stretch the schedule.")
    training_key = _training_key(subject)
    step = Step(
        action="train_longer",
        where="all classes",
        title="Train twice as long",
        text=" ".join(sentences),
        gain=gain,
        curve=curve if len(curve.epochs) > 1 else None,
        measure=subject.measure,
        bars=bars,
        link="Open the training mistakes" if training_key else "Open the mistakes",
        key=training_key or key,
        view=MISTAKES,
    )
    return Plan(steps=[step], lacks=lacks)


def accuracy_halfway(epochs: list[int], accuracies: list[float]) -> float | None:
    """The accuracy after half of the training, along a line in the logarithm of time, if a checkpoint lies near."""
    times = np.array(epochs) + (epochs[0] == 0)  # which is then taken for a count from zero
    shares = times / times[-1]
    if not np.any((shares >= NEAR_HALF[0]) & (shares <= NEAR_HALF[1])):
        return None
    if shares[0] <= 0.5:
        return float(np.interp(np.log(0.5), np.log(shares), accuracies))
    rise_per_doubling = (accuracies[-1] - accuracies[0]) / -np.log2(shares[0])
    return float(np.clip(accuracies[-1] - rise_per_doubling, 0, 1))


def _curve(subject: Subject) -> Curve:
    run = subject.run
    keys = run.keys_of(subject.key.series)
    places = np.unique(np.linspace(0, len(keys) - 1, min(len(keys), MOST_EPOCHS)).round()).astype(int)
    chosen = [keys[place] for place in places]
    fits = [fit_of(run, key) for key in chosen]
    training = [1 - fit.error_rates(subject.weights)[0] for fit in fits if fit]
    return Curve(
        epochs=[key.epoch for key in chosen],
        held_out=[subject.accuracy(run.frame(key).confusions) for key in chosen],
        training=training if all(fits) else [],
    )


def _training_key(subject: Subject) -> FrameKey | None:
    """The same model's frame of a training split."""
    keys = (subject.key._replace(split=split) for split, role in subject.run.roles.items() if role == "training")
    return next((key for key in keys if key in subject.run.records), None)
