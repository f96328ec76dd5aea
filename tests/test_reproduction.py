"""The checks behind docs/reproduction.md say yes and no, each where it is due."""

import numpy as np

from confusion_atlas import from_predictions
from confusion_atlas.results.viewed_run import ViewedRun
from confusion_atlas.store.bundled import bundled
from reproduction import claims
from worlds import noise

CNN = ViewedRun(bundled("runs", "cifar100-convnet"))


def verdicts(checks):
    return [bool(check.holds) for check in checks]


def test_random_errors_show_none_of_the_dataset_s_faults(tmp_path):
    random = ViewedRun(from_predictions(*noise(0, 0.7), tmp_path / "run", classes=CNN.classes).path)
    assert not any(verdicts(claims.dataset_faults(random, None)))
    maple, _, people, *_ = claims.dataset_faults(CNN, None)
    assert maple.holds and people.holds


def test_random_errors_are_not_assortative(tmp_path):
    random = ViewedRun(from_predictions(*noise(0, 0.7), tmp_path / "run", classes=CNN.classes).path)
    origin, _, chance = claims.assortativity([random])
    assert not origin.holds and abs(float(origin.figure)) < 0.1 and chance.holds


def test_a_cnn_does_not_pass_for_a_transformer():
    assert verdicts(claims.separability(CNN, CNN))[1] is False


def test_hubs_are_the_classes_that_draw_the_errors(tmp_path):
    true = np.repeat(np.arange(100), 10)
    run = ViewedRun(from_predictions(true, 95 + np.arange(1000) % 5, tmp_path / "run").path)
    names, share = claims._hubs(run)
    assert sorted(names) == ["95", "96", "97", "98", "99"] and share == 1
