"""The first questions that people ask of a model, each from its finding to its samples."""

import io

import numpy as np
import pandas as pd
import pytest

from confusion_atlas import from_predictions, open_run
from confusion_atlas.views.viewed_run import ViewedRun
from viewer import settle
from worlds import CAMERAS, camera_traps, frauds, noise


@pytest.fixture(scope="module")
def cases(tmp_path_factory, offer):
    folder = tmp_path_factory.mktemp("cases")
    true, predicted = noise(0, 0.85, 20, 60)
    predicted[true == 4] = 5
    predicted[true == 11] = np.where(np.arange(60) < 49, 2, 3)
    names, texts = [f"intent{at}" for at in range(20)], [f"Question <b>{row}</b>" for row in range(1200)]
    sure = np.random.default_rng(0).uniform(0.3, 1, (1200, 1))
    scores = np.where(np.eye(20)[predicted], sure, (1 - sure) / 19)
    from_predictions(true, scores, folder / "intents", classes=names, texts=texts)
    rare = true[(true != 4) | (np.arange(1200) % 60 < 3)]
    from_predictions(rare, rare, folder / "intents", classes=names, split="train")
    from_predictions(*frauds(), folder / "fraud", classes=["legit", "fraud"])
    true, predicted, columns = camera_traps()
    from_predictions(true, predicted, folder / "traps", metadata=columns)
    for run in folder.iterdir():
        settle(run)
    offer(*folder.iterdir())
    return folder


def test_classes_with_no_recall_lead_the_findings_and_the_table(explorer, cases):
    texts = explorer.visit("?run=intents").page.locator(".finding:has-text('Failing class')").all_inner_texts()
    assert ["60 of 60 intent4" in text for text in texts] == ["also small in training: 3 " in text for text in texts]
    assert len(texts) == 2 and all(any(f"60 of 60 intent{at} " in text for text in texts) for at in (4, 11))

    rows = explorer.tab("classes").rows("classes")
    assert list(rows)[:2] == ["intent4", "intent11"] and rows["intent4"]["train_samples"] == "3"
    assert rows["intent11"]["recall"].split() == ["0.0%", "0–6%"]
    assert rows["intent11"]["taken_for"].split() == ["intent2", "82%"]
    explorer.page.click("#classes-table >> text=In training")
    explorer.page.fill("[data-table=classes] input", "intent4")
    rows = explorer.choose("split", "train").rows("classes", having="rows.length < 9 && rows[0].samples === '3'")
    assert rows["intent4"]["recall"].startswith("100.0%")
    assert explorer.page.locator("[col-id=train_samples][aria-sort=ascending]").count() == 1
    explorer.page.fill("[data-table=classes] input", "")


def test_every_mistake_of_an_edge_is_reached_filtered_and_saved(explorer, cases):
    page = explorer.visit("?run=intents").click_on("11-2").page
    assert (
        explorer.click(".all-mistakes").text("#sample-count") == "49 samples" and page.locator(".sample").count() == 49
    )
    assert explorer.text(".sample td").startswith("Question <b>")
    assert explorer.choose("prediction", "Any prediction").text("#sample-count") == "60 samples"
    explorer.choose("label", "Any label").choose("outcome", "Mistakes")
    table = open_run(cases / "intents").table("samples").query("split == 'val' and true != predicted")
    seen = []
    for _ in range(0, len(table), 60):
        seen += page.locator(".sample td.text").all_inner_texts()
        page.is_enabled("#page-next") and explorer.click("#page-next")
    assert seen == table.sort_values("confidence", ascending=False)["text"].tolist()

    page.fill("[data-choice=text] input", "QUESTION <B>6")
    page.keyboard.press("Enter")
    page.wait_for_function("atlas.state.text")
    box = explorer.rest().page.locator("[data-choice=confidence] [role=slider]").first.bounding_box()
    explorer.drag((box["x"] + 6, box["y"] + 6), (box["x"] + 70, box["y"] + 6))
    page.wait_for_function("atlas.state.confidence[0] > 0.4")
    wanted = table[
        table["text"].str.startswith("Question <b>6") & (table["confidence"] >= explorer.state("confidence")[0])
    ]
    saved = pd.read_csv(io.BytesIO(explorer.rest().download("#save-samples")))
    assert 5 < len(saved) < 50 and set(saved["text"]) == set(wanted["text"])


def test_a_hub_shows_the_errors_that_it_draws_first(explorer, cases):
    explorer.visit("?run=intents").search("intent5")
    assert explorer.page.locator("#detail .samples").first.get_attribute("class") == "samples drawn"
    drawn = open_run(cases / "intents").table("confusions").query("predicted == 'intent5' != true")["count"].sum()
    assert explorer.click(".all-drawn").text("#sample-count").endswith(f"{drawn} samples")


def test_a_fraud_model_opens_on_its_counts_and_its_threshold_is_dragged(explorer, cases):
    page = explorer.visit("?run=fraud").page
    assert explorer.figure() and page.locator("#sheet .annotation-text").all_text_contents()[2:] == [
        "11861.1%",
        "7538.9%",
    ]
    assert page.locator(".finding:has-text('Failing class')").count() == 1
    assert "misses 118 of 193 fraud" in explorer.text(".finding", "Failing class")
    assert "ommunit" not in explorer.text("#scores") + explorer.text("#detail") + explorer.text("#sidebar")
    link = explorer.tab("graph").page.url
    assert explorer.visit("?run=traps").visit(link).state("tab") == "graph"

    true, scores = frauds()
    assert explorer.tab("scores").text("#threshold-counts").split()[:4] == ["75", "found", "118", "missed"]
    box = page.locator("#threshold").bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + 8)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] / 3, box["y"] + 8, steps=3)
    threshold = float(page.input_value("#threshold-probability"))
    called = scores[:, 1] >= threshold
    counts = [f"{count:,}" for count in np.bincount(2 * (1 - true) + ~called)]
    assert threshold < 0.4 and page.locator("#threshold-counts b").all_inner_texts()[:4] == counts
    assert explorer.figure("#curves")[0]["x"] == [called[true == 1].mean()]
    page.mouse.up()
    link = explorer.rest().page.url
    page.fill("#threshold-logit", "2")
    page.keyboard.press("Enter")
    page.wait_for_function("atlas.state.logit === 2")
    assert float(explorer.rest().page.input_value("#threshold-probability")) == pytest.approx(1 / (1 + np.exp(-2)))
    assert explorer.text("#threshold-counts b") == str((scores[true == 1, 1] >= 1 / (1 + np.exp(-2))).sum())
    assert explorer.visit(link).page.input_value("#threshold-probability") == str(threshold)


def test_a_class_that_fails_on_one_camera_is_found_and_the_camera_filters_everything(explorer, cases):
    true, predicted, columns = camera_traps()
    finding = explorer.visit("?run=traps").text(".finding", "Failing slice")
    assert "tiger scores 4% where camera is river (50 samples), and 70% elsewhere" in finding
    assert explorer.click(".finding:has-text('Failing slice')").text("#sample-count") == "48 samples"
    assert next(iter(explorer.tab("slices").rows("slices").values()))["class"] == "tiger"
    assert explorer.text("#unused") == "This tab is of all samples, not only the slice."

    inside = columns["camera"] == CAMERAS[1]
    explorer.tab("graph").choose("slice", f"camera: {CAMERAS[1]}").page.keyboard.press("Escape")
    assert f"accuracy {np.mean(true[inside] == predicted[inside]):.1%}" in explorer.rest().text("#scores")
    counts = pd.crosstab(true[inside], predicted[inside])
    assert explorer.edges() and all(edge["count"] == counts.loc[edge["from"], edge["to"]] for edge in explorer.edges())
    assert f"accuracy {np.mean(true == predicted):.1%}" in explorer.click("#slice-chip").text("#scores")


def test_an_enlarged_sample_has_its_top_classes_its_history_and_its_neighbours(explorer, served):
    viewer = explorer
    run, page = ViewedRun(served.folder / "tiny"), viewer.page
    viewer.visit("?run=tiny&tab=samples&outcome=wrong").click(".sample")
    row = int(viewer.state("sample").removeprefix("val:"))
    assert viewer.text("#detail h3") == run.samples("val")["id"][row].as_py()
    assert page.locator(".enlarged img").bounding_box()["width"] > 200
    top = [name.removesuffix(" (its label)") for name in page.locator("#top-classes span").all_inner_texts()]
    assert top[:5] == [run.labels[at] for at in run.scores(run.find()).top[row]]
    said = sorted(text for trace in viewer.figure("#detail") for text in trace["text"])
    keys = [key for own in run.by_layer(0, "val").values() for key in own]
    assert said == sorted(f"epoch {key.epoch}: {run.labels[run.frame(key).predicted[row]]}" for key in keys)
    assert viewer.click("#neighbours button").text("#detail h3").startswith("train/")
    page.keyboard.press("Escape")
    assert viewer.rest().text("#detail h2", "Findings")
