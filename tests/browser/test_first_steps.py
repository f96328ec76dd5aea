"""docs/first-steps.md, step by step, on the demo's runs."""

import pytest

from confusion_atlas.runs.demo_runs import copy_runs
from viewer import Viewer
from worlds import ROOT, serving

MANUAL = " ".join((ROOT / "docs" / "first-steps.md").read_text("utf-8").split())


@pytest.fixture(scope="module")
def loaded(context, tmp_path_factory, private_home):
    """The module's one page is of the demo's runs."""
    folder = tmp_path_factory.mktemp("demo")
    copy_runs(folder)
    with serving(folder) as server:
        viewer = Viewer(context.new_page()).open(server.url)
        yield viewer
        viewer.page.close()


def quoted(words):
    """The words, which the manual has to have too."""
    assert words in MANUAL
    return words


def test_what_is_confused(explorer):
    page = explorer.page
    assert explorer.state("run") == quoted("cifar100-convnet")
    assert explorer.text("#predictor") == quoted("The model's output")
    assert explorer.text("#score-accuracy b") == quoted("67.5%")
    assert explorer.text("#score-errors b") == quoted("3,248")

    page.evaluate("played = new Set(); atlas.addEventListener('drawn', () => played.add(atlas.shown?.key.epoch))")
    page.keyboard.press(" ")
    explorer.rest("12|")
    assert sorted(page.evaluate("[...played]")) == list(range(1, 13))
    assert {"people", "trees"} <= set(page.locator("#community-filter button > span").all_text_contents())

    page.keyboard.press("ArrowDown")
    assert explorer.rest("12|layer4").text("#predictor").startswith(quoted("A probe on layer4"))
    for key in ("ArrowUp", "ArrowLeft", "ArrowRight"):
        page.keyboard.press(key)

    people = {"baby", "boy", "girl", "man", "woman"}
    assert set(explorer.rest("12|output").click("button[title=people]").nodes()) == people | {"hidden classes"}
    page.evaluate("said = new Set(); atlas.addEventListener('drawn', () => said.add(counts.textContent))")
    page.keyboard.press(" ")
    assert people < set(explorer.rest("12|").nodes())
    assert any("left: " in words or "joined: " in words for words in page.evaluate("[...said]"))

    assert explorer.click(".finding").text("#detail h3") == "maple_tree → oak_tree"
    assert "95% interval" in explorer.text("#detail") and explorer.figure("#detail")
    assert explorer.click("#detail .heading button").text("#detail h2", "Findings")

    assert "girl" in explorer.tab("classes").rows("classes")
    explorer.tab("samples").choose("outcome", quoted("Mistakes"))
    assert explorer.text("#sample-count") == "1 to 60 of 3,248 samples" and page.locator(".sample .wrong").count() == 60

    explorer.tab("compare").choose("vs_run", quoted("cifar100-transformer"))
    assert "better" in explorer.text("#comparison").lower()


def test_from_faults_to_a_decision(explorer):
    page = explorer.choose("run", quoted("text-banking77-candidate")).tab("graph").page
    for cause in ("One class, two names", "Too few samples"):
        explorer.click(f".finding:has(small:text-is('{quoted(cause)}'))")
        assert explorer.text(".cause .verdict b") == cause and explorer.text(".cause .advice")
        explorer.click("#detail .heading button")

    finding = f".finding:has(small:text-is('{quoted('Failing slice')}'))"
    assert quoted("41%") in explorer.text(finding) and quoted("89%") in explorer.text(finding)
    assert explorer.click(finding).text("#slice-chip") == "channel: sms ×"

    explorer.click(f".finding:has-text('{quoted('Labels to check')}')")
    page.wait_for_selector("#review[aria-busy=false] .subject")
    assert quoted("give your name")
    page.fill("#review-name", "A")
    page.keyboard.press("Enter")
    for key in "krd":
        page.keyboard.press(key)
    assert "1 kept" in explorer.text("#review-tally", "1 dropped")

    explorer.tab("compare").choose("vs_run", quoted("text-banking77-released"))
    verdict = explorer.text("#comparison")
    assert quoted("80.1%") in verdict and quoted("84.3%") in verdict and "1 class and 1 slice" in verdict
