import io

import numpy as np
import pandas as pd
import pytest

from confusion_atlas import compare, from_predictions
from viewer import settle

NAMES = np.array(["ant", "bee", "cat", "dog", "eel", "fox", "gnu", "hen", "ibis", "<b>jay</b>"])


@pytest.fixture(scope="module")
def models(tmp_path_factory, offer):
    """``new`` takes 25 more cats for dogs, and fails at night. ``merged`` is ``old`` with both as pets."""
    folder, rows = tmp_path_factory.mktemp("models"), np.arange(1000)
    true, place = rows % 10, rows // 10
    old = np.where(place < 20, true ^ 1, true)
    new = np.where((place < 15) | (place >= 97) | ((true == 2) & (place >= 50) & (place < 75)), true ^ 1, true)
    metadata = pd.DataFrame({"light": np.where(place >= 95, "night", "day")})
    details = {"texts": [f"text {row:03}" for row in rows], "metadata": metadata}
    pets = np.where(np.isin(NAMES, ["cat", "dog"]), "pet", NAMES)
    for name, names, predicted in (("old", NAMES, old), ("new", NAMES, new), ("merged", pets, old)):
        from_predictions(names[true], names[predicted], folder / name, **details)
        settle(folder / name)
    offer(*folder.iterdir())
    return folder


def names(viewer, table):
    viewer.page.wait_for_selector(f"#{table}-table .ag-row")
    return viewer.page.locator(f"#{table}-table .ag-row [col-id=name] button").all_inner_texts()


@pytest.mark.slow
def test_from_two_runs_to_the_samples_that_broke(explorer, models):
    viewer = explorer
    viewer.visit("?run=old&tab=compare")
    assert "no earlier frame" in viewer.text("#comparison")
    viewer.click("#comparison button").click("#runs-table .ag-row:has-text('new') [col-id=after] button")
    assert (viewer.state("run"), viewer.state("vs_run")) == ("new", "old")
    assert viewer.text("#comparison h3") == (
        "Fails the check: worse in 1 class and 1 slice tolerance: 1 point overall, 5 in a class or slice"
    )

    viewer.click("#vs_view-graph")
    drawn = {}
    for shown in ("before", "after", "change"):
        edges = viewer.click(f"#vs_graph-{shown}").edges()
        drawn[shown] = next(edge["count"] for edge in edges if (edge["from"], edge["to"]) == ("cat", "dog"))
    assert drawn == pytest.approx({"before": 20, "after": 43, "change": 23})

    assert set(names(viewer.click("#vs_view-classes"), "changed-classes")) == set(NAMES)
    viewer.click("#changed-classes-table .ag-row:has-text('regression') button")
    assert viewer.text("#detail h3") == "cat" and viewer.page.locator("#fixed .flip").count() == 5
    assert viewer.text("#broken .flip").split() == ["text", "502", "Label", "cat", "Before", "cat", "After", "dog"]
    viewer.click("#detail button:text('Next')").click("#detail button:text('Next')")
    assert viewer.text("#broken .flip >> nth=-1").startswith("text 992")

    viewer.click("#community-filter button:has-text('cat')")
    assert names(viewer, "changed-classes") == ["cat", "dog"]
    assert pd.read_csv(io.BytesIO(viewer.download("#export-rows-csv")))["broken"].tolist() == [28, 3]
    viewer.page.keyboard.press("Escape")
    viewer.click("#vs_view-slices").click("#changed-slices-table button:text-is('light = night')")
    assert viewer.text("#row-figures").startswith("100.0% → 40.0%")
    viewer.visit("?run=new&vs_run=old&tab=compare&slice=light: night")
    assert "Accuracy 100.0% → 40.0%" in viewer.text("#comparison")


@pytest.mark.slow
def test_an_inferred_mapping_is_edited(explorer, models):
    viewer = explorer
    viewer.visit("?run=merged&vs_run=old&tab=compare&vs_view=mapping")
    assert "on equal terms 84.0% → 84.0%" in viewer.text("#comparison")
    inferred = viewer.page.input_value("#mapping")
    viewer.page.fill("#mapping", f"{inferred}ant,bee")
    assert "88.0% → 88.0%" in viewer.click("#apply-mapping").text("#comparison")
    viewer.page.fill("#mapping", "kat,pet")
    assert "no class called 'kat'" in viewer.click("#apply-mapping").text("#comparison")
    assert "84.0% → 84.0%" in viewer.click("#infer-mapping").text("#comparison")


def test_the_page_exports_the_reports_that_the_command_writes(explorer, viewer, models, tmp_path):
    explorer.visit("?run=new&vs_run=old&tab=compare")
    result = compare(models / "old", models / "new")
    for button, name, include in [
        ("#report-md", "report.md", None),
        ("#report-json", "report.json", None),
        ("#report-samples", "samples.html", "ids,texts"),
        ("#export-page-html", "report.html", None),
    ]:
        result.save(tmp_path / name, include=include)
        content = explorer.download(button)
        assert content == (tmp_path / name).read_bytes() and (b"text 502" in content) == bool(include)

    viewer.page.goto((tmp_path / "report.html").as_uri())
    assert viewer.text("#classes tbody td") == "cat regression"
    viewer.page.click("#classes button:text('Broken')")
    assert viewer.text("#classes tbody tr:last-child td") == "cat regression"
    viewer.page.fill("[data-filters=classes]", "JAY")
    assert viewer.page.locator("#classes tbody tr:visible td:first-child").all_inner_texts() == ["<b>jay</b>"]


@pytest.mark.slow
def test_the_sides_are_chosen_and_swapped(explorer):
    viewer = explorer

    def before():
        return [viewer.page.input_value(f'[data-choice="vs_{name}"] input:visible') for name in ("epoch", "layer")]

    viewer.visit("?run=cifar&tab=compare&epoch=1&layer=layer3&vs_view=timelines")
    assert before() == ["epoch 1", "layer2"] and len(viewer.figure()) == 2
    viewer.visit("?run=cifar&tab=compare&vs_run=transformer&layer=layer4&vs_view=classes")
    assert viewer.text("#comparison").startswith("Passes the check: better") and "→ 66.4%" in viewer.text("#comparison")
    assert viewer.click("#swap").text("#comparison h3").startswith("Fails the check: worse tolerance")
