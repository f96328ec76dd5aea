"""The page's own scripts build a scene in Node, and every tab and export has to give that scene."""

import base64
import gzip
import io
import json
import random
import re
import subprocess
from xml.etree import ElementTree

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from confusion_atlas import from_predictions
from confusion_atlas.figures.drawing import draw
from confusion_atlas.runs.bundled import bundled
from confusion_atlas.runs.files import replacing
from confusion_atlas_app import payloads
from confusion_atlas_app.library import Library
from confusion_atlas_app.panel import Context
from confusion_atlas_app.schema import schema_module
from confusion_atlas_app.server.downloads import Download, download
from confusion_atlas_app.state import State
from worlds import ROOT

CLASSES = 30
STATES = 40


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    """Three epochs, whose errors cluster in blocks of another size in each. Class 0 draws errors from all."""
    folder = tmp_path_factory.mktemp("one-view")
    generator = np.random.default_rng(0)
    true = np.repeat(np.arange(CLASSES), 30)
    sites = pd.DataFrame({"site": np.tile(["north", "south"], len(true) // 2)})
    for epoch, block in enumerate((10, 6, 5), 1):
        near = true // block * block + generator.integers(0, block, len(true))
        anywhere = generator.integers(0, CLASSES, len(true))
        predicted = np.choose(generator.choice(4, len(true), p=[0.4, 0.4, 0.1, 0.1]), [true, near, anywhere, 0 * true])
        names = [f"class{index}" for index in range(CLASSES)]
        from_predictions(true, predicted, folder / "run", epoch=epoch, classes=names, metadata=sites)
    return Library(folder, read_only=True)


def random_view(library, dice):
    state = {
        "run": "run",
        "epoch": dice.randint(1, 3),
        "slice": dice.choice([None, None, "site: north"]),
        "resolution": dice.choice([1, 1, 2]),
        "prune": dice.choice(["top", "share", "weight", "significant"]),
        "top": dice.randint(1, 4),
        "share": dice.random(),
        "weight": dice.uniform(0, 0.15),
        "collapsed": dice.random() < 0.4,
        "node": dice.choice([None, dice.randrange(CLASSES)]),
    }
    run = library.open("run")
    clicked_in = run.views[run.find(dice.randint(1, 3))]
    clicked = dice.choice(clicked_in.communities).id
    narrowings = [
        {},
        {"open": [clicked]},
        {"community": clicked, "followed": clicked_in.members(clicked)},
        {"community": clicked, "followed": dice.sample(range(CLASSES), 5)},
        {"only": dice.sample(range(CLASSES), dice.randint(1, 12))},
        {"around": dice.choice([0, dice.randrange(CLASSES)])},
    ]
    return Context(library, State(**state | dice.choice(narrowings)))


def served_view(context):
    """What the server sends the scripts."""
    earlier = context.key._replace(epoch=context.key.epoch - 1)
    return {
        "outline": payloads.outline(context.plain_run),
        "frame": payloads.frame(context.run, context.key),
        "previous": payloads.frame(context.run, earlier) if earlier in context.run.records else None,
        "state": context.state.model_dump(),
    }


def offline_view(page):
    """What the scripts find in an exported page."""
    packed = re.search(rb'id="content"[^>]*>([^<]*)<', page)[1]
    content = json.loads(gzip.decompress(base64.b64decode(packed)))
    frames = {entry["key"]["epoch"]: entry["frame"] for entry in content["frames"]}
    epoch = content["state"]["epoch"]
    shown = {"frame": frames[epoch], "previous": frames.get(epoch - 1)}
    return {"outline": content["outline"], "state": content["state"], **shown}


def scenes_of(views):
    with replacing(ROOT / "build" / "schema.mjs") as file:
        file.write(schema_module().encode())
    node = ["node", ROOT / "tests" / "scripts" / "scenes.mjs"]
    return json.loads(subprocess.run(node, input=json.dumps(views), capture_output=True, text=True, check=True).stdout)


def exported(context, what, format, tab="graph", **more):
    """The file's name and content."""
    state = context.state.model_dump() | {"tab": tab}
    return download(context.library, Download(what=what, format=format, state=state, **more))


def rows_of(context, tab, **more):
    return pd.read_csv(io.BytesIO(exported(context, "rows", "csv", tab, **more)[1]))


@pytest.fixture(scope="module")
def views(library):
    """Seeded random views, each with its scene."""
    dice = random.Random(0)
    contexts = [random_view(library, dice) for _ in range(STATES)]
    return list(zip(contexts, scenes_of(list(map(served_view, contexts))), strict=True))


def test_the_random_views_cover_every_kind(views):
    accounts = " ".join(scene["account"] for _, scene in views)
    assert all(words in accounts for words in ("form no community", "left:", "followed classes", "within the nodes"))
    assert any("most (24 of" in context.in_view.words for context, _ in views)


def test_the_csv_the_gexf_and_the_svg_hold_the_scene(views):
    for context, scene in views:
        edges = sorted(scene["edges"])
        table = rows_of(context, "graph", drawn=scene["drawn"])
        assert sorted(table[["true", "predicted", "count"]].values.tolist()) == edges, context.state

        graph = nx.read_gexf(io.BytesIO(exported(context, "drawn", "gexf", drawn=scene["drawn"])[1]), relabel=True)
        assert list(graph) == scene["nodes"]
        assert sorted(map(list, graph.edges(data="count"))) == edges

        picture = ElementTree.fromstring(exported(context, "picture", "svg", drawing=scene["drawing"])[1])
        titles = [title.text for title in picture.findall(".//*[@id='nodes']//{*}title")]
        assert [title for title in titles if title != "hidden classes"] == scene["nodes"]
        assert len(picture.findall(".//*[@id='edges']/{*}g")) == scene["arrows"]


def test_the_offline_page_opens_on_the_scene(views):
    some = views[::3]
    pages = [exported(context, "page", "html")[1] for context, _ in some]
    for (_, scene), offline, page in zip(some, scenes_of(list(map(offline_view, pages))), pages, strict=True):
        assert (offline["nodes"], offline["edges"]) == (scene["nodes"], scene["edges"])
        assert sorted(map(int, re.findall(rb"<tr><td>class(\d+)</td>", page))) == scene["classes"]


def test_the_matrix_the_classes_and_the_samples_are_of_the_scenes_classes(views):
    for context, scene in views[::2]:
        names = {f"class{index}" for index in scene["classes"]}
        assert set(rows_of(context, "classes")["class"]) == names, context.state
        whole = pd.read_csv(io.BytesIO(exported(context, "graph", "csv")[1]))
        among = whole[whole["true"].isin(names) & whole["predicted"].isin(names)]
        pairs = ["true", "predicted"]
        assert rows_of(context, "matrix")[pairs].values.tolist() == among[pairs].values.tolist()
        if context.state.node is None:
            assert set(rows_of(context, "samples")["true"]) == names


def test_a_tables_csv_has_the_rows_that_its_search_leaves(library):
    table = rows_of(Context(library, State(run="run")), "classes", rows_on_screen={"classes": [12, 2, 21]})
    assert table["class"].tolist() == ["class12", "class2", "class21"]


def test_a_file_names_the_slice_only_if_it_counts_only_that(library):
    whole = Context(library, State(run="run"))
    sliced = Context(library, State(run="run", slice="site: north"))
    wanted = [{"what": "table", "table": name} for name in ("confusions", "classes", "samples", "slices", "findings")]
    wanted += [{"what": "rows", "tab": tab} for tab in ("matrix", "classes", "samples", "slices", "heatmap")]
    named = []
    for export in wanted:
        stem, content = exported(sliced, format="csv", **export)
        named.append("site-north" in stem)
        assert named[-1] == (content != exported(whole, format="csv", **export)[1]), export
    assert named.count(False) == 3


def test_the_page_and_the_library_give_each_mark_the_same_size_and_colour():
    library = Library(bundled("runs", "cifar100-convnet"))
    context = Context(library, State(run=library.first()))
    [scene] = scenes_of([served_view(context)])
    page = scene["drawing"]
    theirs = draw(context.run, context.key)
    assert [node["colour"] for node in page["nodes"]] == [node.colour for node in theirs.nodes]
    assert [node["radius"] for node in page["nodes"]] == pytest.approx([node.radius for node in theirs.nodes])
    ours = sorted((arrow["colour"], round(arrow["width"], 6), round(arrow["opacity"], 6)) for arrow in page["arrows"])
    assert ours == sorted((arrow.colour, round(arrow.width, 6), round(arrow.opacity, 6)) for arrow in theirs.arrows)
