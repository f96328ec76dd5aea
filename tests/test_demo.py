"""The demo's runs hold what docs/first-steps.md says of them."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from audited import decide
from confusion_atlas import open_run
from confusion_atlas.audit.compute import audit_run
from confusion_atlas.audit.results import LISTED
from confusion_atlas.audit.stored import AUDIT
from confusion_atlas.causes.stored import CAUSES
from confusion_atlas.findings.ranking import findings
from confusion_atlas.plan.stored import CHECKS
from confusion_atlas.runs.demo_runs import copy_runs
from confusion_atlas.runs.sample_index import index_samples
from confusion_atlas.values.reporter import Reporter
from confusion_atlas.views.statistics import chances, stabilities
from confusion_atlas.views.viewed_run import ViewedRun
from planted import diagnosed

ROOT = Path(__file__).parents[1]
STALE = "Run data/findings/build.py."


@pytest.fixture
def runs(tmp_path, own_home):
    copy_runs(tmp_path / "demo")
    return {path.name: ViewedRun(path) for path in (tmp_path / "demo").iterdir()}


def test_nothing_is_left_to_compute(runs):
    assert len(runs) == 4
    for run in runs.values():
        assert not findings(run, computing=()).pending, STALE
        assert chances(run, run.find(), wait=False) is not None, STALE
        assert stabilities(run, run.find(), wait=False) is not None, STALE
        assert not AUDIT.is_due(run), STALE
        assert not CAUSES.is_due(run), STALE
        assert not CHECKS.is_due(run), STALE


def test_a_new_release_s_demo_keeps_a_reviewed_run_under_another_name(runs):
    reviewed, untouched = runs["text-banking77-candidate"].path, runs["text-banking77-released"].path
    decide(reviewed, {3: "drop"})
    for path in (reviewed, untouched):
        with (path / "manifest.json").open("a") as manifest:
            manifest.write("\n")
    (sentence,) = copy_runs(reviewed.parent)
    assert "kept as text-banking77-candidate-reviewed-1" in sentence and len(list(reviewed.parent.iterdir())) == 5
    assert open_run(f"{reviewed}-reviewed-1").table("labels")["decision"].dropna().to_dict() == {3: "drop"}
    assert copy_runs(reviewed.parent) == []


def test_wrong_labels_that_the_model_has_learnt_are_queued_and_real_overlaps_are_not_listed(runs):
    original = pd.concat(
        pd.read_csv(ROOT / "examples" / "banking77" / f"{name}.csv")["category"].rename(f"{name}/{{}}".format)
        for name in ("train", "test")
    )
    run = runs["text-banking77-candidate"]
    index, audit = index_samples(run), audit_run(run, Reporter())
    assert np.abs(audit.p_wrong - AUDIT.latest(run).p_wrong).mean() < 1e-3, STALE
    given, suggested = np.array(run.classes)[[index.labels, audit.suggested]]
    right = original[index.ids].to_numpy()
    planted, listed = (right == "card_arrival") & (given != right), audit.p_wrong > LISTED
    queued = np.isin(np.arange(len(index)), audit.suspects)
    assert planted.sum() > 50 and np.mean((queued & (suggested == right))[planted]) > 0.8
    # The rest are mostly of the class with two names, or of intents that overlap.
    share_planted = np.mean((given != right)[listed])
    assert share_planted > 0.75 and audit.p_wrong[listed].mean() < share_planted
    assert len(AUDIT.latest(runs["text-banking77-released"]).listed) < 50


def test_the_bundled_causes_are_today_s_and_name_the_planted_faults(runs):
    def explained(run):
        found = CAUSES.latest(run).diagnoses
        return {(run.classes[each.true], each.predicted, each.cause) for each in found if each.cause != "unknown"}

    run = runs["text-banking77-candidate"]
    bundled = explained(run)
    shutil.rmtree(run.path / "causes")
    diagnosed(run.path)
    assert len(explained(ViewedRun(run.path)) ^ bundled) <= 1, STALE  # rounding may tip one that is borderline
    assert {(name, cause) for name, _, cause in bundled} >= {
        ("card_arrival", "wrong_labels"),
        ("close_account", "same_class"),
        ("declined_card_payment", "few_samples"),
    }
    assert any("channel is sms" in each.text for each in findings(run, computing=()).found)
