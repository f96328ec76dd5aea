"""Duplicates among repeated samples, and outliers that come in groups."""

import numpy as np
import pytest

from audited import audited, blobs
from confusion_atlas import from_activations
from confusion_atlas.audit.methods.discriminant import Block
from confusion_atlas.audit.methods.duplicates import near_duplicates
from confusion_atlas.audit.methods.repeats import find_neighbourhoods
from confusion_atlas.audit.methods.typicality import outliers
from confusion_atlas.audit.results import CLEAR
from confusion_atlas.findings.ranking import findings
from confusion_atlas.views.viewed_run import ViewedRun

LEAKS = 50


def block(features):
    """The centred features in a byte each, as a run keeps them."""
    centred = features - features.mean(0)
    scale = np.abs(centred).max(0) / 127
    return Block(np.round(centred / scale).astype(np.int8), scale.astype(np.float32))


def repeated(distinct, times, noise):
    """Training samples that each stand there ``times``, then 200 held-out ones of which the first are leaked.

    Also gives the sample that each row is a copy of, and which rows are for training.
    """
    features, labels, _ = blobs(distinct + 200, 4, 64)
    sources = np.r_[np.repeat(np.arange(distinct), times), :LEAKS, distinct + LEAKS : distinct + 200]
    jitter = np.random.default_rng(1).normal(0, noise, (len(sources), 64))
    return features[sources] + jitter, labels[sources], sources, np.arange(len(sources)) < distinct * times


def outliers_among(features, labels):
    layers = [block(features)]
    return set(outliers(layers, labels, find_neighbourhoods(layers, labels, np.ones(len(labels), bool)))[0].tolist())


@pytest.mark.parametrize(("distinct", "times", "noise"), [(200, 5, 0.0), (200, 5, 0.2), (50, 30, 0.0), (120, 25, 0.1)])
def test_every_copy_is_found_however_often_the_samples_are_repeated(distinct, times, noise):
    features, labels, sources, training = repeated(distinct, times, noise)
    pairs, similarity = near_duplicates(find_neighbourhoods([block(features)], labels, training))
    first, second = pairs[similarity >= CLEAR].T
    assert (sources[first] == sources[second]).all()
    assert set(second[training[first] & ~training[second]]) == set(distinct * times + np.arange(LEAKS))
    assert set(np.flatnonzero(training)) <= {*first, *second}


def test_the_findings_count_the_leaks_and_the_repeats_of_an_oversampled_run(tmp_path):
    features, labels, _, training = repeated(100, 5, 0)
    run = audited(from_activations({"x": features}, labels, tmp_path / "run", validation=~training))
    texts = {finding.kind: finding.text for finding in findings(ViewedRun(run.path), computing=["quick"]).found}
    assert "was found for 50 val samples" in texts["leak"]
    assert "400 samples" in texts["repeats"]


@pytest.mark.parametrize("width", [2, 3, 6])
def test_in_few_dimensions_chance_neighbours_are_no_duplicates(width):
    layers = [block(np.random.default_rng(0).normal(size=(3000, width)))]
    pairs, _ = near_duplicates(find_neighbourhoods(layers, np.arange(3000) % 2, np.ones(3000, bool)))
    assert not len(pairs)


def test_the_tight_parts_of_a_class_are_no_duplicates():
    features, parts, _ = blobs(1000, 10, 64, apart=30)
    pairs, _ = near_duplicates(find_neighbourhoods([block(features)], parts % 2, np.ones(1000, bool)))
    assert not len(pairs)


@pytest.mark.parametrize("classes", [2, 10])
@pytest.mark.parametrize("share_a_label", [True, False])
def test_a_small_group_far_from_every_class_is_listed_whatever_its_labels(classes, share_a_label):
    features, labels, _ = blobs(1000, classes, 64)
    features[:10] += np.random.default_rng(1).normal(0, 2, 64)
    labels[:10] = 0 if share_a_label else np.arange(10) % classes
    assert outliers_among(features, labels) == set(range(10))


def test_a_group_that_is_only_moderately_far_is_listed_for_lack_of_support():
    """Its squared distance is about twice the usual one, which is some four standard deviations."""
    features, labels, _ = blobs(1000, 10, 64)
    features[:10] = np.random.default_rng(1).choice([-1.45, 1.45], 64) + features[:10] / 2
    labels[:10] = 0
    assert outliers_among(features, labels) == set(range(10))


def test_neither_a_large_part_of_a_class_nor_a_class_of_four_is_listed():
    features, labels, _ = blobs(1000, 4, 64)
    far_off = np.random.default_rng(1).normal(0, 2, (2, 64))
    features[:60] += far_off[0]
    labels[:60] = 0
    features[60:64] += far_off[1]
    labels[60:64] = 4
    assert not outliers_among(features, labels)
