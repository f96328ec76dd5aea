import io
from xml.etree import ElementTree

import networkx as nx
import pandas as pd
import pytest
from PIL import Image
from typer.testing import CliRunner

from confusion_atlas import AtlasError, from_predictions, open_run
from confusion_atlas.exporters.catalogue import frame_bytes
from confusion_atlas.exporters.table_files import table_bytes
from confusion_atlas.figures.catalogue import FIGURES
from confusion_atlas.figures.marks import colours_of
from confusion_atlas.figures.style import layer_label
from confusion_atlas.pipeline.thumbnails import attach_images
from confusion_atlas.views.cell_samples import samples_in
from confusion_atlas.views.viewed_run import ViewedRun
from confusion_atlas_app.cli import app
from confusion_atlas_app.offline.page import page_of
from worlds import CLASSES

HOSTILE = ["=1+1", "<b>bold</b> & </script>", '[id="0"] > *', "-3"]


@pytest.fixture
def hostile(tmp_path):
    return ViewedRun(
        from_predictions([0, 0, 0, 0, 1, 2, 3], [0, 1, 1, 1, 2, 3, 3], tmp_path / "run", classes=HOSTILE).path
    )


def test_a_frame_is_a_networkx_graph_of_class_names(hostile):
    graph = open_run(hostile.path).graph()
    assert list(graph) == HOSTILE and graph[HOSTILE[0]][HOSTILE[1]] == {"weight": 0.75, "count": 3}
    assert not graph.has_edge(HOSTILE[1], HOSTILE[0]) and graph.nodes["-3"]["correct"] == 1


def export(*arguments):
    """The command, in this process."""
    return CliRunner().invoke(app, ["export", *map(str, arguments)], catch_exceptions=False)


def test_the_command_draws_a_png(analysed, tmp_path):
    export(analysed, "--out", tmp_path / "graph.png")
    picture, run = Image.open(tmp_path / "graph.png").convert("RGB"), ViewedRun(analysed)
    colours = {"#{:02x}{:02x}{:02x}".format(*colour) for _, colour in picture.getcolors(10**6)}
    assert set(colours_of(run.views[run.find()])) <= colours
    assert picture.crop((0, 0, picture.width, 60)).convert("L").getextrema()[0] < 80  # the caption


@pytest.mark.parametrize("extras", [[], ["ids"], ["images"]])
def test_a_page_holds_of_single_samples_only_what_is_asked_for(analysed, extras):
    run = ViewedRun(analysed)
    page = page_of(run, run.find(), frozenset(extras)).decode()
    assert ("data:image/jpeg" in page) == ("images" in extras)
    assert (f"val/{CLASSES[6]}/" in page) == ("ids" in extras)


def test_the_command_writes_a_table_cut_down_to_the_given_frame(analysed, tmp_path):
    printed = pd.read_csv(io.StringIO(export(analysed, "--table", "confusions").stdout))
    pd.testing.assert_frame_equal(printed, open_run(analysed).table("confusions"), check_dtype=False)
    frame = ["--epoch", 2, "--layer", "third", "--lambda", 1]
    export(analysed, "--table", "metrics", *frame, "--out", tmp_path / "a.parquet")
    keys = pd.read_parquet(tmp_path / "a.parquet").iloc[:, :4].values.tolist()
    assert keys == [[2, "third", 1, "train"], [2, "third", 1, "val"]]
    with pytest.raises(AtlasError, match="no table 'metric'"):
        export(analysed, "--table", "metric")


@pytest.mark.parametrize(("suffix", "reader"), [(".gexf", nx.read_gexf), (".graphml", nx.read_graphml)])
def test_graph_files_hold_names_weights_positions_and_colours(hostile, suffix, reader):
    graph = reader(io.BytesIO(frame_bytes(hostile, hostile.find(), suffix)))
    assert [label for _, label in graph.nodes("label")] == HOSTILE
    assert graph["0"]["1"]["weight"] == 0.75 and not graph.has_edge("1", "0")
    node = graph.nodes["2"]
    place, colour = (node["viz"]["position"], node["viz"]["color"]) if suffix == ".gexf" else (node, node)
    assert place["x"] == pytest.approx(40 * hostile.views[hostile.find()].position[2, 0])
    assert "#{r:02x}{g:02x}{b:02x}".format(**colour) == node["colour"]


def test_names_stay_text_in_svg_csv_and_figures(hostile):
    picture = ElementTree.fromstring(frame_bytes(hostile, hostile.find(), ".svg"))
    assert [title.text for title in picture.findall(".//*[@id='nodes']//{*}title")] == HOSTILE
    run = open_run(hostile.path)
    written = pd.read_csv(io.BytesIO(table_bytes(run.table("confusions"), ".csv")), dtype=str)
    assert set(written["true"]) == {"'=1+1", *HOSTILE[1:]}
    assert "&lt;b&gt;bold&lt;/b&gt; &amp; &lt;/script&gt;" in run.figure().data[-1].hovertext


@pytest.mark.parametrize("name", [*FIGURES, "modularity"])
def test_each_figure_is_a_plotly_figure_with_data(analysed, name):
    figure = open_run(analysed).figure(name, epoch=2)
    assert type(figure).__module__.startswith("plotly") and len(figure.data) > 0


@pytest.mark.parametrize(
    ("layers", "labels"),
    [
        (["net.stem.conv", "net.head.conv", "output"], ["stem.conv", "head.conv", "output"]),
        (["net.blocks.0", "net.blocks.1"], ["blocks.0", "blocks.1"]),
        (["net.block", "net.block.conv"], ["block", "block.conv"]),
        (["0", "1"], ["0", "1"]),
    ],
)
def test_legends_leave_out_only_what_all_layers_share(layers, labels):
    assert [layer_label(layer, layers) for layer in layers] == labels


def test_evidence_is_the_cell_s_samples_most_confident_first(analysed):
    run = ViewedRun(analysed)
    cells = run.confusions(run.find())
    at = (cells.count * cells.errors).argmax()
    (samples,) = samples_in(run, run.find(), [(cells.true[at], cells.predicted[at], 99)])
    assert len(samples) == cells.count[at] and all(
        sample.id.startswith(f"val/{CLASSES[cells.true[at]]}/") for sample in samples
    )
    assert [sample.confidence for sample in samples] == sorted((sample.confidence for sample in samples), reverse=True)
    assert all(sample.jpeg.startswith(b"\xff\xd8") for sample in samples)


def test_images_can_be_attached_to_a_run_without_them(world, run, hostile):
    for file in (run / "thumbnails").iterdir():
        file.unlink()
    assert samples_in(ViewedRun(run), ViewedRun(run).find(), [(1, 1, 1)])[0][0].jpeg is None
    assert attach_images(run, str(world.data)) == 600
    assert samples_in(ViewedRun(run), ViewedRun(run).find(), [(1, 1, 1)])[0][0].jpeg
    with pytest.raises(AtlasError, match="no sample ids"):
        attach_images(hostile.path, str(world.data))
