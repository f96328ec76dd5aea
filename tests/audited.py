"""Data with a known truth, for the tests of the audit and the review."""

import uuid

import numpy as np
from scipy.special import softmax

from confusion_atlas import open_run
from confusion_atlas.analyses.registry import automatic_analyses
from confusion_atlas.audit.analysis import AUDIT_ANALYSIS
from confusion_atlas.review.steps import Choice, Step, store_step
from confusion_atlas.runs.folder import RunFolder
from confusion_atlas.runs.sample_index import index_samples
from confusion_atlas.views.declarations import Work
from worlds import Listener


def blobs(samples, classes, width=48, apart=3.6):
    """Gaussian classes: features, their classes, and the exact probability of each class."""
    random = np.random.default_rng(0)
    true, centres = random.integers(classes, size=samples), apart * np.eye(classes, width)
    features = centres[true] + random.normal(size=(samples, width))
    return features, true, softmax(features @ centres.T, 1)


def flipped(true, classes, share, towards=None):
    """To any other class, or to the one that is ``towards`` further on."""
    random = np.random.default_rng(1)
    other = (true + (towards or random.integers(1, classes, len(true)))) % classes
    return np.where(random.random(len(true)) < share, other, true)


def audited(run):
    """What the worker does, in this process."""
    AUDIT_ANALYSIS.refresh(Work(RunFolder(run.path), Listener()))
    return run


def table_of(path, name):
    """A table, with the analyses that it reads computed in this process and not by a worker."""
    for analysis in automatic_analyses():
        if analysis.is_read_by(name) and analysis.derived.is_due(RunFolder(path)):
            analysis.refresh(Work(RunFolder(path), Listener()))
    return open_run(path).table(name)


def decide(path, choices, reviewer="A", replaces=(), **more):
    """Store one step, from each sample's number to its action, or to its new class. Gives the step's id."""
    run = RunFolder(path)
    made = []
    for sample, choice in choices.items():
        split, identity = index_samples(run).identity(sample)
        action = {"action": choice} if isinstance(choice, str) else {"action": "relabel", "label": choice}
        made.append(Choice(split=split, sample=identity, replaces=replaces, **action))
    step = Step(id=uuid.uuid4().hex, reviewer=reviewer, choices=made, **more)
    store_step(run, step)
    return step.id
