"""The audit as a job, and the decisions of a review."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest

from audited import audited, blobs, decide, flipped
from confusion_atlas import AtlasError, from_predictions, open_run
from confusion_atlas.audit.estimate import decisions, estimate
from confusion_atlas.audit.stored import AUDIT
from confusion_atlas.exporters.table_files import table_bytes
from confusion_atlas.jobs import audits, client, queue
from confusion_atlas.runs.folder import RunFolder
from confusion_atlas.runs.sample_index import index_samples
from confusion_atlas_app.library import Library
from confusion_atlas_app.server.dashboard import create_app
from worlds import atlas, files_of

_, TRUE, EXACT = blobs(1000, 4)
GIVEN, IDS = flipped(TRUE, 4, 0.1), np.array([f"{row:04d}" for row in range(1000)])


def imported(out, rows=slice(None), epoch=0):
    return from_predictions(GIVEN[rows], EXACT[rows], out, ids=IDS[rows], classes=list("abcd"), epoch=epoch)


@pytest.fixture
def noisy(tmp_path):
    return audited(imported(tmp_path / "runs" / "noisy"))


def test_a_table_waits_for_the_worker_once_and_again_when_the_run_has_grown(tmp_path, own_home):
    run = imported(tmp_path / "run")
    table = run.table("relabel")
    assert (GIVEN != TRUE)[table["sample"].astype(int)].sum() > 0.85 * (GIVEN != TRUE).sum()
    run.table("samples")
    assert [job.spec.kind for job in queue.all_jobs()] == ["audit"]
    imported(tmp_path / "run", epoch=1)
    assert audits.is_due(RunFolder(run.path)) and AUDIT.latest(RunFolder(run.path)) is not None


def test_a_complete_analysis_is_audited_unasked_and_a_growing_one_is_not(world, tmp_path, own_home):
    spec = world.spec(tmp_path / "run", checkpoints=world.checkpoints / "epoch_3.pth")
    client.wait(client.submit(spec))
    assert [job.spec.kind for job in queue.all_jobs()] == ["analyze", "audit", "causes"]
    client.wait(queue.all_jobs()[-1])
    assert AUDIT.latest(RunFolder(spec.out)).judged.sum() == 600
    shutil.rmtree(spec.out / "audit")
    audits.audit_after(queue.Job(spec=spec.model_copy(update={"complete": False})))
    assert len(queue.all_jobs()) == 3


def test_the_audit_goes_to_the_cache_where_the_run_cannot_take_it(tmp_path):
    run = imported(tmp_path / "run")
    (run.path / "audit").touch()  # permissions do not stop root
    before = files_of(run.path)
    assert len(audited(run).table("relabel")) > 50 and files_of(run.path) == before


def test_a_damaged_audit_is_due_again_and_damaged_decisions_are_never_overwritten(noisy):
    (noisy.path / "audit" / "results.npz").write_bytes(b"PK")
    assert audits.is_due(RunFolder(noisy.path))
    file = noisy.path / "review" / "decisions.json"
    file.parent.mkdir()
    file.write_text("[{")
    with pytest.raises(AtlasError, match=r"decisions\.json in the run noisy is damaged"):
        decide(RunFolder(noisy.path), {0: ("keep", None)})
    assert file.read_text() == "[{"


def test_decisions_survive_a_new_audit_and_another_order_of_the_samples(noisy, tmp_path):
    first, second, third, fourth = noisy.table("relabel")["sample"][:4].astype(int)
    choices = {first: ("relabel", int(TRUE[first])), second: ("keep", None), third: ("drop", None)}
    decide(RunFolder(noisy.path), {**choices, fourth: ("drop", None)})
    decide(RunFolder(noisy.path), {fourth: None})
    audited(imported(noisy.path, epoch=1))
    assert noisy.table("relabel")["decision"][:4].fillna("").tolist() == ["relabel", "keep", "drop", ""]

    other = imported(tmp_path / "reversed", slice(None, None, -1))
    shutil.copytree(noisy.path / "review", other.path / "review")
    labels = other.table("labels").set_index("sample")
    assert labels["label"][IDS[[first, second]]].tolist() == ["abcd"[TRUE[first]], "abcd"[GIVEN[second]]]
    assert pd.isna(labels["label"][IDS[third]]) and (labels["label"] == labels["original"]).sum() == 998


def test_keeping_what_was_listed_lowers_the_estimate_of_the_rest(noisy):
    run = RunFolder(noisy.path)
    audit = AUDIT.latest(run)
    before = estimate(run, audit, {})
    assert before.wrong == pytest.approx((GIVEN != TRUE).sum(), rel=0.2)
    after = estimate(run, audit, dict.fromkeys(audit.listed[:20].tolist(), ("keep", None)))
    assert after.waiting == before.waiting - 20 and after.precision < before.precision - 0.3


def test_the_corrected_table_is_what_analyze_reads(world, run, tmp_path):
    folder = RunFolder(run)
    by_id = index_samples(folder).by_id
    decide(
        folder, {by_id["train/a_top/train0000.png"]: ("relabel", 8), by_id["val/a_top/test0000.png"]: ("drop", None)}
    )
    atlas("export", run, "--table", "labels", "--out", tmp_path / "labels.csv")
    assert (tmp_path / "labels.csv").read_bytes() == table_bytes(open_run(run).table("labels"), ".csv")
    world.analyze(tmp_path / "next", labels=tmp_path / "labels.csv", checkpoints=world.checkpoints / "epoch_3.pth")
    labels = open_run(tmp_path / "next").table("labels").set_index("sample")["label"].dropna()
    assert len(labels) == 599 and labels["train/a_top/train0000.png"] == "i_bag"


def test_a_server_stores_decisions_unless_it_is_read_only(noisy, own_home):
    def served(read_only):
        return create_app(Library(noisy.path.parent, read_only)).server.test_client()

    listing = served(True).get("/api/review").json["listing"]
    sample, before = listing["entries"][0]["sample"], files_of(noisy.path)
    body = {"samples": listing["samples"], "choices": {sample: ["drop", None]}}
    assert served(True).post("/api/review", json=body).status_code == 403
    for wrong in ({"samples": "older"}, {"choices": {1000: None}}, {"choices": {0: ["relabel", 4]}}, {"choices": 1}):
        assert "error" in served(False).post("/api/review", json=body | wrong).json
    assert files_of(noisy.path) == before
    assert served(False).post("/api/review", json=body).json["progress"]["actions"] == {"drop": 1}
    assert decisions(RunFolder(noisy.path)) == {sample: ("drop", None)}
    last = served(True).get("/api/review", query_string={"state": json.dumps({"review_page": 99})}).json["listing"]
    assert last["page"] == last["pages"] - 1 and last["entries"]

    shutil.rmtree(noisy.path / "audit")
    served(True).get("/api/pulse")
    assert "read-only" in served(True).get("/api/review").json["warnings"][0] and not queue.all_jobs()
