"""The graph: scrubbing, pruning, filtering and what is drawn."""

import io
import itertools
import shutil

import numpy as np
import pytest
from PIL import Image

from confusion_atlas import from_predictions
from confusion_atlas.figures.marks import colours_of
from confusion_atlas.graphs.communities import Detection
from confusion_atlas.graphs.pruning import strongest_per_class
from confusion_atlas.graphs.significance import edge_tests
from confusion_atlas.runs.bundled import bundled
from confusion_atlas.views.viewed_run import ViewedRun

RUN = ViewedRun(bundled("runs", "cifar100-convnet"))
LAST = RUN.find()


def drawn(viewer):
    return {
        (int(edge["source"]), int(edge["target"])): edge["count"] for edge in viewer.edges() if edge["target"].isdigit()
    }


def counts(key, chosen):
    cells = RUN.confusions(key)
    return dict(
        zip(
            zip(cells.true[chosen(cells)], cells.predicted[chosen(cells)], strict=True),
            cells.count[chosen(cells)],
            strict=True,
        )
    )


def members(key, community):
    return {RUN.labels[at] for at in np.flatnonzero(RUN.views[key].community == community)}


def test_scrubbing_draws_each_frame_and_the_zoom_stays_put(cifar):
    page = cifar.page
    assert drawn(cifar) == counts(LAST, strongest_per_class)
    cifar.click("#zoom-in")
    camera = cifar.cy("zoom()"), cifar.cy("pan()")

    thumb, track = (
        page.locator("#epoch-slider [role=slider]").bounding_box(),
        page.locator("#epoch-slider").bounding_box(),
    )
    page.mouse.move(thumb["x"] + 5, thumb["y"] + 5)
    page.mouse.down()
    page.mouse.move(track["x"] - 20, thumb["y"] + 5, steps=6)
    page.wait_for_selector('#graph-panel[data-frame^="1|"][data-resting="false"]')
    page.mouse.up()
    assert drawn(cifar.rest("1|")) == counts(LAST._replace(epoch=1), strongest_per_class)

    page.keyboard.press("ArrowRight")
    page.keyboard.press("ArrowDown")
    page.locator("#layer-slider [role=slider]").press("ArrowLeft")
    cifar.choose("lam", "true labels").choose("split", "train")
    key = RUN.find(2, "layer3", 1, "train")
    assert drawn(cifar.rest("2|layer3|1|train")) == counts(key, strongest_per_class)
    assert [node["x"] for node in cifar.nodes().values()] == pytest.approx(40 * RUN.views[key].position[:, 0], abs=0.5)
    assert page.get_attribute("#epoch-slider [role=slider]", "aria-valuenow") == "2"
    assert (cifar.cy("zoom()"), cifar.cy("pan()")) == camera

    page.evaluate("""atlas.go({epoch: 8}); played = new Set();
        atlas.addEventListener("drawn", () => atlas.shown && played.add(atlas.shown.key.epoch))""")
    cifar.rest("8|").page.click("#play")
    cifar.rest("12|")
    assert page.evaluate("[...played]") == [8, 9, 10, 11, 12]
    assert page.get_attribute("#play", "aria-pressed") == "false"


def test_each_way_of_pruning_counts_what_it_hides_and_changes_no_score(cifar):
    cells = RUN.confusions(LAST)
    total, scores = cells.errors.sum(), cifar.text("#scores", "by chance 0.")
    assert f"200 of {total:,} edges drawn; {total - 200:,} hidden" in cifar.text("#counts")
    assert drawn(cifar.slide("top", 1, 1, 10)) == counts(LAST, lambda cells: strongest_per_class(cells, 1))
    assert drawn(cifar.choose("prune", "Above a rate")) == counts(LAST, lambda cells: cells.errors & (cells.count >= 5))
    assert drawn(cifar.choose("prune", "Significant only")) == counts(LAST, lambda cells: edge_tests(cells).q <= 0.05)
    weakest = np.quantile(cells.count[cells.errors], 0.85)
    tied = counts(LAST, lambda cells: cells.errors & (cells.count >= weakest))
    assert drawn(cifar.choose("prune", "Without the weakest")) == tied and len(tied) > 0.16 * total
    assert cifar.text("[data-choice=share] .control-label") == f"{1 - len(tied) / total:.0%} of them hidden"
    assert cifar.slide("share", 0.3, 0, 0.99).text("[data-choice=share] .control-label") == "0% of them hidden"
    assert cifar.text("#scores") == scores


def test_a_community_is_followed_through_time_and_the_back_button_works(cifar):
    community = RUN.views[LAST].communities[0].id
    now, before = members(LAST, community), members(LAST._replace(epoch=11), community)
    assert now != before
    assert set(cifar.click("#community-filter button").nodes()) == now | before | {"hidden classes"}
    assert ("joined: " in cifar.text("#counts")) == bool(now - before)
    assert ("left: " in cifar.text("#counts")) == bool(before - now)
    cifar.page.keyboard.press("ArrowLeft")
    link, nodes = cifar.rest("11|").page.url, cifar.nodes().keys()
    cifar.page.go_back()
    cifar.rest("12|").page.go_back()
    cifar.page.wait_for_function("atlas.state.community === null")
    assert len(cifar.rest().nodes()) == 100
    assert cifar.open(link).nodes().keys() == nodes


def test_picked_classes_stand_alone_and_errors_to_hidden_ones_are_totalled(cifar):
    for name in ("oak", "maple", "otter"):
        cifar.search(name, "Shift+Enter")
    assert set(cifar.nodes()) == {"oak_tree", "maple_tree", "otter", "hidden classes"}
    cells, picked = RUN.confusions(LAST), cifar.state("only")
    leaving = cells.count[np.isin(cells.true, picked) & ~np.isin(cells.predicted, picked)].sum()
    assert sum(edge["count"] for edge in cifar.edges() if edge["target"] == "hidden") == leaving
    assert f"{leaving} errors go to hidden classes" in cifar.text("#counts")
    assert len(cifar.click("#show-all").nodes()) == 100


def test_supernodes_conserve_the_errors_and_expand(explorer):
    viewer = explorer.visit("?run=cifar&prune=share&share=0&collapsed=true")
    view, cells = RUN.views[LAST], RUN.confusions(LAST)
    assert len(viewer.nodes()) == len(view.communities)
    within = viewer.page.evaluate("atlas.stage.scene.nodes.reduce((sum, node) => sum + node.inner, 0)")
    assert within + sum(edge["count"] for edge in viewer.edges()) == cells.count[cells.errors].sum()
    opened = view.communities[-1].id
    assert members(LAST, opened) < set(viewer.click_on(f"c{opened}").nodes())


def test_the_picture_is_readable_and_fits_a_small_screen(cifar):
    page, labels = cifar.page, "atlas.stage.labels.map(label => label.box)"
    for selector in ("#graph", "#epoch-slider", "#layer-slider", ".timeline"):
        box = page.locator(selector).first.bounding_box()
        assert box["y"] + box["height"] <= 768 and box["x"] + box["width"] <= 1366
    boxes = page.evaluate(labels)
    assert len(boxes) >= 75
    for a, b in itertools.combinations(boxes, 2):
        assert any(one[f"max{axis}"] <= other[f"min{axis}"] for one, other in ((a, b), (b, a)) for axis in "XY")
    rates, nodes = RUN.confusions(LAST).adjacency, cifar.nodes()
    for edge in cifar.edges():
        assert edge["mutual"] == (rates[int(edge["target"]), int(edge["source"])] >= edge["rate"] / 3 - 1e-9)
    assert max(nodes, key=lambda label: nodes[label]["size"]) == RUN.labels[rates.sum(0).argmax()]

    for _ in range(3):
        cifar.click("#zoom-out")
    assert len(page.evaluate(labels)) < 50
    cifar.choose("colour", "origin").click("#theme")
    assert len({node["colour"] for node in cifar.nodes().values()}) == 2
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(15, 19, 26)"


def test_other_methods_and_resolutions_find_other_communities(explorer, served):
    def found():
        return [node["community"] for node in explorer.nodes().values()]

    run = ViewedRun(served.folder / "x-noise")
    default = explorer.visit("?run=x-noise") and found()
    assert explorer.slide("resolution", 2.4, 0.4, 3) and len(set(found())) > len(set(default))
    for method, title in (("propagation", "Label propagation"), ("infomap", "Infomap")):
        explorer.choose("method", title)
        assert found() == run.under(Detection(method)).views.partition(run.find()).community.tolist() != default
        assert not explorer.page.is_visible("[data-choice=resolution]")


def test_awkward_frames(explorer, served):
    viewer = explorer
    assert viewer.visit("?run=x-perfect&epoch=0").edges() == [] and "No errors" in viewer.text("#counts")
    assert not any(map(viewer.page.is_visible, ("#scrubber", "#timelines", "#section-training", "[data-choice=lam]")))
    assert [edge["count"] for edge in viewer.choose("run", "x-two").edges()] == [2, 1]
    assert {edge["to"] for edge in viewer.choose("run", "x-hub").edges()} == {"4"}
    assert "no samples" in viewer.click_on("4").text("#detail", "It is taken for")
    assert "no better than chance" in viewer.choose("run", "x-noise").text("#scores .warning")
    assert any(node["rim"] for node in viewer.rest().nodes().values())

    names = ViewedRun(served.folder / "x-hostile").labels
    assert list(viewer.choose("run", "x-hostile").nodes()) == names
    viewer.page.mouse.move(*viewer.place("0"))
    assert viewer.text("#tip", "samples").startswith(f"{names[0]}: 30 samples")
    assert viewer.click_on("0").text("#detail h3") == names[0]
    for tab in ("matrix", "classes", "compare"):
        viewer.tab(tab).page.wait_for_selector("#sheet :is(.main-svg, .ag-row, #comparison)")
        assert viewer.page.locator('img[src="x"]').count() == 0
    assert viewer.page.evaluate("document.documentElement.scrollWidth") == 1366
    assert viewer.visit("?run=x-hostile&tab=flow").text("#sheet", "only one epoch of predictions")


def test_the_wheel_zooms_by_small_steps_and_zooming_in_shows_more_labels(cifar):
    def labelled_share():
        return cifar.page.evaluate(
            """(({labels, scene, camera: {zoom, x, y}, width, height}) => labels.length / scene.nodes.filter((node) =>
            Math.abs(node.x * zoom + x - width / 2) < width / 2 && Math.abs(node.y * zoom + y - height / 2) < height / 2
            ).length)(atlas.stage)"""
        )

    before = labelled_share()
    cifar.page.locator("#stage").hover()
    for notch in (100, 120, 120, 400, 400):
        zoom = cifar.page.evaluate("atlas.stage.camera.zoom")
        cifar.page.mouse.wheel(0, -notch)
        zoomed = cifar.page.wait_for_function(f"(zoom => zoom !== {zoom} && zoom)(atlas.stage.camera.zoom)")
        assert 1.1 < zoomed.json_value() / zoom <= 1.5
    cifar.rest().page.evaluate("new Promise(requestAnimationFrame)")
    assert labelled_share() > max(before, 0.9)


def test_classes_are_picked_in_turn_while_the_others_stay(cifar):
    cifar.page.keyboard.down("Shift")
    for index in ("3", "7", "47"):
        assert len(cifar.click_on(index).nodes()) == 100
    cifar.page.keyboard.up("Shift")
    assert set(cifar.rest().nodes()) == {RUN.labels[3], RUN.labels[7], RUN.labels[47], "hidden classes"}


@pytest.mark.slow
def test_25_000_classes_open_as_supernodes(explorer, offer, tmp_path):
    random, true = np.random.default_rng(0), np.repeat(np.arange(25_000), 4)
    offer(from_predictions(true, true // 500 * 500 + random.integers(0, 500, len(true)), tmp_path / "wide").path)
    assert len(explorer.visit("?run=wide").nodes()) == 50
    assert len(explorer.click_on(next(iter(explorer.nodes().values()))["id"]).nodes()) == 549


def test_the_canvas_shows_each_frame_while_the_slider_is_held(cifar):
    page, track = cifar.page, cifar.page.locator("#epoch-slider .dash-slider-root").bounding_box()
    page.emulate_media(reduced_motion="no-preference")
    page.mouse.move(track["x"] + track["width"] - 2, track["y"] + track["height"] / 2)
    page.mouse.down()
    for epoch in (7, 2):
        page.mouse.move(track["x"] + track["width"] * (epoch - 1) / 11, track["y"], steps=3)
        page.wait_for_selector(f'#graph-panel[data-frame^="{epoch}|"][data-resting="false"]')
        page.wait_for_function("!atlas.stage.gliding")
        camera, left = page.evaluate("atlas.stage.camera"), page.locator("#stage").bounding_box()
        picture = Image.open(io.BytesIO(page.screenshot(clip=left))).convert("RGB")
        view = RUN.views[LAST._replace(epoch=epoch)]
        places = view.position * 40 * camera["zoom"] + [camera["x"], camera["y"]]
        seen = ["#{:02x}{:02x}{:02x}".format(*picture.getpixel((int(x), int(y)))) for x, y in places]
        solid = page.evaluate("atlas.stage.scene.nodes.map((node) => !node.hollow)")
        assert sum(solid) > 30 and np.mean((np.array(seen) == colours_of(view))[solid]) > 0.95
    page.mouse.up()


def test_a_class_is_dragged_and_a_box_picks_classes(cifar):
    x, y = cifar.place("3")
    cifar.drag((x, y), (x + 60, y - 40))
    cifar.page.wait_for_function("atlas.state.moved.length")
    assert cifar.rest().place("3") == pytest.approx([x + 60, y - 40], abs=9)
    link = cifar.page.url
    assert cifar.visit("?run=cifar").visit(link).place("3") == pytest.approx([x + 60, y - 40], abs=9)
    assert cifar.click("#fit").place("3") == pytest.approx([x, y])

    people = members(LAST, RUN.views[LAST].community[RUN.classes.index("man")])
    places = np.array([cifar.place(str(RUN.labels.index(name))) for name in people])
    cifar.page.keyboard.down("Shift")
    cifar.drag(places.min(0) - 14, places.max(0) + 14)
    cifar.page.wait_for_function("atlas.state.only.length")
    assert set(cifar.rest().nodes()) == people | {"hidden classes"}


def test_two_fingers_zoom(cifar):
    viewer = cifar
    zoom, touch = viewer.cy("zoom()"), viewer.page.context.new_cdp_session(viewer.page)
    touch.send("Emulation.setTouchEmulationEnabled", {"enabled": True, "maxTouchPoints": 2})
    box = viewer.page.locator("#stage").bounding_box()
    for kind, apart in (("Start", 10), ("Move", 15), ("Move", 20), ("Move", 30), ("End", None)):
        points = [{"x": box["x"] + 40 + side * apart, "y": box["y"] + 12} for side in (-1, 1)] if apart else []
        touch.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": points})
    viewer.page.wait_for_function("atlas.state.camera")
    assert viewer.rest().cy("zoom()") > 1.5 * zoom
    touch.detach()  # which ends the emulation


def test_followed_classes_stay_in_the_picture_and_outlast_a_change_of_resolution(cifar):
    def in_view():
        box = cifar.page.locator("#stage").bounding_box()
        camera = cifar.page.evaluate("atlas.stage.camera")
        places = np.array([[node["x"], node["y"]] for node in cifar.nodes().values()])
        places = places * camera["zoom"] + [camera["x"], camera["y"]]
        assert ((places > 0) & (places < [box["width"], box["height"]])).all()
        return set(cifar.nodes())

    trees = members(LAST, cifar.click("#community-filter button:has-text('trees')").state("community"))
    for epoch in (6, 1):
        cifar.page.evaluate(f"atlas.go({{epoch: {epoch}}})")
        assert cifar.rest(f"{epoch}|") and trees < in_view()

    people = RUN.views[LAST].community[RUN.classes.index("man")]
    cifar.visit(f"?run=cifar&layer=layer4&community={people}").slide("resolution", 1.2, 0.4, 3)
    assert in_view() == {"baby", "boy", "girl", "man", "woman", "hidden classes"}
    assert cifar.text("#community-filter [aria-pressed=true] span") == "people"


def test_collapsed_nodes_take_the_groupings_colours_and_shares_are_of_all_errors(cifar):
    cifar.choose("colour", "origin").choose("collapsed", "Collapsed")
    assert len({node["colour"] for node in cifar.nodes().values()}) == 2
    cells, community = RUN.confusions(LAST), RUN.views[LAST].community
    errors = cells.count[cells.errors].sum()
    between = cells.count[community[cells.true] != community[cells.predicted]].sum()
    hidden = between - sum(edge["count"] for edge in cifar.edges())
    assert f"with {hidden / errors:.0%} of all errors · {1 - between / errors:.0%} lie within" in cifar.text("#counts")


@pytest.mark.slow
def test_a_class_is_found_by_any_of_its_names_and_brought_into_view(explorer, offer, published, tmp_path):
    viewer = explorer
    offer(shutil.copytree(published / "imagenet", tmp_path / "imagenet"))
    viewer.visit("?run=imagenet").page.locator("#search input").first.fill("er")
    assert viewer.text("[role=option]", "more: keep typing")
    for text, label in (("tabby cat", "tabby"), ("puma", "cougar")):
        viewer.search(text).text("#detail h3", label)
        named = set(viewer.page.evaluate("atlas.stage.labels.map((label) => label.text)"))
        near = {edge[end] for edge in viewer.edges() if label in (edge["from"], edge["to"]) for end in ("from", "to")}
        assert len(near) > 3 and near <= named


def test_a_drag_stops_at_every_epoch_however_they_are_spaced(explorer):
    viewer = explorer.visit("?run=x-uneven&tab=graph")
    box = viewer.page.locator("#epoch-slider").bounding_box()
    viewer.page.evaluate("seen = new Set(); atlas.addEventListener('change', () => seen.add(atlas.key?.epoch))")
    viewer.page.mouse.move(box["x"] + 10, box["y"] + 10)
    viewer.page.mouse.down()
    viewer.page.mouse.move(box["x"] + box["width"], box["y"] + 10, steps=20)
    viewer.page.mouse.up()
    assert viewer.page.evaluate("[...seen]") == [1, 2, 3, 5, 10, 100, 1000]
    assert viewer.tab("flow").figure()[0]["type"] == "sankey"


def test_keys_scrub_after_any_control_and_escape_closes_what_is_open(cifar):
    page = cifar.page
    uses = [
        lambda: cifar.choose("prune", "Above a rate"),
        lambda: cifar.slide("weight", 0.1, 0, 0.3),
        lambda: cifar.choose("split", "train"),
        lambda: cifar.choose("grouping", "origin"),
        lambda: cifar.search("oak"),
        lambda: cifar.search("map", "Escape"),
        lambda: cifar.click("#community-filter button"),
    ]
    for epoch, use in zip(range(11, 0, -1), uses, strict=False):
        use()
        page.keyboard.press("ArrowLeft")
        assert cifar.state("epoch") == epoch
    assert cifar.state("weight") == 0.1 and cifar.state("node") == RUN.classes.index("oak_tree")
    page.click("#export-button")
    page.wait_for_selector("#export-picture-svg")
    page.keyboard.press("Escape")
    page.wait_for_selector("#export-picture-svg", state="hidden")
    followed = cifar.state("community")
    page.keyboard.press(" ")
    assert cifar.rest("12|").state("community") == followed
