"""The queue goes to Label Studio, and its export comes back. The exports here have the form of release 1.23's."""

import base64
import copy
import json
import shutil
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from audited import audited, blobs, decide, flipped, table_of
from confusion_atlas import AtlasError, from_predictions, open_run
from confusion_atlas.runs.decision_log import LOG_FILE
from confusion_atlas.runs.folder import RunFolder
from confusion_atlas.runs.sample_index import index_samples
from inline_jobs import command
from worlds import ROOT

CLASSES = ["cat", 'dog & "pup"', "<b>fox</b>", "$5"]
DROP = "(drop this sample)"
REAL_EXPORT = json.loads((ROOT / "tests" / "frozen" / "label-studio-export.json").read_text())


def predictions(out, order=slice(None), prefix="s"):
    _, true, probabilities = blobs(300, 4)
    rows = np.arange(300)[order]
    details = {"ids": [f"{prefix}{row}" for row in rows], "texts": [f"the <i>text</i> {row**3}" for row in rows]}
    return from_predictions(flipped(true, 4, 0.1)[order], probabilities[order], out, classes=CLASSES, **details)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return audited(predictions(tmp_path_factory.mktemp("studio") / "run")).path


@pytest.fixture
def path(original, tmp_path):
    return shutil.copytree(original, tmp_path / "run")


def tasks_of(path):
    file = path.parent / "tasks.json"
    command("review", path, "--to-label-studio", file)
    return json.loads(file.read_text("utf-8")), ElementTree.parse(file.with_suffix(".xml"))


def annotation(number, choice, by=1, minute=0):
    """An answer as the real export has it. Without a choice, it is a skip."""
    made = copy.deepcopy(REAL_EXPORT[0]["annotations"][0])
    made["result"][0]["value"]["choices"] = [choice]
    made |= {"id": number, "completed_by": by, "updated_at": f"2026-03-01T10:{minute:02d}:00.000000Z"}
    return made if choice else made | {"result": [], "was_cancelled": True}


def take_back(path, tasks, *annotations):
    export = [
        {**REAL_EXPORT[0], "id": number, "data": task["data"], "annotations": of_task}
        for number, (task, of_task) in enumerate(zip(tasks, annotations, strict=False), 1)
    ]
    (path.parent / "export.json").write_text(json.dumps(export))
    return command("review", path, "--from-label-studio", path.parent / "export.json").stdout


def outcomes(path, tasks):
    labels = open_run(path).table("labels").set_index("sample").fillna("")
    return labels.loc[[task["data"]["sample"] for task in tasks], ["decision", "label"]].values.tolist()


def test_the_tasks_are_the_undecided_queue_and_the_configuration_shows_them(path):
    suspects = table_of(path, "suspects")
    decide(path, {int(suspects["sample"][1][1:]): "keep"})
    tasks, configuration = tasks_of(path)
    data = pd.DataFrame([task["data"] for task in tasks])
    expected = suspects.drop(index=1)[["sample", "true", "predicted"]]
    assert len(data) > 10 and data[["sample", "given", "suggested"]].values.tolist() == expected.values.tolist()
    assert data["text"].tolist() == [f"the <i>text</i> {int(sample[1:]) ** 3}" for sample in data["sample"]]
    assert [choice.get("value") for choice in configuration.iter("Choice")] == [*CLASSES[:3], "\uff045", DROP]
    assert configuration.find("Choices").get("toName") == "text" and configuration.find("Image") is None


def test_a_task_holds_its_image(run):
    table_of(run, "suspects")
    tasks, configuration = tasks_of(run)
    index = index_samples(RunFolder(run))
    kind, _, encoded = tasks[-1]["data"]["image"].partition(",")
    assert [base64.b64decode(encoded)] == index.thumbnails([index.by_id[tasks[-1]["data"]["sample"]]])
    assert kind == "data:image/jpeg;base64" and configuration.find("Image").get("value") == "$image"


@pytest.mark.filterwarnings("ignore:Reviewers differ")
def test_answers_reach_their_samples_under_each_name_and_a_second_import_changes_nothing(path):
    tasks = [task for task in tasks_of(path)[0] if task["data"]["given"] != "$5"][:6]
    given = [task["data"]["given"] for task in tasks]
    ana = {"id": 2, "email": "a@example.org", "first_name": "", "last_name": ""}
    answers = [
        [annotation(1, given[0])],
        [annotation(2, "\uff045", ana), annotation(3, None)],
        [annotation(4, DROP)],
        [annotation(5, given[3]), annotation(6, DROP, ana)],
        [annotation(7, None)],
        [],
    ]
    predictions(path, slice(None, None, -1))
    said = take_back(path, tasks, *answers)
    assert "answered: 4, of which disputed: 1\n  skipped: 1\n  not answered yet: 1\nNew decisions in the log: 5" in said
    expected = [["keep", given[0]], ["relabel", "$5"], ["drop", ""], ["disputed", given[3]]]
    assert outcomes(path, tasks) == [*expected, ["", given[4]], ["", given[5]]]
    reviewers = open_run(path).table("decisions")["reviewer"].value_counts().to_dict()
    assert reviewers == {"Label Studio user 1": 3, "a@example.org": 2}
    log = (path / LOG_FILE).read_bytes()
    assert take_back(path, tasks, *answers) == said.replace("log: 5", "log: 0")
    assert (path / LOG_FILE).read_bytes() == log


def test_a_changed_answer_replaces_the_earlier_one_and_an_older_export_does_not_bring_that_back(path):
    tasks = tasks_of(path)[0][:1]
    given = tasks[0]["data"]["given"]
    take_back(path, tasks, [annotation(1, DROP)])
    take_back(path, tasks, [annotation(1, given.replace("$", "\uff04"), {"email": "a@example.org"}, minute=9)])
    assert outcomes(path, tasks) == [["keep", given]]
    assert "New decisions in the log: 0" in take_back(path, tasks, [annotation(1, DROP, minute=5)])
    assert outcomes(path, tasks) == [["keep", given]]


def test_an_export_that_does_not_fit_is_refused_whole(path, tmp_path):
    tasks = tasks_of(path)[0]
    with pytest.raises(AtlasError, match=r"Task 2 of export\.json has the answer 'wolf'"):
        take_back(path, tasks, [annotation(1, DROP)], [annotation(2, "wolf")])
    renamed = annotation(1, DROP)
    renamed["result"][0]["from_name"] = "animal"
    with pytest.raises(AtlasError, match="none to the choices called 'label'"):
        take_back(path, tasks, [renamed])
    with pytest.raises(AtlasError, match=r"No task of export\.json is a sample of other"):
        take_back(predictions(tmp_path / "other", prefix="t").path, tasks, [annotation(1, DROP)])
    (tmp_path / "min.json").write_text(json.dumps([{**tasks[0]["data"], "id": 1, "label": "cat", "annotator": 1}]))
    for file in ("min.json", "tasks.json"):
        with pytest.raises(AtlasError, match="Export the project as JSON, and not as JSON-MIN"):
            command("review", path, "--from-label-studio", tmp_path / file)
    assert not (path / LOG_FILE).exists()
    stranger = {"data": tasks[0]["data"] | {"identity": "0"}}
    assert "no such sample: 1" in take_back(path, [stranger, tasks[1]], [annotation(1, DROP)], [annotation(2, DROP)])
