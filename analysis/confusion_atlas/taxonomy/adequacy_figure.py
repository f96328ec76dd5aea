"""A taxonomy's adequacy over the epochs."""

from collections.abc import Sequence

from confusion_atlas.figures.style import Figure, go_to, styled
from confusion_atlas.taxonomy.stored import Taxonomy

_NAMES_AND_COLOURS = {"direct_f": ("direct F", "#d55e00"), "transitive_f": ("transitive F", "#0072b2")}


def adequacy_timeline(taxonomies: Sequence[Taxonomy], metric: str, linkage: str, theme: str) -> Figure:
    """Both F scores over the epochs, with their spread over the seeds as bars, and their chance levels dotted.

    ``taxonomies`` are those of one request and source.
    """
    epochs = [taxonomy.epoch for taxonomy in taxonomies]
    rows = [taxonomy.scores_of(metric, linkage) for taxonomy in taxonomies]
    common = {
        "x": epochs,
        "mode": "lines" if len(epochs) > 1 else "markers",
        "customdata": [go_to(epoch=epoch) for epoch in epochs],
        "hovertemplate": "%{y:.3f}",
    }
    traces = []
    for score, (name, colour) in _NAMES_AND_COLOURS.items():
        observed = {
            "y": [row[score] for row in rows],
            "name": name,
            "line": {"color": colour, "width": 1.7},
            "error_y": {"array": [row[f"{score}_spread"] for row in rows], "width": 0, "thickness": 1},
        }
        chance = {
            "y": [row[f"{score}_chance"] for row in rows],
            "name": f"{name}, chance",
            "line": {"color": colour, "dash": "dot", "width": 1.2},
        }
        traces += [{**common, **observed}, {**common, **chance}]
    return styled(traces, theme, "Taxonomy adequacy", hovermode="x unified", xaxis={"title": {"text": "epoch"}})
