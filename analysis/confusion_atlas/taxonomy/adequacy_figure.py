"""A taxonomy's adequacy over the epochs."""

from collections.abc import Sequence

from confusion_atlas.figures.style import Figure, go_to, styled
from confusion_atlas.taxonomy.stored import Taxonomy

_COLOURS = {"direct_f": "#d55e00", "transitive_f": "#0072b2"}


def adequacy_timeline(taxonomies: Sequence[Taxonomy], metric: str, linkage: str, theme: str) -> Figure:
    """``taxonomies`` are those of one request and source. Bars are the spread over seeds; dots are chance."""
    rows = [row for found in taxonomies for row in found.scores if (row["metric"], row["linkage"]) == (metric, linkage)]
    epochs, traces = [found.epoch for found in taxonomies], []
    for score, colour in _COLOURS.items():
        name = score.replace("_f", " F")
        shared = {
            "x": epochs,
            "mode": "lines" if len(epochs) > 1 else "markers",
            "customdata": [go_to(epoch=epoch) for epoch in epochs],
            "hovertemplate": "%{y:.3f}",
        }
        spread = {"array": [row[f"{score}_spread"] for row in rows], "width": 0, "thickness": 1}
        traces.append(
            {
                **shared,
                "y": [row[score] for row in rows],
                "name": name,
                "line": {"color": colour, "width": 1.7},
                "error_y": spread,
            }
        )
        traces.append(
            {
                **shared,
                "y": [row[f"{score}_chance"] for row in rows],
                "name": f"{name}, chance",
                "line": {"color": colour, "dash": "dot", "width": 1.2},
            }
        )
    return styled(traces, theme, "Taxonomy adequacy", hovermode="x unified", xaxis={"title": {"text": "epoch"}})
