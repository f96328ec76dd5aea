"""The steps of collecting data: for all classes, and for those that training is short of."""

import numpy as np

from confusion_atlas.causes.readings import lack_for_a_reading
from confusion_atlas.plan import estimates
from confusion_atlas.plan.results import Plan, Step
from confusion_atlas.plan.subject import MISTAKES, MOST_NAMED, Subject, named

STARVED = 1 / 3
"""What "short of" means: for its weight in the metric, a class has at most this share of the usual training samples."""


def more_data(subject: Subject) -> Plan:
    """Twice the samples, estimated from the gap between training and held-out accuracy."""
    fit = subject.fit
    if fit is None:
        return Plan(
            lacks=[f"Whether more data would help cannot be told. {lack_for_a_reading(subject.run, subject.key)}"]
        )
    training_error, held_out_error = fit.error_rates(subject.weights)
    scores = f"The model scores {1 - training_error:.1%} on its training samples and {1 - held_out_error:.1%} held out."
    if held_out_error <= training_error:
        return Plan(dismissed=[f"More data is not advised. {scores}"])
    recall_in_training = fit.training.correct / fit.training.support.clip(1)
    lost_by_class = subject.weights * (recall_in_training * subject.cells.support - subject.cells.correct)
    widest = [
        int(index) for index in np.argsort(-lost_by_class, kind="stable")[:MOST_NAMED] if lost_by_class[index] > 0
    ]
    step = Step(
        action="more_data",
        where="all classes",
        title="Collect twice the data",
        text=(
            f"{scores} The gap costs most in {named([subject.run.labels[index] for index in widest])}. The gain is "
            "that of twice the samples of every class, in the same number of training steps."
        ),
        gain=estimates.MORE_DATA(held_out_error - training_error, subject.error),
        measure=subject.measure,
        bars={"in training": 1 - training_error, "held out": 1 - held_out_error},
        link="Open the held-out mistakes",
        key=subject.key,
        view=MISTAKES,
    )
    return Plan(steps=[step])


def fill_classes(subject: Subject) -> Plan:
    """The usual number of samples for the classes that are short of them, with their excess errors as the bound."""
    run, cells = subject.run, subject.cells
    if run.train_counts is None:
        return Plan()
    class_weights = subject.weights * cells.support
    is_present = cells.support > 0
    samples_per_weight = run.train_counts / np.where(is_present, class_weights, 1)
    usual = np.quantile(samples_per_weight[is_present], 0.5, method="higher")
    is_starved = is_present & (samples_per_weight <= STARVED * usual)
    if not usual or not is_starved.any():
        return Plan()
    recall = cells.correct / cells.support.clip(1)
    of_starved = float(np.average(recall, weights=class_weights * is_starved))
    of_others = float(np.average(recall, weights=class_weights * ~is_starved))
    if of_starved >= of_others:
        return Plan()
    excess_by_class = (of_others - recall) * class_weights
    starved = sorted(np.flatnonzero(is_starved).tolist(), key=lambda index: -excess_by_class[index])
    names = named([run.labels[index] for index in starved])
    excess = float(excess_by_class[starved].sum())
    held = int(run.train_counts[starved].sum())
    step = Step(
        action="more_data",
        where="; ".join(run.classes[index] for index in starved),
        title=f"Collect more of {names}",
        text=(
            f"The run counts {held:,} training samples of {'this class' if len(starved) == 1 else 'these classes'}, "
            f"where {usual * class_weights[starved].sum():,.0f} would be in line with the others. The recall is "
            f"{of_starved:.0%}, against {of_others:.0%} for the rest. The bound is for doing as well as those."
        ),
        gain=estimates.bound(excess, estimates.EXCESS_GAINED * excess),
        measure="Recall",
        bars={**{run.labels[index]: float(recall[index]) for index in starved[:MOST_NAMED]}, "the rest": of_others},
        link=f"Open the mistakes in {run.labels[starved[0]]}",
        key=subject.key,
        true=starved[0],
        view=MISTAKES,
    )
    return Plan(steps=[step])
