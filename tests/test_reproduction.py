"""The checks behind docs/reproduction.md say yes and no, each where it is due."""

import numpy as np
import pytest

from confusion_atlas import from_activations, from_predictions
from confusion_atlas.runs.bundled import bundled
from confusion_atlas.views.viewed_run import ViewedRun
from reproduction import claims, tiny_imagenet
from worlds import noise

CNN = ViewedRun(bundled("runs", "cifar100-convnet"))


def verdicts(checks):
    return [bool(check.holds) for check in checks]


@pytest.fixture(scope="module")
def random(tmp_path_factory):
    """A run of CIFAR-100's classes whose errors fall at random."""
    return ViewedRun(
        from_predictions(*noise(0, 0.7), tmp_path_factory.mktemp("random") / "run", classes=CNN.classes).path
    )


def test_random_errors_show_none_of_the_dataset_s_faults(random):
    assert not any(verdicts(claims.dataset_faults(random, None)))
    maple, _, people, *_ = claims.dataset_faults(CNN, None)
    assert maple.holds and people.holds


def test_random_errors_are_not_assortative(random):
    origin, _, chance = claims.assortativity([random])
    assert not origin.holds and abs(float(origin.figure)) < 0.1 and chance.holds


@pytest.mark.parametrize("alike", [True, False])
def test_tiny_imagenet_s_findings_need_errors_between_the_right_classes(tmp_path, alike):
    cars, cats = ["convertible", "sports car"], ["tabby", "Egyptian cat", "Persian cat"]
    others = ["lion", "hog", "ox", "bee", "fly", "ladybug", "mantis", "tick", "teapot", "barn", "canoe"]
    classes, random = np.array(cars + cats + others), np.random.default_rng(0)
    true = np.repeat(np.arange(len(classes)), 200)
    groups = np.repeat([0, 1, 2, 3], [2, 6, 5, 3]) if alike else np.arange(len(classes)) % 4
    mistakes = np.array([random.choice(np.flatnonzero(groups == groups[own])) for own in true])
    predicted = np.where(random.random(len(true)) < 0.3, mistakes, true)
    swapped = alike & np.isin(true, (2, 3)) & (random.random(len(true)) < 0.4)
    run = from_predictions(classes[true], classes[np.where(swapped, 5 - true, predicted)], tmp_path / "run")
    checks = (tiny_imagenet.convertibles, tiny_imagenet.cats, tiny_imagenet.communities)
    assert [bool(check(ViewedRun(run.path))[1]) for check in checks] == [alike] * 3


def test_a_cnn_does_not_pass_for_a_transformer():
    assert verdicts(claims.separability(CNN, CNN))[1] is False


@pytest.mark.parametrize(("spreads", "falls"), [((3, 0.3, 1), True), ((3, 1, 0.3), False), ((0.3, 1, 3), False)])
def test_a_decline_is_a_gain_and_then_a_loss(tmp_path, spreads, falls):
    true, scatter = np.arange(1500) % 3, np.random.default_rng(0).normal(size=(1500, 3))
    for epoch, spread in enumerate(spreads):
        run = from_activations({"block": np.eye(3)[true] + spread * scatter}, true, tmp_path / "run", epoch=epoch)
    assert claims.decline(ViewedRun(run.path), "it").holds == falls


def test_hubs_are_the_classes_that_draw_the_errors(tmp_path):
    true = np.repeat(np.arange(100), 10)
    run = ViewedRun(from_predictions(true, 95 + np.arange(1000) % 5, tmp_path / "run").path)
    names, share = claims._hubs(run)
    assert sorted(names) == ["95", "96", "97", "98", "99"] and share == 1
