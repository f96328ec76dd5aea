"""A review: its log, several reviewers, duplicate pairs, and rounds."""

import json
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from audited import audited, blobs, decide, flipped, table_of
from confusion_atlas import AtlasError, AtlasWarning, from_predictions, open_run
from confusion_atlas.audit.progress import spot_check_samples
from confusion_atlas.audit.stored import AUDIT
from confusion_atlas.exporters.table_files import table_bytes
from confusion_atlas.jobs import analyses, client, queue
from confusion_atlas.review.lists import review_lists
from confusion_atlas.runs import decision_log
from confusion_atlas.runs.folder import RunFolder
from confusion_atlas.runs.sample_index import index_samples
from confusion_atlas_app.library import Library
from confusion_atlas_app.server.dashboard import create_app
from worlds import ROOT, files_of

_, TRUE, EXACT = blobs(1000, 4)
GIVEN, IDS = flipped(TRUE, 4, 0.1), np.array([f"patient-{row:04d}" for row in range(1000)])


def imported(out, rows=slice(None), epoch=0):
    return from_predictions(GIVEN[rows], EXACT[rows], out, ids=IDS[rows], classes=list("abcd"), epoch=epoch)


@pytest.fixture
def noisy(tmp_path):
    return audited(imported(tmp_path / "runs" / "noisy")).path


def outcomes(path):
    return open_run(path).table("labels")["decision"].dropna().to_dict()


@pytest.mark.slow
def test_a_complete_analysis_is_audited_unasked_and_a_table_waits_only_for_what_is_due(world, tmp_path, own_home):
    spec = world.spec(tmp_path / "run", checkpoints=world.checkpoints / "epoch_3.pth")
    client.wait(client.submit(spec))
    assert [job.spec.kind for job in queue.all_jobs()] == ["analyze", "audit", "causes", "plan"]
    assert len(open_run(spec.out).table("causes")) and open_run(spec.out).table("samples")["p_wrong"].count() == 600
    client.wait(queue.all_jobs()[-1])  # the plan, which would audit the run again
    shutil.rmtree(spec.out / "audit")
    analyses.queue_after(queue.Job(spec=spec.model_copy(update={"complete": False})))
    assert len(queue.all_jobs()) == 4
    assert open_run(spec.out).table("samples")["p_wrong"].count() == 600 and len(queue.all_jobs()) == 5


def test_the_log_only_grows_names_no_id_and_an_undo_takes_back_only_its_own_step(noisy):
    log = noisy / "review" / "decisions.jsonl"
    first = decide(noisy, {0: "drop", 1: "keep"}, "A")
    start = log.read_bytes()
    whole_page = decide(noisy, dict.fromkeys(range(4), "keep"), "B", only_undecided=True)
    assert outcomes(noisy) == {0: "drop", 1: "keep", 2: "keep", 3: "keep"}
    decide(noisy, {}, "B", undoes=whole_page)
    decide(noisy, {}, "B", undoes=first)
    decide(noisy, {}, "A", undoes=decide(noisy, {0: "keep"}, "A"))
    assert outcomes(noisy) == {0: "drop", 1: "keep"}
    assert log.read_bytes().startswith(start) and b"patient" not in log.read_bytes()

    table = open_run(noisy).table("decisions")
    assert table["time"].is_monotonic_increasing and "".join(table["reviewer"]) == "AABBBBAA"
    assert table["action"].tolist() == ["drop", "keep", "keep", "keep", "undo", "undo", "keep", "undo"]
    assert table.query("in_force")["sample"].tolist() == ["patient-0000", "patient-0001"]


def test_two_people_who_differ_leave_the_label_until_that_is_settled(noisy):
    other = int(GIVEN[5] + 1) % 4
    steps = decide(noisy, {5: other, 6: "drop"}, "A"), decide(noisy, {5: "drop", 6: "drop"}, "B")
    with pytest.warns(AtlasWarning, match="differ on 1 of"):
        labels = open_run(noisy).table("labels")
    assert labels["decision"][5:7].tolist() == ["disputed", "drop"] and labels["label"][5] == labels["original"][5]
    decide(noisy, {5: other}, "C", replaces=steps)
    assert open_run(noisy).table("labels")["label"][5] == "abcd"[other]
    run = RunFolder(noisy)
    assert review_lists(run, AUDIT.latest(run))["disputes"].samples.tolist() == [5]


def test_a_torn_last_line_is_ignored_and_other_damage_is_never_written_over(noisy, tmp_path):
    decide(noisy, {0: "drop", 1: "keep"})
    log = noisy / "review" / "decisions.jsonl"
    whole = log.read_bytes()
    for number, (content, expected) in enumerate(
        [(whole[:-9], {0}), (whole[:-1], {0, 1}), (whole + b"\0" * 9, {0, 1})]
    ):
        copy = shutil.copytree(noisy, tmp_path / str(number))
        (copy / "review" / "decisions.jsonl").write_bytes(content)
        assert outcomes(copy).keys() == expected
        decide(copy, {2: "keep"})
        assert outcomes(shutil.copytree(copy, tmp_path / f"read afresh {number}")).keys() == expected | {2}
    log.write_bytes(b"{\n" + whole)
    with pytest.raises(AtlasError, match=r"Line 1 of review/decisions\.jsonl .* restore the file from a backup\.$"):
        decide(noisy, {2: "keep"})
    assert log.read_bytes() == b"{\n" + whole


def test_a_key_parses_only_the_lines_that_are_new(noisy, monkeypatch):
    decide(noisy, dict.fromkeys(range(900), "keep"))
    parsed, parse = [], decision_log._parsed
    monkeypatch.setattr(decision_log, "_parsed", lambda text: parsed.append(text) or parse(text))
    decide(noisy, {950: "drop"})
    assert len([text for text in parsed if text]) == 1 and len(outcomes(noisy)) == 901


def test_reviewers_at_the_same_moment_lose_nothing(noisy):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda sample: decide(noisy, {sample: "keep"}, f"R{sample % 4}"), range(40)))
    lines = (noisy / "review" / "decisions.jsonl").read_text().splitlines()
    assert len({json.loads(line)["sample"] for line in lines}) == len(lines) == 40


def test_a_log_applies_to_another_run_of_the_same_samples_and_to_no_other(noisy, tmp_path):
    decide(noisy, {0: "drop", 1: "keep"})
    for name, rows in {"reversed": slice(None, None, -1), "fewer": slice(900)}.items():
        shutil.copytree(noisy / "review", imported(tmp_path / name, rows).path / "review")
    assert outcomes(tmp_path / "reversed") == {998: "keep", 999: "drop"}
    with pytest.warns(AtlasWarning, match="2 of the stored decisions"):
        assert outcomes(tmp_path / "fewer") == {}


def rightly(samples):
    return {int(sample): "keep" if GIVEN[sample] == TRUE[sample] else int(TRUE[sample]) for sample in samples}


def said(path, *kinds):
    return " ".join(table_of(path, "findings").query("kind in @kinds")["text"])


def test_wrong_labels_are_counted_only_once_people_have_looked(noisy):
    audit = AUDIT.latest(RunFolder(noisy))
    assert "wrong" not in said(noisy, "relabel").lower() and not said(noisy, "corrected")

    decide(noisy, rightly(audit.ranking[:30]))
    found = (GIVEN != TRUE)[audit.ranking[:30]].sum()
    assert f"Wrong among the last 30 decided: {found}." in said(noisy, "relabel")

    decide(noisy, rightly(audit.ranking[30:250]))
    text = said(noisy, "relabel", "audited")
    assert "stopped paying" in text and "spot check" not in text

    decide(noisy, rightly(np.setdiff1d(spot_check_samples(audit), audit.ranking[:250])))
    low, high = re.search(r"90% interval (\d+) to (\d+)", said(noisy, "audited")).groups()
    assert int(low) <= (GIVEN != TRUE).sum() <= int(high) < 200


def test_the_accuracy_on_corrected_labels_stands_beside_the_original(noisy):
    decide(noisy, rightly(np.flatnonzero(GIVEN != TRUE)))
    original, corrected = (np.mean(EXACT.argmax(1) == labels) for labels in (GIVEN, TRUE))
    assert f"{original:.2%} on the original labels, and {corrected:.2%} with" in said(noisy, "corrected")


def test_only_a_pair_with_a_training_copy_is_a_leak_and_it_stands_the_same_way_in_every_list(tmp_path):
    texts, splits = ["leaked", "leaked", "shared", "shared"], ["test", "train", "val", "test"]
    path = audited(from_predictions(list("abaa"), list("aaab"), tmp_path / "run", texts=texts, split=splits)).path
    run = RunFolder(path)
    lists, split_of = review_lists(run, AUDIT.latest(run)), index_samples(run).split

    def pairs(name):
        return np.column_stack([split_of[lists[name].samples], split_of[lists[name].other]]).tolist()

    assert pairs("leaks") == pairs("conflicts") == [["train", "test"]]
    assert [sorted(pair) for pair in pairs("overlaps")] == [["test", "val"]]


def test_the_next_round_takes_the_corrected_labels_and_asks_about_none_of_them_again(world, run, tmp_path):
    by_id = index_samples(RunFolder(run)).by_id
    relabelled, kept, dropped = "train/a_top/train0000.png", "train/a_top/train0001.png", "val/a_top/test0000.png"
    decide(run, {by_id[relabelled]: 8, by_id[kept]: "keep", by_id[dropped]: "drop"})
    (tmp_path / "labels.csv").write_bytes(table_bytes(open_run(run).table("labels"), ".csv"))
    for _ in range(2):
        world.analyze(tmp_path / "next", labels=tmp_path / "labels.csv", checkpoints=world.checkpoints / "epoch_3.pth")
    labels = open_run(tmp_path / "next").table("labels").set_index("sample")
    assert labels["label"].count() == 599 and labels["label"][relabelled] == "i_bag"
    assert labels["decision"].dropna().to_dict() == {relabelled: "keep", kept: "keep", dropped: "drop"}
    assert len(open_run(tmp_path / "next").table("decisions")) == 2


def test_a_round_on_fewer_samples_loses_no_label_of_the_earlier_one(world, run, tmp_path):
    decide(run, {sample: 8 if sample % 2 else "keep" for sample in range(0, 600, 7)} | {1: "drop", 2: "drop"})
    first = open_run(run).table("labels")
    (tmp_path / "labels.csv").write_bytes(table_bytes(first, ".csv"))
    checkpoint = world.checkpoints / "epoch_3.pth"
    world.analyze(tmp_path / "next", labels=tmp_path / "labels.csv", checkpoints=checkpoint, max_samples=100)
    second = open_run(tmp_path / "next").table("labels")
    first, second = (table.set_index("sample").sort_index() for table in (first, second))
    assert second["original"].count() <= 200 and second["label"].equals(first["label"])
    assert second["decision"].equals(first["decision"].replace("relabel", "keep"))


def test_the_manual_s_snippet_changes_only_the_samples_that_the_table_names(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("labels.csv").write_text("sample,label,decision\na,None,keep\nb,cat,relabel\nc,,drop\n")
    names = {"pd": pd, "data": pd.DataFrame({"label": ["None", "dog", "dog", "dog"]}, index=list("abcd"))}
    exec(re.search(r"```py\n(.*?)```", (ROOT / "docs" / "labels.md").read_text(), re.DOTALL)[1], names)
    assert names["data"]["label"].to_dict() == {"a": "None", "b": "cat", "d": "dog"}


def test_a_server_stores_a_step_once_unless_it_is_read_only(noisy, own_home):
    reading, writing = (
        create_app(Library(noisy.parent, read_only)).server.test_client() for read_only in (True, False)
    )
    entry = reading.get("/api/review").json["listing"]["entries"][0]
    choice = {"split": entry["split"], "sample": entry["sample"], "action": "drop"}

    def post(server, reviewer="A", **changes):
        step = {"id": "window-1", "reviewer": reviewer, "choices": [choice | changes]}
        return server.post("/api/review", json={"steps": [step]})

    before = files_of(noisy)
    assert post(reading).status_code == 403 and "error" in post(writing, reviewer=" ").json
    assert files_of(noisy) == before
    for wrong in ({"sample": "0"}, {"sample": "-1"}, {"split": "other"}, {"action": "relabel", "label": 4}):
        assert len(post(writing, **wrong).json["refusals"]) == 1
    assert post(writing).json == post(writing).json
    assert open_run(noisy).table("decisions")["sample"].tolist() == [entry["id"]]
    news = reading.get("/api/review/news?since=0").json
    assert len(news["lines"]) == news["progress"]["outcomes"]["drop"] == news["progress"]["logged"] == 1
    assert table_of(noisy, "relabel")["decision"].tolist()[:2] == ["drop", pd.NA]
    last = reading.get("/api/review", query_string={"state": json.dumps({"review_page": 99})}).json["listing"]
    assert last["page"] == last["pages"] - 1 and last["entries"]

    shutil.rmtree(noisy / "audit")
    reading.get("/api/status")
    assert "read-only" in reading.get("/api/review").json["warnings"][0] and not queue.all_jobs()
