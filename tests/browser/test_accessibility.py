"""The page without a mouse, on a small screen, and as axe-core judges it."""

import pytest

from confusion_atlas_app.tabs import TABS
from confusion_atlas_app.terms import EXPLANATIONS
from worlds import ROOT

SERIOUS = """async () => (await axe.run({ resultTypes: ["violations"] })).violations
  .filter(({ impact }) => impact === "serious" || impact === "critical")
  .flatMap(({ id, nodes }) => nodes.slice(0, 3).map((node) => `${id}: ${node.html} ${node.failureSummary}`))"""
STICKING_OUT = """[...document.querySelectorAll("header > *, #centre > *, #scrubber, #detail, #sheet > *")]
  .filter((part) => part.getBoundingClientRect().right > innerWidth + 0.5).map((part) => part.outerHTML)"""
DRAWN = {"classes": ".ag-row", "slices": ".ag-row", "review": "#review[aria-busy=false]", "taxonomy": ".tree"}


def violations(viewer):
    if not viewer.page.evaluate("'axe' in window"):
        viewer.page.add_script_tag(path=ROOT / "node_modules" / "axe-core" / "axe.min.js")
    return viewer.page.evaluate(SERIOUS)


@pytest.mark.parametrize("tab", TABS)
def test_a_tab_has_no_serious_violation_and_fits_a_notebook_cell(explorer, tab):
    page = explorer.page
    run = "cifar" if tab == "taxonomy" else "tiny"
    selection = {"graph": "&edge=0,6", "matrix": "&node=6", "samples": "&sample=val:3"}.get(tab, "")
    theme = ["light", "dark"][list(TABS).index(tab) % 2]
    explorer.visit(f"?run={run}&tab={tab}&theme={theme}{selection}")
    page.wait_for_selector(DRAWN.get(tab, "#sheet"), state="attached")
    assert not (found := violations(explorer)), "\n".join(found)
    page.set_viewport_size({"width": 768, "height": 700})
    assert page.evaluate(STICKING_OUT) == [] and page.evaluate("document.documentElement.scrollWidth") == 768


def test_the_keyboard_reaches_the_terms_a_community_the_export_and_a_tables_links(cifar):
    page = cifar.page

    def tab_to(selector):
        for _ in range(80):
            page.keyboard.press("Tab")
            if page.evaluate("selector => document.activeElement.matches(selector)", selector):
                return
        pytest.fail(f"Tab never reaches {selector}")

    tab_to("#export-button")
    page.keyboard.press("Enter")
    page.wait_for_selector("#export-picture-svg")
    tab_to("#export-picture-svg")
    page.wait_for_function("getComputedStyle(document.activeElement.closest('.menu')).opacity === '1'")  # faded in
    assert violations(cifar) == []
    page.keyboard.press("Escape")
    page.wait_for_selector("#export-picture-svg", state="hidden")

    tab_to("#community-filter button[title=people]")
    page.keyboard.press("Enter")
    assert "woman" in cifar.rest().nodes() and len(cifar.nodes()) == 6
    for selector, term in (("[data-choice=lam] .term", "lambda"), ("#score-modularity .term", "modularity")):
        tab_to(selector)
        assert cifar.text("[role=tooltip]", EXPLANATIONS[term])

    page.locator("#tab-classes").press("Enter")
    hardest = next(iter(cifar.rest().rows("classes")))
    tab_to(".ag-cell[col-id=class]")
    page.keyboard.press("Enter")
    assert cifar.rest().text("#detail h3") == hardest
