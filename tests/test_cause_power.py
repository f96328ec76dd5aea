"""Faults that are too faint for a count of errors, and their look-alikes."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier

from confusion_atlas.audit.methods.discriminant import Block
from confusion_atlas.causes.methods.few_samples import few_samples
from confusion_atlas.causes.methods.heads import Heads
from confusion_atlas.causes.methods.pair import Facts, Pair
from confusion_atlas.causes.methods.slices import in_slice
from confusion_atlas.causes.methods.subgroups import subgroup
from confusion_atlas.causes.methods.verdicts import diagnose
from confusion_atlas.causes.methods.wrong_labels import find_intruders
from confusion_atlas.values.scores import Scores
from confusion_atlas.views.slicing import cut

HELD_OUT = 100


def facts(apart, sizes=(300, 300), moved=0, step=(0, 0), seed=0):
    """Two Gaussian classes, ``apart`` on the first axis. The first's first ``moved`` held-out samples take a step."""
    random = np.random.default_rng(seed)
    labels = np.repeat([0, 1, 0, 1], [HELD_OUT, HELD_OUT, *sizes])
    values, tested = random.normal(size=(len(labels), 30)), slice(0, 2 * HELD_OUT)
    values[:, 0] += apart * labels
    values[:moved, :2] += step
    training, block = np.arange(len(labels)) >= tested.stop, Block(values, np.ones(30))
    chances = LogisticRegression(C=0.1).fit(values[training], labels[training]).predict_proba(values)
    columns = {f"idle {at}": random.integers(5, size=tested.stop) for at in range(8)}
    return Facts(
        names=["first", "second"],
        labels=labels,
        training=training,
        tested=tested,
        predicted=chances.argmax(1),
        slices=cut(pd.DataFrame({**columns, "moved": np.arange(tested.stop) < moved})),
        p_wrong=np.full(len(labels), np.nan),
        suggested=labels,
        texts=pd.Series([None] * len(labels)),
        train_counts=np.array(sizes),
        scores=Scores.of(chances[tested], labels[tested]),
        layers={"only": block},
        searched=[block],
        earliest=block,
    )


def test_the_odds_single_out_a_slice_that_a_few_errors_cannot():
    given = facts(5, moved=40, step=(1.7, 0))
    by_odds, by_errors = (in_slice(Pair(own, 0, 1)) for own in (given, replace(given, scores=None)))
    assert by_odds.explanation.slice == "moved: True" and by_odds.p < 1e-6 and by_errors.p > 0.01


def test_a_part_that_training_lacks_is_found_and_a_boundary_is_no_subgroup():
    found = subgroup(Pair(facts(4, moved=35, step=(2, 2.5)), 0, 1))
    assert found.p < 0.005 and max(found.explanation.inside[:10]) < 35
    at_a_boundary = [subgroup(Pair(facts(1.5, seed=seed), 0, 1)) for seed in range(10)]
    assert all(support is None or support.p > 0.005 for support in at_a_boundary)


def test_labels_that_the_model_has_learnt_are_wrong_labels_and_not_too_few_samples():
    clean = facts(5)
    labels = clean.labels.copy()
    labels[2 * HELD_OUT : 2 * HELD_OUT + 130] = 1
    by_heart = KNeighborsClassifier(1).fit(clean.earliest.codes[clean.training], labels[clean.training])
    learnt = replace(
        clean, labels=labels, predicted=by_heart.predict(clean.earliest.codes), train_counts=np.array([170, 430])
    )
    (diagnosis,) = diagnose(learnt, [(0, 1)])
    assert diagnosis.cause == "wrong_labels" and diagnosis.explanations[0].suspects == (1, 0)
    assert "few_samples" not in {explanation.cause for explanation in diagnosis.explanations}
    assert find_intruders(Pair(learnt, 0, 1)).mislabelled_share == pytest.approx(130 / 430, abs=0.08)
    assert all(find_intruders(Pair(facts(apart), 0, 1)).p > 0.05 for apart in (0, 0.5, 1, 2, 4))


@pytest.mark.parametrize(("apart", "least", "most"), [(3, 0.45, 1), (0, 0, 0.1)])
def test_weights_explain_nothing_between_classes_that_cannot_be_told_apart(apart, least, most):
    pair = Pair(facts(apart, sizes=(15, 300)), 0, 1)
    assert least <= few_samples(pair, Heads(pair)).explained.mean() <= most
