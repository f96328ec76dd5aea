"""Evidence, timelines, the other views of a frame, and exports."""

import io
import itertools

import pandas as pd
import pytest
from scipy.stats import ttest_ind

from confusion_atlas import open_run
from confusion_atlas.views.viewed_run import ViewedRun

SIDES = (("left", "right"), ("top", "bottom"))


def test_an_edge_shows_its_images_and_a_class_its_confusions(explorer, served):
    viewer = explorer
    run = ViewedRun(served.folder / "tiny")
    edge = max(viewer.visit("?run=tiny").edges(), key=lambda edge: edge["count"])
    assert viewer.click_on(edge["id"]).text("#detail h3") == f"{edge['from']} → {edge['to']}"
    assert f"{edge['count']} of 20" in viewer.text("#detail") and "95% interval" in viewer.text("#detail")
    images = viewer.page.eval_on_selector_all(
        ".mistakes img", "all => all.map(image => [image.naturalWidth, image.title])"
    )
    assert len(images) == min(edge["count"], 12) and all(
        width == 28 and f"/{edge['from']}/" in title for width, title in images
    )
    assert viewer.page.locator(".samples.correct").count() == 2
    assert viewer.figure("#detail h2 + .dash-graph")[-1]["y"][-1] == edge["rate"]
    assert "only for a run that you made" in viewer.text("#detail")

    viewer.search(edge["from"][2:])
    assert edge["to"] in viewer.text(".taken-for") and "first" in viewer.text(".neurons")
    cells, index = run.confusions(run.find()), int(edge["source"])
    neighbours = {*cells.predicted[cells.true == index], *cells.true[cells.predicted == index]}
    assert set(viewer.click("#alone").nodes()) - {"hidden classes"} == {run.labels[at] for at in neighbours}
    assert set(viewer.tab("classes").rows("classes")) == {run.labels[at] for at in neighbours}


def test_timelines_jump_and_findings_open_their_evidence(cifar, served):
    lines = cifar.figure(".timeline")
    assert [line["name"] for line in lines] == ["layer1", "layer2", "layer3", "layer4", "output"]
    assert (
        lines[-1]["y"][-1]
        == ViewedRun(served.folder / "cifar").views[ViewedRun(served.folder / "cifar").find()].metrics["accuracy"]
    )
    area = cifar.page.locator(".plot-area").first.bounding_box()
    cifar.page.mouse.click(area["x"] + area["width"] * 3.2 / 11.4, area["y"] + 20)
    cifar.rest("4|")
    assert cifar.page.locator(".cursor").first.bounding_box()["x"] == pytest.approx(
        area["x"] + area["width"] * 3.22 / 11.44, abs=2
    )

    first = open_run(served.folder / "cifar").table("findings").query("kind == 'two_way'").iloc[0]
    cifar.page.locator(".finding", has_text=first["text"]).click()
    assert cifar.rest(f"12|{first['layer']}").text("#detail h3") == f"{first['true']} → {first['predicted']}"
    assert ".png" in cifar.text(".mistakes") and "Fetch CIFAR-100" in cifar.text("#images")


def click_cell(viewer, across, down):
    box = viewer.page.locator("#sheet .nsewdrag").first.bounding_box()
    viewer.page.mouse.move(box["x"] + across * box["width"] + 1, box["y"] + down * box["height"])
    viewer.page.mouse.click(box["x"] + across * box["width"], box["y"] + down * box["height"], delay=100)


def test_the_other_views_share_the_frame_and_the_selection(cifar):
    size = len(cifar.click("#community-filter button").nodes()) - 1
    cifar.click("#tab-matrix")
    rates = pd.DataFrame(cifar.figure(having=f"data[0].z?.length === {size}")[0]["z"]).stack().dropna()
    row, column = rates.idxmax()
    click_cell(cifar, (column + 0.5) / size, (row + 0.5) / size)
    assert f"({rates.max():.1%})" in cifar.text("#detail", "→")

    cifar.choose("lam", "true labels").tab("heatmap").choose("metric", "Accuracy")
    cifar.page.wait_for_selector("#sheet .gtitle:text-is('Accuracy')")  # until then, the last metric's plot stands
    assert len(cifar.figure(having="data[0].z?.length === 5")[0]["z"][0]) == 12
    click_cell(cifar, 2.5 / 12, 3.5 / 5)
    cifar.rest("3|layer2|1|")
    rows = cifar.figure()[0]["z"]
    click_cell(cifar, 2.5 / 12, 0.5 / 5)
    assert cifar.rest("3|output").figure()[0]["z"] == rows and cifar.state("lam") == 1

    flow = cifar.click("#tab-flow").figure(having="data[0].type === 'sankey'")[0]
    assert sum(flow["link"]["value"]) == 100 * 11
    assert (
        sum(
            cifar.choose("across", "Through the layers").figure(
                having="data[0].link.value.length < " + str(len(flow["link"]["value"]))
            )[0]["link"]["value"]
        )
        == 400
    )
    hardest = cifar.page.evaluate("atlas.go({community: null})") or cifar.click("#tab-classes").figure(
        having="data.length === 10"
    )
    assert hardest[0]["y"][2] > 0.8 and hardest[-1]["y"][2] < 0.5
    assert len(cifar.tab("probes").figure(having="data.length === 5")[0]["x"]) == 12
    assert "probes of this epoch converged" in cifar.text("#sheet")


def test_the_matrix_zooms_to_names_and_a_click_opens_the_cell_under_the_pointer(cifar):
    def named(axis):
        return cifar.page.evaluate(f"document.querySelector('#sheet .js-plotly-plot').layout.{axis}.ticktext")

    cifar.tab("matrix").figure(having="data[0].z.length === 100")
    click_cell(cifar, 0.9, 0.1)
    cifar.rest().figure(having="data[0].z.length === 36")
    true, predicted = cifar.text("#detail h3").split(" → ")
    assert true in named("yaxis") and predicted in named("xaxis")

    cifar.search("maple").figure(having="JSON.stringify(data[0].text).includes('maple_tree → oak_tree')")
    for true, predicted in (("maple_tree", "oak_tree"), ("oak_tree", "baby")):  # the second cell is empty
        click_cell(cifar, (named("xaxis").index(predicted) + 0.9) / 36, (named("yaxis").index(true) + 0.1) / 36)
        assert cifar.rest().text("#detail h3") == f"{true} → {predicted}"
    assert cifar.click("#matrix-all").figure(having="data[0].z.length === 100")


@pytest.mark.slow
def test_a_failed_extraction_gives_its_cause(explorer):
    viewer = explorer.visit("?run=x-two")
    viewer.click("#tab-taxonomy").pick("form-hierarchy", "WordNet for CIFAR-100")
    viewer.page.click("#extract")
    assert "names 0 of the classes" in viewer.text("#sheet .warning")


def test_the_timelines_key_fits_a_transformers_layers(explorer):
    viewer = explorer.visit("?run=transformer")
    viewer.text(".line-key", "transitive F")
    assert viewer.page.locator(".line-key span").first.inner_text() == "encoder_layer_0"
    assert viewer.page.locator(".line-key").evaluate("key => key.scrollWidth <= key.clientWidth")


def test_the_taxonomy_is_searched_exported_and_filters_the_graph(cifar, served):
    page = cifar.click("#tab-taxonomy").page
    assert "chance" in cifar.text("#taxonomy-scores") and page.locator(".tree .leaf").count() == 200
    assert page.locator(".tree .agrees").count() > 30 < page.locator(".tree .differs").count()
    assert cifar.download("#export-newick").count(b"'") >= 200
    assert len(pd.read_csv(io.BytesIO(cifar.download("#export-rows-csv")))) > 100
    assert "not independent samples" in cifar.choose("vs_run", "transformer").text("#sheet", "The other, epoch")
    scores = []
    for name in ("cifar", "transformer"):
        table = open_run(served.folder / name).table("taxonomy").query("source == 'coactivation'")
        scores.append(table.query("epoch == epoch.max()")["direct_f"])
    expected = [f"{value:.3f}" for value in (scores[0].mean(), scores[1].mean(), ttest_ind(*scores).pvalue)]
    assert page.locator("#taxonomy-test tbody tr").first.inner_text().split()[2:] == expected
    assert expected[0] != expected[1]
    assert "WordNet for CIFAR-100" in page.locator(".trees h2").last.text_content()
    page.fill("#tree-search", "tree")
    cifar.rest().page.locator('section:last-child summary.found[data-name="tree"] .chip').click()
    assert {name for name in cifar.rest().nodes() if not name.endswith("_tree")} == {"hidden classes"} and len(
        cifar.nodes()
    ) == 6
    page.go_back()
    assert cifar.text('summary.found[data-name="tree"]') and page.input_value("#tree-search") == "tree"


def test_a_panel_opens_at_its_top(cifar):
    finding = cifar.page.locator(".finding", has_text="both ways").last
    finding.scroll_into_view_if_needed()
    assert cifar.page.evaluate("detail.scrollTop") > 0
    finding.click()
    assert cifar.rest().text("#detail h3") and cifar.page.evaluate("detail.scrollTop") == 0


def test_labels_are_legible_and_apart_on_the_transformer(explorer):
    viewer = explorer.visit("?run=transformer")
    for tab, kinds in (
        ("heatmap", ".heatmap-label text"),
        ("flow", ".node-label, .annotation-text"),
        ("probes", "text"),
    ):
        viewer.tab(tab).figure()
        boxes = viewer.page.locator(f"#sheet .main-svg :is({kinds})").evaluate_all(
            "all => all.filter((text) => text.textContent).map((text) => text.getBoundingClientRect().toJSON())"
        )
        assert len(boxes) > 8 and min(min(box["height"], box["width"] + 5) for box in boxes) >= 9
        for a, b in itertools.combinations(boxes, 2):
            assert any(a[end] <= b[start] + 1 or b[end] <= a[start] + 1 for start, end in SIDES), tab


def test_the_plan_comes_first_is_ranked_by_either_metric_and_leads_to_its_samples(cifar, served):
    assert cifar.text("#detail h2").lower() == "what to do next" and cifar.page.is_visible(".plan-step img")
    cifar.click(".plan .chip:text('Balanced')")
    assert "balanced accuracy went from 50.4% to 67.5%" in cifar.text("[data-action=train_longer]")
    cifar.click("[data-action=train_longer] .link")
    mistakes = open_run(served.folder / "cifar").table("confusions").query("epoch == 12 and true != predicted")
    in_training = mistakes.query("layer == 'output' and split == 'train'")["count"].sum()
    assert cifar.text("#sample-count") == f"1 to 60 of {in_training} samples"


def test_on_a_tablet_the_plan_shows_without_scrolling_and_the_panel_is_enlarged(cifar):
    page = cifar.page
    page.set_viewport_size({"width": 820, "height": 1180})
    whole = "all => all.filter((card) => card.getBoundingClientRect().bottom < innerHeight - 40).length"
    assert cifar.rest().page.locator(".plan-step").evaluate_all(whole) == 2
    page.click("#enlarge")
    assert page.locator(".finding").evaluate_all(whole) >= 4
    page.click("#enlarge")
