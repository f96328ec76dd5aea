"""Faults that are too faint for a count of errors, and their look-alikes."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from confusion_atlas.audit.methods.discriminant import Block
from confusion_atlas.causes.methods.gathering import in_slice, slice_behind
from confusion_atlas.causes.methods.heads import Heads
from confusion_atlas.causes.methods.pair import Facts, Pair
from confusion_atlas.causes.methods.subgroups import Search, subgroup
from confusion_atlas.causes.methods.training_data import few_samples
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
    )


def test_the_odds_single_out_a_slice_that_a_few_errors_cannot():
    given = facts(5, moved=40, step=(1.7, 0))
    by_odds, by_errors = (in_slice(Pair(own, 0, 1)) for own in (given, replace(given, scores=None)))
    assert by_odds.explanation.slice == "moved: True" and by_odds.p < 1e-6 and by_errors.p > 0.01


def test_a_subgroup_within_a_slice_of_the_metadata_is_that_slice():
    given = facts(4, moved=35, step=(2, 2.5))
    part = subgroup(Pair(given, 0, 1))
    named, idle, measured = (
        slice_behind(Pair(replace(given, metadata_columns=own), 0, 1), part) for own in (["moved"], ["idle 0"], [])
    )
    assert named.explanation.slice == "moved: True" and named.p == part.p and idle is None and measured is None


def test_a_part_that_training_lacks_is_found_without_a_gap_and_a_boundary_is_no_subgroup():
    pair = Pair(facts(4, moved=35, step=(2, 2.5)), 0, 1)
    found = subgroup(pair)
    assert found.p < 0.005 < Search(pair).lump().p and max(found.explanation.inside[:10]) < 35
    chances = [each.p for seed in range(10) for each in Search(Pair(facts(1.5, seed=seed), 0, 1)).candidates()]
    assert min(chances) > 0.005 and np.median(chances) > 0.3


@pytest.mark.parametrize(("apart", "least", "most"), [(3, 0.45, 1), (0, 0, 0.1)])
def test_weights_explain_nothing_between_classes_that_cannot_be_told_apart(apart, least, most):
    pair = Pair(facts(apart, sizes=(15, 300)), 0, 1)
    assert least <= few_samples(pair, Heads(pair)).explained.mean() <= most
