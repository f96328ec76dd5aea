"""A frame's whole graph, with positions and colours, for Gephi and the like."""

import io
import re

from confusion_atlas.figures.marks import MARKS, colours_of
from confusion_atlas.results.viewed_run import ViewedRun
from confusion_atlas.values.frames import FrameKey


def xml_text(text: str) -> str:
    """XML has no way to hold control characters."""
    return re.sub(r"[\x00-\x08\x0b\x0c\x0e-\x1f]", " ", text)


def graph_bytes(run: ViewedRun, key: FrameKey, suffix: str) -> bytes:
    import networkx as nx  # slow to import, and the server should start quickly

    cells, view, graph = run.confusions(key), run.views[key], nx.DiGraph()
    for index, (name, colour) in enumerate(zip(run.classes, colours_of(view), strict=True)):
        x, y = (float(value) for value in view.position[index] * [MARKS.unit, -MARKS.unit])
        rgb = dict(zip("rgb", bytes.fromhex(colour[1:]), strict=True))
        look = (
            {"viz": {"color": {**rgb, "a": 1}, "position": {"x": x, "y": y, "z": 0}}}
            if suffix == ".gexf"
            else {"x": x, "y": y, **rgb}
        )
        groups = {
            xml_text(f"group_{title}"): xml_text(groups[index] or "")
            for title, groups in run.manifest.groupings.items()
        }
        own = {
            "correct": cells.correct[index].item(),
            "community": int(view.community[index]),
            "colour": colour,
        }
        graph.add_node(index, label=xml_text(name), **own, **groups, **look)
    for true, predicted, count in zip(
        *(part[cells.errors].tolist() for part in (cells.true, cells.predicted, cells.count)), strict=True
    ):
        graph.add_edge(true, predicted, weight=float(count / cells.support[true]), count=count)
    file = io.BytesIO()
    (nx.write_gexf if suffix == ".gexf" else nx.write_graphml)(graph, file)
    return file.getvalue()
