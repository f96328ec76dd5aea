"""A run's plan. The steps that need only the frames are worked out when asked for, and the others are stored."""

from functools import lru_cache

from confusion_atlas.plan.data import fill_classes, more_data
from confusion_atlas.plan.head import refit_head
from confusion_atlas.plan.labels import fix_labels, leaks, merge
from confusion_atlas.plan.results import METRIC_NAMES, Checks, Plan
from confusion_atlas.plan.slices import cover_slices
from confusion_atlas.plan.stored import CHECKS, NEEDS_MODEL, has_model
from confusion_atlas.plan.subject import Subject
from confusion_atlas.plan.training import train_longer
from confusion_atlas.runs.folder import RunFolder
from confusion_atlas.runs.splits import is_trained_on
from confusion_atlas.views.stakes import Metric, default_metric

MOST_STEPS = 5
"""A longer list is no plan."""
TRIVIAL_SHARE = 0.01
"""A step is left out if it would remove less than this share of the errors."""
NEEDS_COUNTS = "A plan needs counts, and this run holds fractions. Import the counts."
NEEDS_HELD_OUT = (
    "These are the model's training samples, so the accuracy says little of new ones. Record or import the predictions "
    "for held-out samples too, as a split called val."
)
NEEDS_MORE = "Wrong labels and failing slices can be found once each sample has its probabilities or its metadata."
AUGMENTED = "samples are augmented at random"
"""A run's note says so where the loader gave no way around it."""


def metric_of(run: RunFolder) -> Metric:
    """The metric by which the run's plan is ranked unless the user chooses."""
    return default_metric(run.frame(run.find()).confusions)


def check(run: RunFolder) -> Checks:
    """The part of the plan that is stored. The audit and the causes must be up to date."""
    subjects = [Subject(run, metric) for metric in METRIC_NAMES]
    parts = (leaks, fix_labels, merge, cover_slices)
    return Checks(plans={subject.metric: sum((part(subject) for part in parts), Plan()) for subject in subjects})


def plan_of(run: RunFolder, metric: Metric) -> Plan:
    """The plan, the most worthwhile step first. While ``CHECKS`` is due, its part is missing or is older."""
    return _plan(run, metric, CHECKS.stamp(run))


@lru_cache(maxsize=8)
def _plan(run: RunFolder, metric: Metric, stamp: str | None) -> Plan:
    subject = Subject(run, metric)
    if not has_model(run):
        return Plan(lacks=[NEEDS_MODEL])
    if not subject.cells.counted:
        return Plan(lacks=[NEEDS_COUNTS])
    if is_trained_on(run.roles[subject.key.split]):
        return Plan(caveats=[NEEDS_HELD_OUT])
    whole = sum((part(subject) for part in (more_data, train_longer, fill_classes, refit_head)), Plan())
    whole += Plan(caveats=[note for note in run.notes if AUGMENTED in note])
    if subject.key.lam is not None:
        whole += Plan(caveats=[f"The run has no model's output, so the plan is for a probe on {subject.key.layer}."])
    if checks := CHECKS.latest(run):
        whole += checks.plans[metric]
    elif CHECKS.obstacle(run):
        whole += Plan(lacks=[NEEDS_MORE])
    ranked = sorted(whole.steps, key=lambda step: -step.gain.value)
    advised = [step for step in ranked if step.gain.value > TRIVIAL_SHARE * subject.error][:MOST_STEPS]
    left_out = [f"{step.title}: left out, at {step.gain.in_words()[0]}." for step in ranked[len(advised) :]]
    return whole.model_copy(update={"steps": advised, "dismissed": [*left_out, *whole.dismissed]})
