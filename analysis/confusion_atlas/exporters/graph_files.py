"""A frame's whole graph, with positions and colours, for Gephi and the like."""

import io
import re
from typing import TYPE_CHECKING

from confusion_atlas.figures.marks import MARKS, colours_of
from confusion_atlas.values.frames import FrameKey
from confusion_atlas.views.viewed_run import ViewedRun

if TYPE_CHECKING:
    import networkx as nx


def xml_text(text: str) -> str:
    """XML has no way to hold control characters."""
    return re.sub(r"[\x00-\x08\x0b\x0c\x0e-\x1f]", " ", text)


def digraph(run: ViewedRun, key: FrameKey) -> "nx.DiGraph":
    """Its nodes are the classes' names, and its edges every confusion."""
    import networkx as nx  # slow to import, and the server should start quickly

    cells, view, names, graph = run.confusions(key), run.views[key], run.classes, nx.DiGraph()
    for index, (name, colour) in enumerate(zip(names, colours_of(view), strict=True)):
        x, y = (view.position[index] * [MARKS.unit, -MARKS.unit]).tolist()
        groups = {f"group_{title}": groups[index] or "" for title, groups in run.manifest.groupings.items()}
        own = {"correct": cells.correct[index].item(), "community": int(view.community[index]), "colour": colour}
        graph.add_node(name, **own, x=x, y=y, **groups)
    for true, predicted, count in zip(
        *(part[cells.errors].tolist() for part in (cells.true, cells.predicted, cells.count)), strict=True
    ):
        graph.add_edge(names[true], names[predicted], weight=float(count / cells.support[true]), count=count)
    return graph


def graph_bytes(run: ViewedRun, key: FrameKey, suffix: str) -> bytes:
    import networkx as nx

    graph = nx.convert_node_labels_to_integers(digraph(run, key), label_attribute="label")
    for _, node in graph.nodes(data=True):
        own = {xml_text(name): xml_text(value) if isinstance(value, str) else value for name, value in node.items()}
        look = dict[str, object](zip("rgb", bytes.fromhex(node["colour"][1:]), strict=True))
        if suffix == ".gexf":
            look = {"viz": {"color": {**look, "a": 1}, "position": {"x": own.pop("x"), "y": own.pop("y"), "z": 0}}}
        node.clear()
        node.update(own | look)
    file = io.BytesIO()
    (nx.write_gexf if suffix == ".gexf" else nx.write_graphml)(graph, file)
    return file.getvalue()
