import json
import shutil

import pytest

from confusion_atlas.causes.readings import account_of
from confusion_atlas.runs.folder import RunFolder
from planted import PAIRS, edge_of
from viewer import settle


@pytest.mark.slow
def test_from_the_summary_to_a_cause_its_samples_and_its_mapping(explorer, offer, faulty, tmp_path):
    viewer = explorer
    page, found = viewer.page, account_of(RunFolder(faulty))
    settle(path := shutil.copytree(faulty, tmp_path / "faulty"))
    offer(path)
    viewer.visit("?run=faulty").click("#by-cause")
    drawn = {(edge["from"], edge["to"]): edge["colour"] for edge in viewer.edges()}
    assert len({drawn[pair] for pair in PAIRS.values()}) == len(PAIRS)
    assert f"{found.shares['same_class']:.1%}" in viewer.text(".cause-row", "One class, two names")

    viewer.click("#cause-summary >> text=One class, two names")
    assert "<b>sofa</b>" in viewer.text(".cause .answer") and "not a retraining" in viewer.text(".cause")
    assert len(viewer.figure(".cause")[0]["x"]) == 3
    assert json.loads(viewer.download("#save-mapping")) == {"=couch": "<b>sofa</b>"}

    page.keyboard.press("Escape")
    viewer.rest().click("#cause-summary >> text=A hidden subgroup")
    assert "abroad" in viewer.text(".beside > :first-child") and "abroad" not in viewer.text(".beside > :last-child")
    members = found.of(*edge_of("subgroup")).explanations[0].inside
    assert viewer.click("#open-subgroup").text("#sample-count") == f"{len(members)} samples"

    viewer.visit("?run=faulty&edge=0,13").click("#find-cause")
    assert viewer.text(".cause[data-cause^=not_]") and viewer.text("#detail", "needs at least 3 errors")
