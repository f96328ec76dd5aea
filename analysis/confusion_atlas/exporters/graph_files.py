"""A frame's graph with positions and colours, whole or as the page draws it, for Gephi and the like."""

import io
import re
from typing import TYPE_CHECKING

import numpy as np
from pydantic import BaseModel, Field, NonNegativeInt
from scipy import sparse

from confusion_atlas.figures.drawing import Colour
from confusion_atlas.figures.marks import MARKS, colours_of
from confusion_atlas.values.errors import AtlasError
from confusion_atlas.values.frames import FrameKey
from confusion_atlas.views.viewed_run import ViewedRun

if TYPE_CHECKING:
    import networkx as nx


class DrawnNode(BaseModel):
    """One class, or the classes of a ``collapsed`` community, which then goes by its ``label``."""

    classes: list[NonNegativeInt] = Field(min_length=1)
    collapsed: bool
    label: str
    colour: Colour
    x: float
    y: float


class DrawnGraph(BaseModel):
    """What the page draws of a frame. An edge is two positions in ``nodes``."""

    nodes: list[DrawnNode]
    edges: list[tuple[NonNegativeInt, NonNegativeInt]]


def xml_text(text: str) -> str:
    """The text without control characters, which XML has no way to hold."""
    return re.sub(r"[\x00-\x08\x0b\x0c\x0e-\x1f]", " ", text)


def digraph(run: ViewedRun, key: FrameKey) -> "nx.DiGraph":
    """The whole frame. Its nodes are the classes' names, and its edges every confusion."""
    import networkx as nx  # slow to import, and the server should start quickly

    cells = run.confusions(key)
    view = run.views[key]
    graph = nx.DiGraph()
    for index, (name, colour) in enumerate(zip(run.classes, colours_of(view), strict=True)):
        x, y = (view.position[index] * [MARKS.unit, -MARKS.unit]).tolist()
        correct = cells.correct[index].item()
        community = int(view.community[index])
        graph.add_node(name, correct=correct, community=community, colour=colour, x=x, y=y, **_groups(run, index))
    for cell in np.flatnonzero(cells.errors):
        true = cells.true[cell]
        count = cells.count[cell].item()
        weight = float(count / cells.support[true])
        graph.add_edge(run.classes[true], run.classes[cells.predicted[cell]], weight=weight, count=count)
    return graph


def drawn_digraph(run: ViewedRun, key: FrameKey, drawn: DrawnGraph) -> "nx.DiGraph":
    """Like ``digraph``, with only the drawn nodes and edges. The page chooses them, and the run gives the counts."""
    import networkx as nx

    cells = run.confusions(key)
    classes = [index for node in drawn.nodes for index in node.classes]
    ends = [end for edge in drawn.edges for end in edge]
    if max(classes, default=0) >= cells.classes or max(ends, default=-1) >= len(drawn.nodes):
        raise AtlasError("The graph on the page is not of this run. Reload the page.")
    node_of_class = np.full(cells.classes, len(drawn.nodes))  # one further node takes the classes out of view
    for position, node in enumerate(drawn.nodes):
        node_of_class[node.classes] = position
    side = len(drawn.nodes) + 1
    counts = sparse.csr_matrix((cells.count, (node_of_class[cells.true], node_of_class[cells.predicted])), (side, side))
    support = np.bincount(node_of_class, cells.support, side)

    graph = nx.DiGraph()
    names = []
    communities = run.views.partition(key).community
    for node in drawn.nodes:
        first = node.classes[0]
        # A community of one class has that class's name, and so is no other node's.
        names.append(node.label if node.collapsed else run.classes[first])
        graph.add_node(
            names[-1],
            correct=cells.correct[node.classes].sum().item(),
            community=int(communities[first]),
            colour=node.colour,
            x=node.x,
            y=-node.y,
            **({"classes": len(node.classes)} if node.collapsed else _groups(run, first)),
        )
    for source, target in drawn.edges:
        count = counts[source, target].item()
        graph.add_edge(names[source], names[target], weight=float(count / support[source]), count=count)
    return graph


def _groups(run: ViewedRun, index: int) -> dict[str, str]:
    return {f"group_{title}": groups[index] or "" for title, groups in run.manifest.groupings.items()}


def graph_bytes(graph: "nx.DiGraph", suffix: str) -> bytes:
    """A graph of this module as a .gexf file, or else as a .graphml file."""
    import networkx as nx

    graph = nx.convert_node_labels_to_integers(graph, label_attribute="label")
    for _, node in graph.nodes(data=True):
        fields = {xml_text(name): xml_text(value) if isinstance(value, str) else value for name, value in node.items()}
        rgb = dict(zip("rgb", bytes.fromhex(node["colour"][1:]), strict=True))
        if suffix == ".gexf":
            position = {"x": fields.pop("x"), "y": fields.pop("y"), "z": 0}
            fields["viz"] = {"color": {**rgb, "a": 1}, "position": position}
        else:
            fields |= rgb
        node.clear()
        node.update(fields)
    file = io.BytesIO()
    write = nx.write_gexf if suffix == ".gexf" else nx.write_graphml
    write(graph, file)
    return file.getvalue()
