"""The steps that change labels: fixing wrong ones and merging classes. Leaks come from the same audit."""

import numpy as np

from confusion_atlas.audit.leaks import leak, search_caveat
from confusion_atlas.audit.results import Audit
from confusion_atlas.audit.stored import AUDIT, why_unjudged
from confusion_atlas.causes.stored import CAUSES
from confusion_atlas.plan import estimates
from confusion_atlas.plan.results import Plan, Step
from confusion_atlas.plan.subject import MISTAKES, MOST_NAMED, Subject, named
from confusion_atlas.runs.sample_index import index_samples

REVIEW = {"tab": "review", "review": "labels"}


def leaks(subject: Subject) -> Plan:
    """A caveat if held-out samples have copies in training."""
    audit = AUDIT.latest(subject.run)
    leaked = audit and leak(subject.run, audit, subject.key)
    if not leaked:
        return Plan()
    text = f"{leaked.leaked:,} of the {leaked.samples:,} held-out samples have a near-duplicate in training."
    if leaked.without is not None:
        text += f" Without them the accuracy is {leaked.without:.1%}, and not {leaked.accuracy:.1%}."
    return Plan(caveats=[text + search_caveat(subject.run)])


def fix_labels(subject: Subject) -> Plan:
    """Correct training labels, estimated from the audit. Where it has judged none, the held-out labels as a bound."""
    run = subject.run
    audit = AUDIT.latest(run)
    if audit is None or not audit.judged.any():
        return Plan(lacks=[why_unjudged(run, audit)])
    index = index_samples(run)
    judged = audit.judged & index.training
    if not judged.any():
        return _held_out_labels(subject, audit)
    suspects = int(index.training[audit.suspects].sum())
    # Between two names of one class, the audit doubts half of the labels. The merge accounts for those.
    distinct = judged & ~np.isin(index.labels, _alike_pairs(subject))
    if not suspects or not distinct.any():
        return Plan()
    training_error = subject.fit.error_rates(subject.weights)[0] if subject.fit else subject.error
    room = estimates.room_in_labels(float(audit.p_wrong[distinct].mean()), training_error, subject.error)
    step = Step(
        action="fix_labels",
        where="training labels",
        title="Fix the training labels",
        text=(
            f"The audit finds {suspects:,} of {judged.sum():,} training labels worth a look. The gain is that of "
            "training again with every wrong label corrected. Only a review can tell how many are wrong."
        ),
        gain=estimates.FIX_LABELS(room, subject.error),
        measure="Suspects among the labels",
        bars=_suspect_shares(subject, audit, judged),
        link="Review the suspects",
        key=subject.key,
        view=REVIEW,
    )
    return Plan(steps=[step])


def _held_out_labels(subject: Subject, audit: Audit) -> Plan:
    index = index_samples(subject.run)
    frame = subject.frame
    lacks = ["What fixing the training labels would gain can be told once the audit has judged some."]
    if subject.key.split not in index.splits or frame.true is None:
        return Plan(lacks=lacks)
    is_suspect = np.isin(np.arange(len(index)), audit.listed)[index.span(subject.key.split)]
    at_stake = is_suspect & (frame.predicted != frame.true)
    if not at_stake.any():
        return Plan(lacks=lacks)
    step = Step(
        action="fix_labels",
        where="held-out labels",
        title="Check the held-out labels",
        text=(
            f"The audit doubts the label in {at_stake.sum():,} of the model's errors. Correcting those that are wrong "
            "makes the measure truer, and the model no better. They may as well be its own mistakes."
        ),
        gain=estimates.bound(float(subject.weights[frame.true[at_stake]].sum())),
        measure="Suspects among the labels",
        bars=_suspect_shares(subject, audit, audit.judged),
        link="Review the suspects",
        key=subject.key,
        view=REVIEW,
    )
    return Plan(steps=[step], lacks=lacks)


def _suspect_shares(subject: Subject, audit: Audit, among: np.ndarray) -> dict[str, float]:
    """The share of suspects in the classes that have most of them."""
    labels = index_samples(subject.run).labels
    classes = len(subject.run.classes)
    suspects = np.bincount(labels[audit.suspects[among[audit.suspects]]], minlength=classes)
    sizes = np.bincount(labels[among], minlength=classes)
    most = [index for index in np.argsort(-suspects, kind="stable")[:MOST_NAMED] if suspects[index]]
    return {subject.run.labels[index]: float(suspects[index] / sizes[index]) for index in most}


def merge(subject: Subject) -> Plan:
    """One name for each pair that the causes find to be one class, estimated from the errors between the two."""
    run, cells = subject.run, subject.cells
    pairs = _alike_pairs(subject)
    if not pairs:
        return Plan()
    edges = [edge for pair in pairs for edge in (pair, pair[::-1])]
    errors = np.array([cells.cell(*edge) for edge in edges])
    at_stake = float(errors @ subject.weights[[true for true, _ in edges]])
    first, second = pairs[0]
    step = Step(
        action="merge",
        where="; ".join(f"{run.classes[true]} + {run.classes[predicted]}" for true, predicted in pairs),
        title=f"Merge {named([f'{run.labels[true]} with {run.labels[predicted]}' for true, predicted in pairs])}",
        text=(
            f"No layer tells the two{'' if len(pairs) == 1 else ' of a pair'} apart, and {errors.sum():,.0f} errors "
            "lie between them. Merge them if they mean the same. The gain comes from no longer counting those errors."
        ),
        gain=estimates.MERGE(at_stake, subject.error),
        measure="Taken for the other",
        bars={
            run.labels[true]: cells.cell(true, predicted) / max(cells.support[true], 1) for true, predicted in edges[:2]
        },
        link="Open the samples",
        key=subject.key,
        true=first,
        predicted=second,
        view=MISTAKES,
    )
    return Plan(steps=[step])


def _alike_pairs(subject: Subject) -> list[tuple[int, int]]:
    """Each pair that the causes find to be one class, in the direction of its weightier confusion."""
    causes = CAUSES.latest(subject.run)
    pairs: list[tuple[int, int]] = []
    for diagnosis in causes.diagnoses if causes else []:
        if diagnosis.cause == "same_class" and (diagnosis.predicted, diagnosis.true) not in pairs:
            pairs.append((diagnosis.true, diagnosis.predicted))
    return pairs
