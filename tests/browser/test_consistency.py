"""Whatever is combined, the page shows what the library's tables hold, or says that it does not."""

import json
import random
import re
import shutil
from contextlib import suppress
from functools import partial

import pandas as pd
import pytest
from playwright.sync_api import TimeoutError as PageTimeout

from confusion_atlas.exporters import tables
from confusion_atlas.graphs.communities import Detection
from confusion_atlas.values.frames import FrameKey
from confusion_atlas.views.viewed_run import ViewedRun
from worlds import serving, until

STEPS = 30
OWN_SIDE_PANELS = ("compare",)
CHOICES = ("metric", "across", "label", "prediction", "outcome", "order")
FIGURES = ":is(#scores, #community-filter, #detail, #sheet, #timelines) > *:visible"


def step(viewer, dice):
    """Does one of the things that the page offers now, and says which."""
    page, before = viewer.page, viewer.page.evaluate("JSON.stringify(atlas.view)")
    view = json.loads(before)

    def any_of(selector):
        found = page.locator(f"{selector} >> visible=true")
        return (count := found.count()) and found.nth(dice.randrange(count))

    while True:
        kind = dice.choice(["tab", "tab", "control", "control", "control", "legend", "link", "key", "key", "class"])
        if kind == "key":
            page.keyboard.press(key := dice.choice(["ArrowLeft", "ArrowRight", "ArrowDown", "ArrowUp", "Escape"]))
            return key
        if kind == "class":
            name = dice.choice(page.evaluate("atlas.outline.labels"))
            return viewer.search(name, dice.choice(["Enter", "Enter", "Shift+Enter"])) and name
        target = any_of(
            {
                "tab": "nav button",
                "legend": "#community-filter button, #filters button",
                "link": "#detail [data-go], #sheet [data-go]:enabled",
                "control": ", ".join(["#sidebar [data-choice]", *(f"[data-choice={own}]" for own in CHOICES)]),
            }[kind]
        )
        if not target:
            continue
        what = f"{target.get_attribute('data-choice') or target.inner_text()} on {view['tab']}"
        if kind != "control":
            target.click()
        elif (track := target.locator(".mantine-Slider-track")).count():
            track.click(position={"x": dice.uniform(5, 130), "y": 2})
            with suppress(PageTimeout):  # a slider reports a moment later, or not at all if it has not moved
                page.wait_for_function("old => JSON.stringify(atlas.view) !== old", arg=before, timeout=3000)
        elif (switch := target.locator(".mantine-SegmentedControl-label")).count():
            switch.nth(dice.randrange(switch.count())).click()
        else:
            target.locator("input:not([type=hidden])").click()
            until(partial(any_of, "[role=option]:not([data-combobox-disabled])"), 30).click()
        return what


class Expected:
    """What the tables say of the view in the page's address."""

    def __init__(self, run, viewer):
        self.view = view = viewer.page.evaluate("atlas.view")
        epoch, layer, lam, split = viewer.page.get_attribute("#graph-panel", "data-frame").split("|")
        self.key = FrameKey(int(epoch), layer, float(lam) if lam else None, split)
        assert (view["epoch"], view["layer"], view["split"]) == (self.key.epoch, layer, split)
        assert self.key.lam in (None, view["lam"])
        self.run = run.under(Detection(view["method"], view["resolution"] if view["method"] == "louvain" else 1.0))
        self.run = self.run.within(view["slice"])
        self.metrics, self.classes, cells = map(self.table, ("metrics", "classes", "confusions"))
        self.counts = {(true, predicted): count for true, predicted, count in cells.iloc[:, -3:].values}
        self.samples = self.classes.set_index("class")["samples"]
        self.members = set(self.classes["class"][self.classes["community"].isin([view["community"]])])
        picked = {run.classes[at] for at in view["only"]}
        self.absent = view["community"] is not None and not self.members
        followed = self.run.followed(view["community"]).classes if self.absent else []
        self.in_view = picked or self.members or {run.classes[at] for at in followed} or set(run.classes)

    def table(self, name, **only):
        own = dict(zip(tables.KEY_COLUMNS, self.key, strict=True))
        return tables.table(self.run, name, own | only)


def check_words(viewer, expected):
    metrics, scores = expected.metrics.iloc[0], viewer.text("#scores")
    assert f"accuracy {metrics['accuracy']:.1%}" in scores
    assert f"macro-F1 {metrics['macro_f1']:.1%}" in scores
    if not (expected.run.has_few_classes or expected.run.slice):
        assert float(re.search(r"modularity (\S+)", scores)[1]) == pytest.approx(metrics["modularity"], abs=0.0051)
    if viewer.page.is_visible("#community-filter"):
        rows = viewer.page.locator("#community-filter button[data-go*=community]").evaluate_all(
            "all => all.map((row) => [row.title, +row.lastChild.textContent])"
        )
        sizes = expected.classes.groupby(["community", "community_name"]).size()
        assert sorted(rows) == sorted([name, size] for (_, name), size in sizes.items())
    names, view = expected.run.classes, expected.view
    if view["sample"] or not all(expected.samples.iloc[at] for at in (view["edge"] or [view["node"] or 0])[:1]):
        return
    if view["tab"] in OWN_SIDE_PANELS:
        return
    if view["edge"]:
        true, predicted = (names[at] for at in view["edge"])
        assert f"{expected.counts.get((true, predicted), 0)} of {expected.samples[true]} (" in viewer.text("#detail")
    elif view["node"] is not None:
        name = names[view["node"]]
        share = expected.counts.get((name, name), 0) / expected.samples[name]
        assert f"{share:.0%} of {expected.samples[name]} samples" in viewer.text("#detail")


def check_timelines(viewer, expected):
    if viewer.page.is_visible("#timelines"):
        for title, metric in (("Accuracy", "accuracy"), ("Modularity", "modularity")):
            place = f".timeline:nth-child({1 + (title == 'Modularity')})"
            assert viewer.text(place).startswith(title)
            name = "model" if expected.key.layer == "output" else expected.key.layer
            line = next(line for line in viewer.figure(place) if line.get("name") == name)
            own = expected.table("metrics", epoch=None)[metric].astype(float)
            assert pd.Series(line["y"], dtype=float).tolist() == pytest.approx(own.tolist(), nan_ok=True)


def check_graph(viewer, expected):
    view, nodes = expected.view, viewer.nodes()
    classes = {label: node for label, node in nodes.items() if node["id"].isdigit()}
    community = expected.classes.set_index("class")["community"].fillna(-1)
    assert all(node["community"] == community[label] for label, node in classes.items())
    if not view["alone"] and not (view["collapsed"] and len(classes) < len(nodes)):
        leavers = {label for label in classes if view["community"] is not None and label not in expected.in_view}
        assert set(classes) - leavers == expected.in_view and bool(leavers) == ("left:" in viewer.text("#counts"))
    assert expected.absent == ("is no community in this frame" in viewer.text("#counts"))
    for edge in viewer.edges():
        if edge["from"] in classes and edge["to"] in classes:
            assert edge["count"] == expected.counts[edge["from"], edge["to"]]


def check_matrix(viewer, expected):
    cells, names = viewer.figure()[0], viewer.page.locator("#sheet .ytick text").all_text_contents()
    assert set(names) == expected.in_view and expected.absent == ("is no community" in viewer.text("#sheet"))
    names = viewer.page.evaluate("document.querySelector('#sheet .js-plotly-plot').layout.yaxis.ticktext")
    for true, row in zip(names, cells["z"], strict=True):
        for predicted, rate in zip(names, row, strict=True):
            if true != predicted:
                assert (rate or 0) == pytest.approx(
                    expected.counts.get((true, predicted), 0) / max(expected.samples[true], 1)
                )


def check_classes(viewer, expected):
    rows = viewer.rows("classes")
    assert set(rows) == expected.in_view
    for name, own in expected.classes.set_index("class").loc[list(rows)].iterrows():
        assert rows[name]["recall"].startswith(f"{own['recall']:.1%}" if own["samples"] else "")


def check_heatmap(viewer, expected):
    if viewer.page.locator("#sheet .plots").count():
        metric, lam = expected.view["metric"], expected.view["lam"]
        table = expected.table("metrics", epoch=None, layer=None, **{"lambda": None})
        own = table[table["lambda"].fillna(lam) == lam].pivot(index="layer", columns="epoch", values=metric)
        wanted = own.loc[expected.run.layers].astype(float).to_numpy()
        assert pd.DataFrame(viewer.figure()[0]["z"], dtype=float).to_numpy() == pytest.approx(wanted, nan_ok=True)


def check_samples(viewer, expected):
    view, names = expected.view, expected.run.classes
    selected = [*(view["edge"] or [view["node"]]), None]
    true, predicted = (
        selected[at] if view[own] is None else view[own] for at, own in enumerate(("label", "prediction"))
    )
    count = sum(
        count
        for (a, b), count in expected.counts.items()
        if (true in (None, -1) or a == names[true])
        and (predicted in (None, -1) or b == names[predicted])
        and view["outcome"] in ("all", "right" if a == b else "wrong")
    )
    assert re.search(rf"(^|of ){count:,} sample", viewer.text("#sample-count"))


CHECKS = {
    check.__name__[6:]: check for check in (check_graph, check_matrix, check_classes, check_samples, check_heatmap)
}


@pytest.mark.parametrize(("name", "seed"), [("tiny", 0), ("tiny", 1), ("x-import", 2), ("x-two", 3)])
def test_a_random_walk_through_the_controls(viewer, served, name, seed):
    run, dice, walked = ViewedRun(served.folder / name), random.Random(seed), []
    viewer.open(f"{served.url}?run={name}")
    for _ in range(STEPS):
        walked.append(step(viewer, dice))
        expected = Expected(run, viewer.rest())
        try:
            for check in (check_words, check_timelines, CHECKS.get(expected.view["tab"])):
                check and check(viewer, expected)
            assert viewer.page.locator(".fault").count() == 0
        except AssertionError as error:
            error.add_note(f"At {viewer.page.url}, after {walked}")
            raise


def test_while_the_epochs_play_a_panel_is_of_the_frame_in_the_header_or_veiled(cifar):
    cifar.click(".finding:has-text('both ways')").tab("matrix")
    cifar.page.evaluate(
        """seen = []; watch = setInterval(() => seen.push([
          atlas.key.epoch, +detail.querySelector(".frame").textContent.match(/\\d+/), detail.dataset.stale,
          JSON.parse(sheet.dataset.shows).state.epoch, sheet.dataset.stale]), 20)"""
    )
    cifar.page.click("#play")
    cifar.page.wait_for_selector('#graph-panel[data-frame^="6|"]')
    seen = cifar.page.evaluate("seen")
    assert all(epoch == named or stale != "no" for epoch, named, stale, *_ in seen)
    assert all(epoch == named or stale != "no" for epoch, *_, named, stale in seen)
    assert {row[1] for row in seen} - {12} and {row[3] for row in seen} - {12}


def test_the_page_recovers_from_a_cut_and_from_a_run_that_cannot_be_opened(viewer, run, own_home):
    page, broken = viewer.page, shutil.copytree(run, run.parent / "unopenable")
    manifest = (broken / "manifest.json").read_bytes()
    (broken / "manifest.json").write_text("{")
    with serving(run.parent) as server:
        viewer.open(f"{server.url}?run=tiny&tab=matrix&node=1").pick("run", "unopenable")
        assert viewer.text("#notice", "This run cannot be opened")
        assert page.locator(FIGURES).count() == 0
        (broken / "manifest.json").write_bytes(manifest)
        assert viewer.rest("3|").text("#notice") == ""

        page.route("**/*", lambda route: route.abort())
        page.keyboard.press("ArrowLeft")
        assert "does not answer" in viewer.text("#connection:visible")
        assert page.get_attribute("#sheet", "data-stale") != "no"
        page.unroute("**/*")
        viewer.rest("2|").page.wait_for_selector("#connection", state="hidden")
        assert viewer.figure() and viewer.text("#notice") == ""
        page.goto("about:blank")
    viewer.faults[:] = [fault for fault in viewer.faults if not re.search("ERR_FAILED|did not respond", fault)]
