"""The demo's runs hold what docs/first-steps.md says of them."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from confusion_atlas.pipeline.audits import audit_run
from confusion_atlas.results import audits, causes
from confusion_atlas.results.findings import findings
from confusion_atlas.results.roster import roster_of
from confusion_atlas.results.statistics import chances, stabilities
from confusion_atlas.results.viewed_run import ViewedRun
from confusion_atlas.store.demo_runs import copy_runs
from confusion_atlas.values.audits import LISTED
from confusion_atlas.values.reporter import Reporter

ROOT = Path(__file__).parents[1]
STALE = "Run data/findings/build.py."


@pytest.fixture
def runs(tmp_path, own_home):
    return {path.name: ViewedRun(path) for path in copy_runs(tmp_path / "demo").iterdir()}


def test_nothing_is_left_to_compute(runs):
    assert len(runs) == 4
    for run in runs.values():
        assert not findings(run, computing=()).pending, STALE
        assert chances(run, run.find(), wait=False) is not None, STALE
        assert stabilities(run, run.find(), wait=False) is not None, STALE
        assert audits.is_current(run, audits.stored_audit(run)) == audits.auditable(run), STALE
        assert causes.is_current(run, causes.stored_causes(run)) == (causes.obstacle(run) is None), STALE


def test_a_habit_that_the_model_has_learnt_is_found_and_real_overlaps_are_not(runs):
    original = pd.concat(
        pd.read_csv(ROOT / "examples" / "banking77" / f"{name}.csv")["category"].rename(f"{name}/{{}}".format)
        for name in ("train", "test")
    )
    run = runs["text-banking77-candidate"]
    roster, audit = roster_of(run), audit_run(run, Reporter())
    given, suggested = np.array(run.classes)[[roster.labels, audit.suggested]]
    right = original[roster.ids].to_numpy()
    planted, listed = (right == "card_arrival") & (given != right), audit.p_wrong > LISTED
    assert planted.sum() > 50 and np.mean((listed & (suggested == right))[planted]) > 0.8
    assert np.mean((given != right)[listed]) > 0.9
    assert len(audit_run(runs["text-banking77-released"], Reporter()).listed) < 50
