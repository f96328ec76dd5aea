"""Choosing the exporter by a file's ending."""

from confusion_atlas.exporters.graph_files import digraph, graph_bytes
from confusion_atlas.exporters.svg import png_bytes, svg_bytes
from confusion_atlas.figures.captions import caption
from confusion_atlas.figures.drawing import draw
from confusion_atlas.taxonomy.stored import require_taxonomies
from confusion_atlas.taxonomy.trees import Trees
from confusion_atlas.values.errors import AtlasError
from confusion_atlas.values.frames import FrameKey
from confusion_atlas.views.viewed_run import ViewedRun


def frame_bytes(run: ViewedRun, key: FrameKey, suffix: str) -> bytes:
    """The frame as a file with that ending: a graph, a picture, or the taxonomy of the nearest epoch."""
    if suffix in (".gexf", ".graphml"):
        return graph_bytes(digraph(run, key), suffix)
    if suffix == ".svg":
        return svg_bytes(draw(run, key), caption(run, key))
    if suffix == ".png":
        return png_bytes(draw(run, key), caption(run, key))
    if suffix == ".nwk":
        nearest = min(require_taxonomies(run), key=lambda taxonomy: abs(taxonomy.epoch - key.epoch))
        return Trees(nearest.vectors(), nearest.reference, run.classes, "cosine", "average").newick().encode()
    raise AtlasError(
        f"Nothing is exported as {suffix or 'a file with no ending'}. End --out in .gexf, .graphml, .svg, .png, "
        ".html, .zip or .nwk, or name a --table to write as .csv or .parquet."
    )
