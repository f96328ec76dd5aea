"""The step of refitting the head. It needs no retraining, so it is tried on the held-out samples."""

import numpy as np

from confusion_atlas.causes.stored import true_probes
from confusion_atlas.plan import estimates
from confusion_atlas.plan.results import Plan, Step
from confusion_atlas.plan.subject import MISTAKES, Subject
from confusion_atlas.runs.folder import RunFolder
from confusion_atlas.values.frames import OUTPUT

PRIORS = "class priors"


def refit_head(subject: Subject) -> Plan:
    """The best of the probes of the true labels, and of the model's output under the metric's class priors."""
    run, key, frame = subject.run, subject.key, subject.frame
    if key.layer != OUTPUT or frame.true is None or frame.predicted is None:
        return Plan()
    probes = {probe.layer: probe for probe in true_probes(run, key)}
    candidates = {layer: run.frame(probe).predicted for layer, probe in probes.items()}
    candidates[PRIORS] = _with_priors_of_metric(subject)
    hits = {name: predicted == frame.true for name, predicted in candidates.items() if predicted is not None}
    lacks = [] if probes else ["Whether a new head would help can be told from probes of the true labels (λ = 1)."]
    if not hits:
        return Plan(lacks=lacks)
    before = frame.predicted == frame.true
    gains = {
        name: estimates.trial(before, after, subject.weights[frame.true], len(hits)) for name, after in hits.items()
    }
    best = max(gains, key=lambda name: gains[name].value)
    accuracy = 1 - subject.error
    layer = f"layer {best}" if best[0].isdigit() else best  # the modules of a Sequential have only numbers
    tried = "With its class priors corrected, the model"
    if best != PRIORS:
        tried = f"A linear head on {layer}, fitted to the true labels{_of_fitting_samples(run)},"
    outcome = f"{tried} scores {accuracy + gains[best].value:.1%} held out, against {accuracy:.1%} now."
    if gains[best].low <= 0:
        return Plan(
            dismissed=[f"Refitting the head is not advised, as it showed no clear gain. {outcome}"], lacks=lacks
        )
    if best == PRIORS:
        title = "Correct the head for the classes' sizes"
        wanted = "" if subject.metric == "balanced_accuracy" else ", multiply it by its share of the held-out samples"
        advice = f"Divide each class's probability by its share of the training samples{wanted}, and take the highest."
    else:
        title = f"Refit the head on {layer}"
        advice = f"Freeze the network, and fit a softmax regression to the pooled output of {layer}."
    step = Step(
        action="refit_head",
        where=best,
        title=title,
        text=f"{outcome} {advice}",
        gain=gains[best],
        measure=subject.measure,
        bars={"the model": accuracy, "refitted": accuracy + gains[best].value},
        link="Open the mistakes" if best == PRIORS else "Open that head's mistakes",
        key=probes.get(best, key),
        view=MISTAKES,
    )
    return Plan(steps=[step], lacks=lacks)


def _of_fitting_samples(run: RunFolder) -> str:
    """Such as `` of 2,400 samples``. A head that saw fewer than the model did is at a disadvantage."""
    tables = [run.samples(split) for split in run.listed_splits if run.roles[split] == "fitting"]
    samples = sum(len(table) for table in tables if table is not None)
    return f" of {samples:,} samples" if samples else ""


def _with_priors_of_metric(subject: Subject) -> np.ndarray | None:
    """The predictions after logit adjustment (Menon et al. 2021) among the stored top classes, if any change.

    Without the training split's sizes, the classes are taken to be as common there as they are held out.
    """
    scores = subject.run.scores(subject.key)
    true = subject.frame.true
    train_counts = subject.run.train_counts
    if scores is None or true is None or (train_counts is None and subject.metric == "accuracy"):
        return None
    support = subject.cells.support
    prior_in_training = np.maximum(support if train_counts is None else train_counts, 1)[scores.top]
    prior_of_metric = np.minimum(support, 1)[scores.top]
    if subject.metric == "accuracy":
        # Counted without the sample itself, whose label would otherwise vote for its own prediction.
        prior_of_metric = support[scores.top] - (scores.top == true[:, None])
    prior_ratio = prior_of_metric / prior_in_training
    # A class without held-out samples would get a prior of 0, and never predicting it would count as a gain.
    is_counted = prior_of_metric > 0
    if not is_counted.any():
        return None
    prior_ratio[~is_counted] = np.median(prior_ratio[is_counted])
    best = (scores.probability * prior_ratio).argmax(1)
    return scores.top[np.arange(len(best)), best] if best.any() else None
