"""What each action really gains on a case's test samples, as a share of the accuracy."""

import numpy as np
from scipy.special import log_softmax
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from confusion_atlas.plan.head import PRIORS
from confusion_atlas.plan.results import Step
from trainings.cases import Planted
from trainings.datasets import Sources
from trainings.networks import SEEDS, trained

HEADS = ("first", "second", PRIORS)


def accuracies(planted: Planted, action: str, sources: Sources) -> np.ndarray:
    """The accuracy of each seed's retraining."""
    labels = planted.merge(planted.test.labels) if action == "merge" else planted.test.labels
    return np.array(
        [np.mean(np.load(trained(planted, action, seed, sources))["predicted"] == labels) for seed in SEEDS]
    )


def of_retraining(planted: Planted, action: str, sources: Sources) -> float:
    """The mean gain over the seeds. An action against a fault that the case does not have gains nothing."""
    if action not in planted.actions:
        return 0.0
    return float(accuracies(planted, action, sources).mean() - accuracies(planted, "none", sources).mean())


def of_new_head(planted: Planted, head: str, sources: Sources) -> float:
    """The gain of a softmax regression on that layer of the recorded network, or of correcting its class priors."""
    kept = sources.work / "trainings" / f"{planted.case.name}-head-{head}.npy"
    arrays = np.load(trained(planted, "none", SEEDS[0], sources))
    labels = planted.training().labels
    if head == PRIORS:
        sizes = [np.bincount(part, minlength=planted.classes).clip(1) for part in (planted.validation.labels, labels)]
        predicted = (log_softmax(arrays["test.logits"].astype(float), 1) + np.log(sizes[0] / sizes[1])).argmax(1)
    else:
        if not kept.exists():
            features = arrays[f"{planted.case.steps}.{head}"][: len(labels)].astype(np.float32)
            regression = LogisticRegression(C=1 / (0.08 * features.shape[1]), tol=1e-3)  # the probes' penalty
            model = make_pipeline(StandardScaler(), regression).fit(features, labels)
            np.save(kept, model.predict(arrays[f"test.{head}"].astype(np.float32)))
        predicted = np.load(kept)
    return float(np.mean(predicted == planted.test.labels) - np.mean(arrays["predicted"] == planted.test.labels))


def retraining_of(step: Step) -> str:
    """The name of what the step asks for. Collecting for some classes is another action than doubling all."""
    return "fill_classes" if step.action == "more_data" and step.where != "all classes" else step.action


def of_step(planted: Planted, step: Step, sources: Sources) -> float:
    """The gain of doing what the step says. Merging different classes, or covering a sound slice, counts as none."""
    action = retraining_of(step)
    if action == "refit_head":
        return of_new_head(planted, step.where, sources)
    if step.where == "held-out labels" or (action == "cover_slice" and step.where != "form: changed"):
        return 0.0
    if action in ("merge", "fill_classes") and action in planted.actions:
        limited = planted.limited_to(
            action, {int(word) for word in step.where.replace(";", "").split() if word.isdigit()}
        )
        if not len(limited.merged if action == "merge" else limited.starved):
            return 0.0
        return float(accuracies(limited, action, sources).mean() - accuracies(planted, "none", sources).mean())
    return of_retraining(planted, action, sources)


def seed_noise(planted: Planted, sources: Sources) -> float:
    """The standard error of the difference between two actions' gains, from the seeds of all the case's actions."""
    variances = [accuracies(planted, action, sources).var(ddof=1) for action in ("none", *planted.actions)]
    return float(np.sqrt(2 * np.mean(variances) / len(SEEDS)))
