"""Whatever is combined, the page shows what the library's tables hold, or says that it does not."""

import random
import re
import shutil

import pandas as pd
import pytest

from confusion_atlas.exporters import tables
from confusion_atlas.graphs.communities import Detection
from confusion_atlas.values.frames import FrameKey
from confusion_atlas.views.viewed_run import ViewedRun
from worlds import until

STEPS = 25
OWN_SIDE_PANELS = ("compare",)
CHOICES = ("metric", "across", "label", "prediction", "outcome", "order")
SLIDERS = {
    "top": (1, 10, [1, 3, 7]),
    "share": (0, 0.99, [0.2, 0.6, 0.9]),
    "weight": (0, 0.3, [0.02, 0.1, 0.2]),
    "resolution": (0.4, 3, [0.6, 1, 2.4]),
}
FIGURES = ":is(#scores, #community-filter, #detail, #sheet, #timelines) > *:visible"


def step(viewer, dice):
    """Does one of the things that the page offers now, and says which."""
    page = viewer.page
    view = page.evaluate("atlas.view")

    def any_of(selector):
        found = page.locator(f"{selector} >> visible=true")
        return (count := found.count()) and found.nth(dice.randrange(count))

    while True:
        kind = dice.choice(["tab", "tab", "control", "control", "control", "legend", "link", "key", "key", "class"])
        if kind == "key":
            page.keyboard.press(key := dice.choice(["ArrowLeft", "ArrowRight", "ArrowDown", "ArrowUp", "Escape"]))
            return key
        if kind == "class":
            if not page.is_visible("#search"):
                continue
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
        field = target.get_attribute("data-choice")
        if kind != "control":
            target.click()
        elif field in SLIDERS:
            least, most, values = SLIDERS[field]
            viewer.slide(field, dice.choice(values), least, most)
        elif (switch := target.locator(".mantine-SegmentedControl-label")).count():
            viewer.choose(field, dice.choice(switch.all_inner_texts()))
        else:
            target.locator("input:not([type=hidden])").click()
            page.wait_for_selector("[role=option]:visible")
            option = any_of("[role=option]:not([data-combobox-disabled], [data-checked])")
            before = page.evaluate("JSON.stringify(atlas.state)")
            option.click()
            page.wait_for_function("before => JSON.stringify(atlas.state) !== before", arg=before)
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
        self.absent = False
        self.in_view = {run.classes[at] for at in view["only"]} or set(run.classes)
        if view["around"] is not None:
            centre = run.classes[view["around"]]
            self.in_view = {centre, *(name for pair in self.counts if centre in pair for name in pair)}
        elif view["followed"]:
            followed = {run.classes[at] for at in view["followed"]}
            members = self.holding_most(followed, self.classes)
            earlier = self.table("classes", epoch=self.key.epoch - 1) if members else self.classes[:0]
            self.absent = not members
            self.in_view = followed | members | self.holding_most(followed, earlier)

    @staticmethod
    def holding_most(followed, classes):
        communities = [set(members) for _, members in classes.groupby("community")["class"]]
        return next((members for members in communities if len(members & followed) > len(followed) / 2), set())

    def table(self, name, **only):
        own = dict(zip(tables.KEY_COLUMNS, self.key, strict=True))
        return tables.table(self.run, name, own | only)


def check_words(viewer, expected):
    metrics, scores = expected.metrics.iloc[0], viewer.text("#scores")
    assert f"accuracy {metrics['accuracy']:.1%}" in scores
    assert f"macro-F1 {metrics['macro_f1']:.1%}" in scores
    if not (expected.run.has_few_classes or expected.run.slice):
        assert float(viewer.text("#score-modularity b")) == pytest.approx(metrics["modularity"], abs=0.0051)
    if viewer.page.is_visible("#community-filter"):
        rows = viewer.page.locator("#community-filter button[data-do=follow]").evaluate_all(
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
            line = next(line for line in viewer.figure(place) if line.get("name") == expected.key.layer)
            own = expected.table("metrics", epoch=None)[metric].astype(float)
            assert pd.Series(line["y"], dtype=float).tolist() == pytest.approx(own.tolist(), nan_ok=True)


def check_graph(viewer, expected):
    view, nodes = expected.view, viewer.nodes()
    classes = {label: node for label, node in nodes.items() if node["id"].isdigit()}
    community = expected.classes.set_index("class")["community"].fillna(-1)
    assert all(node["community"] == community[label] for label, node in classes.items())
    if not (view["collapsed"] and len(classes) < len(nodes)):
        assert set(classes) == expected.in_view
    assert expected.absent == ("form no community in this frame" in viewer.text("#counts"))
    for edge in viewer.edges():
        if edge["from"] in classes and edge["to"] in classes:
            assert edge["count"] == expected.counts[edge["from"], edge["to"]]


def check_matrix(viewer, expected):
    cells, names = viewer.figure()[0], viewer.page.locator("#sheet .ytick text").all_text_contents()
    assert set(names) == expected.in_view and expected.absent == ("form no community" in viewer.text("#sheet"))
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
        and (true not in (None, -1) or predicted not in (None, -1) or a in expected.in_view)
        and view["outcome"] in ("all", "right" if a == b else "wrong")
    )
    assert re.search(rf"(^|of ){count:,} sample", viewer.text("#sample-count"))


CHECKS = {
    check.__name__[6:]: check for check in (check_graph, check_matrix, check_classes, check_samples, check_heatmap)
}


@pytest.mark.parametrize(("name", "seed"), [("tiny", 0), ("x-import", 2), ("x-two", 3)])
def test_a_random_walk_through_the_controls(explorer, served, name, seed):
    viewer = explorer
    run, dice, walked = ViewedRun(served.folder / name), random.Random(seed), []
    viewer.visit(f"?run={name}")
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


def test_while_the_epochs_play_a_panel_is_of_the_frame_in_the_header_or_veiled(explorer, offer, served, tmp_path):
    viewer = explorer
    page, held = viewer.page, []
    offer(shutil.copytree(served.folder / "tiny", tmp_path / "film"))  # of which the page has no frame yet
    # The film waits for its second frame, so that the test has a moment in the middle that lasts.
    page.route(re.compile(r"/api/frame\?.*epoch=2&"), lambda route: held.append(route))
    viewer.visit("?run=film&tab=matrix&edge=0,6")
    page.evaluate(
        """moments = []; note = () => moments.push([
          atlas.key.epoch, +detail.querySelector(".frame").textContent.match(/\\d+/), detail.dataset.stale,
          JSON.parse(sheet.dataset.shows).state.epoch, sheet.dataset.stale]);
        noting = setInterval(note, 20)"""
    )
    page.click("#play")
    page.wait_for_function("note() && String(moments.at(-1)) === '2,1,yes,1,yes'")
    for route in until(lambda: page.evaluate("1") and held):
        route.continue_()
    viewer.rest("3|")
    seen = page.evaluate("clearInterval(noting), moments")
    assert all(epoch == named or stale != "no" for epoch, named, stale, *_ in seen)
    assert all(epoch == named or stale != "no" for epoch, *_, named, stale in seen)


def test_the_page_recovers_from_a_cut_and_from_a_run_that_cannot_be_opened(explorer, offer, served, tmp_path):
    viewer = explorer
    page, broken = viewer.page, shutil.copytree(served.folder / "tiny", tmp_path / "unopenable")
    manifest = (broken / "manifest.json").read_bytes()
    (broken / "manifest.json").write_text("{")
    offer(broken)
    with page.expect_response(lambda response: "status" in response.url and "unopenable" in response.json()["runs"]):
        viewer.visit("?run=tiny&tab=matrix&node=1")
    viewer.pick("run", "unopenable")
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
    viewer.faults[:] = [fault for fault in viewer.faults if not re.search("ERR_FAILED|did not respond", fault)]
