"""The graph: scrubbing, pruning, filtering and what is drawn."""

import itertools
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from confusion_atlas import from_predictions
from confusion_atlas.exporters import payloads
from confusion_atlas.graphs.pruning import strongest_per_class
from confusion_atlas.graphs.significance import edge_tests
from confusion_atlas.importers.files import import_files
from confusion_atlas.results.viewed_run import ViewedRun
from confusion_atlas.store.bundled import bundled
from worlds import serving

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
    cifar.click("[data-do=zoom-in]")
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
    page.locator("#layer-slider [role=slider]").press("ArrowLeft")
    page.click("#lam-switch >> text=1")
    page.click("#split-switch >> text=train")
    key = RUN.find(2, "layer3", 1, "train")
    assert drawn(cifar.rest("2|layer3|1|train")) == counts(key, strongest_per_class)
    assert [node["x"] for node in cifar.nodes().values()] == pytest.approx(40 * RUN.views[key].position[:, 0], abs=0.5)
    assert page.get_attribute("#epoch-slider [role=slider]", "aria-valuenow") == "2"
    assert (cifar.cy("zoom()"), cifar.cy("pan()")) == camera

    page.click("#play")
    page.wait_for_selector('#graph-panel[data-frame^="5|"]')
    cifar.rest("12|")
    assert page.get_attribute("#play", "aria-pressed") == "false"


def test_each_way_of_pruning_counts_what_it_hides_and_changes_no_score(cifar):
    cells = RUN.confusions(LAST)
    total, scores = cells.errors.sum(), cifar.text("#scores", "by chance 0.")
    assert f"200 of {total:,} edges drawn; {total - 200:,} hidden" in cifar.text("#counts")
    cifar.page.fill("#top-range", "1")
    assert drawn(cifar.rest()) == counts(LAST, lambda cells: strongest_per_class(cells, 1))
    assert drawn(cifar.choose("prune", "weight")) == counts(LAST, lambda cells: cells.errors & (cells.count >= 5))
    assert drawn(cifar.choose("prune", "significant")) == counts(LAST, lambda cells: edge_tests(cells).q <= 0.05)
    cifar.choose("prune", "share").page.fill("#share-range", "0.9")
    assert sorted(drawn(cifar.rest()).values()) == sorted(cells.count[cells.errors])[-int(total * 0.1 + 0.5) :]
    assert cifar.text("#scores") == scores


def test_a_community_is_followed_through_time_and_the_back_button_works(cifar):
    community = RUN.views[LAST].communities[0]
    cifar.click("#community-filter button")
    key = LAST
    while members(key, community.id) == members(key._replace(epoch=key.epoch - 1), community.id):
        key = key._replace(epoch=key.epoch - 1)
        cifar.page.keyboard.press("ArrowLeft")
    now, before = members(key, community.id), members(key._replace(epoch=key.epoch - 1), community.id)
    assert set(cifar.rest(f"{key.epoch}|").nodes()) == now | before | {"hidden classes"}
    assert ("joined" in cifar.text("#counts"), "left" in cifar.text("#counts")) == (
        bool(now - before),
        bool(before - now),
    )
    url, nodes = cifar.page.url, cifar.nodes().keys()
    while cifar.state("community") is not None:
        cifar.page.go_back()
    assert len(cifar.rest("12|").nodes()) == 100
    assert cifar.open(url).nodes().keys() == nodes


def test_space_plays_after_a_click_on_the_legend(cifar):
    followed = cifar.click("#community-filter button").state("community")
    cifar.page.keyboard.press(" ")
    assert cifar.page.get_attribute("#play", "aria-pressed") == "true" and cifar.state("community") == followed


def test_picked_classes_stand_alone_and_errors_to_hidden_ones_are_totalled(cifar):
    for name in ("oak", "maple", "otter"):
        cifar.page.fill("#class-search", name)
        cifar.click(".matches .pick")
    assert set(cifar.nodes()) == {"oak_tree", "maple_tree", "otter", "hidden classes"}
    cells, picked = RUN.confusions(LAST), cifar.state("only")
    leaving = cells.count[np.isin(cells.true, picked) & ~np.isin(cells.predicted, picked)].sum()
    assert sum(edge["count"] for edge in cifar.edges() if edge["target"] == "hidden") == leaving
    assert f"{leaving} errors go to hidden classes" in cifar.text("#counts")
    assert len(cifar.click("#show-all").nodes()) == 100


def test_supernodes_conserve_the_errors_and_expand(viewer, served):
    viewer.open(f"{served.url}?run=cifar&prune=share&share=0&collapsed=true")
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
    assert all(
        a[2] <= b[0] or b[2] <= a[0] or a[3] <= b[1] or b[3] <= a[1] for a, b in itertools.combinations(boxes, 2)
    )
    rates, nodes = RUN.confusions(LAST).adjacency, cifar.nodes()
    for edge in cifar.edges():
        assert (edge["bend"] > 0) == (rates[int(edge["target"]), int(edge["source"])] >= edge["weight"] / 3 - 1e-9)
    assert max(nodes, key=lambda label: nodes[label]["size"]) == RUN.labels[rates.sum(0).argmax()]

    for _ in range(3):
        cifar.click("[data-do=zoom-out]")
    assert len(page.evaluate(labels)) < 50
    cifar.choose("colour", "origin").click("#theme")
    assert len({node["colour"] for node in cifar.nodes().values()}) == 2
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(15, 19, 26)"


def test_other_methods_and_resolutions_find_other_communities(cifar):
    def found():
        return len({node["community"] for node in cifar.nodes().values()})

    default = found()
    cifar.page.fill("#resolution-range", "3")
    cifar.page.wait_for_function(f"atlas.frame.communities.length > {default}")
    assert cifar.rest() and found() > default
    for method in ("propagation", "infomap"):
        with cifar.page.expect_response(
            lambda response, method=method: "api/frame" in response.url and method in response.url
        ) as response:
            cifar.choose("method", method)
        cifar.page.wait_for_function(f"atlas.frame.communities.length === {len(response.value.json()['communities'])}")


def test_awkward_frames(viewer, served):
    assert viewer.open(f"{served.url}?run=x-perfect").edges() == [] and "No errors" in viewer.text("#counts")

    def switch(run):
        viewer.page.select_option("#run-choice", run)
        viewer.page.wait_for_function(f"atlas.outline?.run === '{run}' && atlas.stage.scene && !atlas.stage.moving")
        return viewer.rest()

    assert [edge["count"] for edge in switch("x-two").edges()] == [2, 1]
    assert {edge["to"] for edge in switch("x-hub").edges()} == {"4"}
    assert "no samples" in viewer.click_on("4").text("#detail", "It is taken for")
    assert "no better than chance" in switch("x-noise").text("#scores .warning")
    assert any(node["stability"] is not None and node["stability"] < 0.7 for node in viewer.rest().nodes().values())

    names = ViewedRun(served.folder / "x-hostile").labels
    assert list(switch("x-hostile").nodes()) == names
    viewer.page.locator("#stage canvas").hover(position=viewer.cy("getElementById('0').renderedPosition()"))
    assert viewer.page.text_content(".tip").startswith(f"{names[0]}: 30 samples")
    assert viewer.click_on("0").text("#detail h3") == names[0]
    for tab in ("matrix", "classes", "heatmap", "compare"):
        assert viewer.click("#tab-probes").text("#sheet", "only one epoch of predictions")
        viewer.click(f"#tab-{tab}").figure()
        assert viewer.page.locator('img[src="x"]').count() == 0
    assert viewer.page.evaluate("document.documentElement.scrollWidth") == 1366


def test_shift_click_picks_and_zooming_in_shows_more_labels(cifar):
    def labelled_share():
        return cifar.page.evaluate(
            """(({labels, scene, camera: {zoom, x, y}, width, height}) => labels.length / scene.nodes.filter((node) =>
            Math.abs(node.x * zoom + x - width / 2) < width / 2 && Math.abs(node.y * zoom + y - height / 2) < height / 2
            ).length)(atlas.stage)"""
        )

    before = labelled_share()
    cifar.page.locator("#stage canvas").hover()
    cifar.page.mouse.wheel(0, -400)
    cifar.page.wait_for_function("atlas.state.camera")
    assert cifar.rest() and labelled_share() > max(before, 0.9)
    cifar.click("[data-do=fit]").click_on("3").click_on("7", modifiers=["Shift"])
    assert set(cifar.nodes()) == {RUN.labels[3], RUN.labels[7], "hidden classes"}


def test_25_000_classes_open_as_supernodes(viewer, tmp_path, own_home):
    random, true = np.random.default_rng(0), np.repeat(np.arange(25_000), 4)
    from_predictions(true, true // 500 * 500 + random.integers(0, 500, len(true)), tmp_path / "run")
    with serving(tmp_path / "run") as server:
        assert len(viewer.open(server.url).nodes()) == 50
        assert len(viewer.click_on(next(iter(viewer.nodes().values()))["id"]).nodes()) == 549
        viewer.page.goto("about:blank")


def test_supernodes_conserve_counts_and_pruning_changes_no_frame(cifar):
    @settings(derandomize=True, deadline=None, database=None, max_examples=20)
    @given(arrays(np.int64, (6, 6), elements=st.integers(0, 5), fill=st.nothing()), st.integers(1, 3))
    def holds(matrix, top):
        with tempfile.TemporaryDirectory() as folder:
            np.save(f"{folder}/m.npy", matrix + np.eye(6, dtype=int))
            run = ViewedRun(*import_files([Path(folder, "m.npy")], Path(folder, "run")))
            outline, frame = payloads.outline(run), payloads.frame(run, run.find())
        total, after = cifar.page.evaluate(
            """async ([outline, frame, top]) => {
              const { buildScene } = await import("./assets/scene.mjs");
              const state = { ...atlas.state, top, collapsed: true };
              const { nodes, counts } = buildScene(outline, frame, null, state, "light");
              return [nodes.reduce((sum, node) => sum + node.inner, counts.errors), frame];
            }""",
            [outline, frame, top],
        )
        assert total == matrix.sum() - matrix.trace() and after == frame

    holds()
