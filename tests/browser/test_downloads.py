"""What the page exports."""

import io
from xml.etree import ElementTree

import networkx as nx
import pandas as pd
import pytest
from PIL import Image

from confusion_atlas import open_run
from confusion_atlas.views.viewed_run import ViewedRun
from worlds import until


def words_of(svg):
    return " ".join(ElementTree.fromstring(svg).itertext())


def test_the_graph_is_exported_as_it_is_drawn(explorer, served):
    viewer = explorer.visit("?run=tiny&top=1&layer=third&lam=1")
    edges = viewer.edges()
    picture = viewer.download("#export-picture-svg")
    assert len(ElementTree.fromstring(picture).findall(".//*[@id='edges']/{*}g")) == len(edges)
    names = viewer.page.locator("#community-filter button > span").all_text_contents()
    assert names and all(text in words_of(picture) for text in ["epoch 3", "true labels", *names])
    assert viewer.saved_as == "tiny-graph-epoch3-third-lambda1-val.svg"
    assert len(Image.open(io.BytesIO(viewer.download("#export-picture-png"))).getcolors(10**6)) > 100
    pairs = sorted((edge["from"], edge["to"]) for edge in edges)
    assert sorted(nx.read_gexf(io.BytesIO(viewer.download("#export-drawn-gexf")), relabel=True).edges) == pairs
    table = pd.read_csv(io.BytesIO(viewer.download("#export-rows-csv")))
    assert sorted(zip(table["true"], table["predicted"], strict=True)) == pairs
    assert len(nx.read_gexf(io.BytesIO(viewer.download("#export-graph-gexf"))).edges) > len(pairs)
    assert len(nx.read_graphml(io.BytesIO(viewer.download("#export-graph-graphml")))) == 10

    viewer.pick("form-table", "confusions")
    expected = open_run(served.folder / "tiny").table("confusions")["count"].tolist()
    assert pd.read_csv(io.BytesIO(viewer.download("#export-table-csv")))["count"].tolist() == expected
    assert pd.read_parquet(io.BytesIO(viewer.download("#export-table-parquet")))["count"].tolist() == expected


def test_each_tab_exports_its_own_picture(cifar):
    for tab, word in {"matrix": "taken for", "heatmap": "Modularity", "flow": "people", "taxonomy": "mammal"}.items():
        words = words_of(cifar.tab(tab).download("#export-picture-svg"))
        assert word in words and "cifar · epoch 12" in words and cifar.saved_as.startswith(f"cifar-{tab}")
        cifar.page.keyboard.press("Escape")
    assert len(Image.open(io.BytesIO(cifar.tab("matrix").download("#export-picture-png"))).getcolors(10**6)) > 100


def test_a_searched_table_is_exported_as_it_stands(cifar):
    cifar.tab("classes").rows("classes")
    cifar.page.fill("[data-table=classes] input", "tree")
    shown = list(cifar.rows("classes", having="rows.every((row) => /tree/.test(row.class + row.taken_for))"))
    assert 5 < len(shown) < 12
    assert pd.read_csv(io.BytesIO(cifar.download("#export-rows-csv")))["class"].tolist() == shown
    cifar.page.fill("[data-table=classes] input", "")


def test_a_slow_export_says_that_it_is_working_and_its_table_follows_the_resolution(explorer, served):
    viewer = explorer.visit("?run=tiny&resolution=2.4")
    held = []
    viewer.page.route("**/api/export?*", lambda route: held.append(route))
    viewer.page.click("#export-button")
    viewer.pick("form-table", "metrics")
    with viewer.page.expect_download() as download:
        viewer.page.click("#export-table-csv")
        assert viewer.text("#toast.working", "Preparing the file")
        until(lambda: viewer.text("#toast.working") and held)[0].continue_()
    row = pd.read_csv(download.value.path()).query("epoch == 3 and layer == 'output' and split == 'val'").iloc[0]
    assert f"(modularity) {row['modularity']:.2f}" in viewer.text("#scores")
    run = ViewedRun(served.folder / "tiny")
    assert row["modularity"] != pytest.approx(run.views[run.find()].metrics["modularity"])


def test_the_offline_page_opens_on_the_view_that_was_on_screen(explorer, viewer, served, tmp_path):
    view = "run=tiny&epoch=2&layer=third&lam=1&prune=weight&weight=0.1&resolution=1.6&node=3&only=1,2,3,4"
    found = open_run(served.folder / "tiny").table("findings")  # waits for the audit
    (tmp_path / "run.html").write_bytes(explorer.visit(f"?{view}").download("#export-page-html"))
    explorer.text("#scores", "by chance 0.")  # with the statistics that the export computed
    shown = explorer.rest().edges(), explorer.nodes(), explorer.text("#scores")
    page, requests = viewer.page, []
    page.on("request", lambda request: request.url.startswith("http") and requests.append(request.url))
    assert (viewer.open((tmp_path / "run.html").as_uri()).edges(), viewer.nodes(), viewer.text("#scores")) == shown
    assert "Arrow: taken for" in viewer.text("#key")
    page.keyboard.press("ArrowRight")
    viewer.rest("3|").page.go_back()
    assert viewer.rest("2|third").edges() == shown[0]
    page.go_back()
    assert page.url == "about:blank"
    page.go_forward()
    viewer.rest("2|third")

    page.click("#open-classes")
    page.click("#class-table >> text=Precision")
    names = page.locator("#class-table tbody td:first-child").all_inner_texts()
    table = (
        open_run(served.folder / "tiny").table("classes").query("epoch == 2 and layer == 'third' and split == 'val'")
    )
    precision = table[table["lambda"] == 1].set_index("class")["precision"]
    assert len(names) == 4 and precision[names].dropna().is_monotonic_increasing
    page.click("#open-graph")

    page.fill("#epoch-slider", "0")
    page.fill("#layer-slider", "3")
    run = ViewedRun(served.folder / "tiny")
    scores = viewer.rest("1|output").text("#scores")
    assert f"{run.views[run.find(1)].metrics['accuracy']:.1%}" in scores and "…" not in scores
    assert page.locator(".finding").count() == len(found) > 0 and requests == []
    page.click(".plan:visible .chip:text('Balanced')")
    assert page.locator(".plan:visible").get_attribute("data-metric") == "balanced_accuracy"


def test_the_offline_page_of_another_tab_opens_on_its_picture_and_has_images_on_request(explorer, viewer, tmp_path):
    explorer.visit("?run=tiny&tab=matrix").figure()
    (tmp_path / "run.html").write_bytes(explorer.download("#export-page-images"))
    page = viewer.open((tmp_path / "run.html").as_uri()).page
    assert page.is_visible("#picture") and page.evaluate("picture.naturalWidth") == 960
    page.locator(".evidence summary").first.click()
    assert page.locator(".evidence[open] img").first.evaluate("image => image.naturalWidth") == 28
    page.keyboard.press("ArrowLeft")
    assert viewer.rest("2|").state("tab") == "graph" and not page.is_visible("#picture")


def test_the_offline_page_opens_on_the_taxonomy_as_it_stood_also_after_a_reload(explorer, viewer, tmp_path):
    def standing(shown):
        unfolded = shown.page.locator(".tree summary:visible").all_text_contents()
        return shown.text("#taxonomy-scores").split(), shown.page.input_value("#tree-search"), unfolded

    explorer.visit("?run=cifar&tab=taxonomy&find=oak").click(".tree details:not([open]) > summary:visible > span")
    (tmp_path / "run.html").write_bytes(explorer.download("#export-page-html"))
    assert standing(viewer.open((tmp_path / "run.html").as_uri())) == standing(explorer)
    viewer.page.reload()
    assert standing(viewer.rest()) == standing(explorer)
    viewer.page.fill("#tree-search", "shark")
    assert viewer.text(".leaf.found:visible").endswith("shark")
